---@type cmd.Command
return {
  summary = "Add a gossip key",
  usage = "<key>",
  help = "Gives the key to the servers of all regions, which accept it from then on. It is safe to repeat.",
  run = function(_, args, cli)
    cli:say("Installing new gossip encryption key...")
    cli:must("error", cli.client.Agent.InstallKey({ Key = args[1] }))
  end,
}
