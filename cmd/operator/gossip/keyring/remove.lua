---@type cmd.Command
return {
  summary = "Remove a gossip key",
  usage = "<key>",
  help = "Takes the key from the servers of all regions. The one that is in use cannot be removed.",
  run = function(_, args, cli)
    cli:say("Removing gossip encryption key...")
    cli:must("error", cli.client.Agent.RemoveKey({ Key = args[1] }))
  end,
}
