---@type cmd.Command
return {
  summary = "Create or change a batch queue",
  usage = "<name>",
  help = [[
Makes a queue in the namespace, or changes only what the options give. A batch job joins it with
`queue { name = "<name>" }`. A lower cap, or a pause, stops no job that has started.]],
  flags = {
    { "max-running", "uint", "How many of its jobs may run at once. A new queue needs it." },
    { "description", "string", "What it is for.", value = "text" },
    { "paused", "bool", "Start no more jobs; -paused=false goes on." },
  },
  run = function(options, args, cli)
    local request = {
      Name = args[1],
      MaxRunning = options.max_running,
      Description = options.description,
      Paused = options.paused,
    }
    cli:must("Error applying queue", cli.client.Queue.Apply(request))
    cli:say('Successfully applied queue "%s"!', args[1])
  end,
}
