---@type cmd.Command
return {
  summary = "Remove a sink",
  usage = "<name>",
  help = "Removes a sink. Events that it has not been given yet are not delivered.",
  run = function(_, args, cli)
    cli:must("Error deregistering sink", cli.client.Sink.Deregister({ Name = args[1] }))
    cli:say('Successfully deregistered sink "%s"!', args[1])
  end,
}
