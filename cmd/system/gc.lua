---@type cmd.Command
return {
  summary = "Collect garbage now",
  help = "Removes the jobs, evaluations, deployments and allocations that have ended, and nodes that are down, whatever their age.",
  run = function(_, _, cli)
    cli:must("Error running system garbage-collection", cli.client.System.GarbageCollect())
  end,
}
