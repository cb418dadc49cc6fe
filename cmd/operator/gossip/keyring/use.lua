---@type cmd.Command
return {
  summary = "Encrypt gossip with a key",
  usage = "<key>",
  help = "Has the servers of all regions encrypt with the key. It must be installed on all of them.",
  run = function(_, args, cli)
    cli:say("Changing primary gossip encryption key...")
    cli:must("error", cli.client.Agent.UseKey({ Key = args[1] }))
  end,
}
