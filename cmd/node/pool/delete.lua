---@type cmd.Command
return {
  summary = "Remove a node pool",
  usage = "<pool>",
  help = "Removes a node pool. It must have no nodes, and its jobs must all be dead.",
  run = function(_, args, cli)
    cli:must("Error deleting node pool", cli.client.NodePool.DeleteNodePools({ Name = args[1] }))
    cli:say('Successfully deleted node pool "%s"!', args[1])
  end,
}
