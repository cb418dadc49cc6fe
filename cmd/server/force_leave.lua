---@type cmd.Command
return {
  summary = "Declare that a failed server has left",
  usage = "<name>",
  help = [[
Marks a server as having left, so that the others stop looking for it and the leader takes it out of
Raft. A server that is in fact alive denies this, and stays.]],
  flags = { { "prune", "bool", "Also drop it from the list of members now, and not after a day." } },
  run = function(options, args, cli)
    local request = { Node = args[1], Prune = options.prune }
    cli:must("Error force-leaving server " .. args[1], cli.client.Agent.ForceLeave(request))
  end,
}
