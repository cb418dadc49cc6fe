---@type cmd.Command
return {
  summary = "Count every job's summary again",
  help = "Counts the allocations and children of every job anew. Those that have been collected no longer count.",
  run = function(_, _, cli)
    cli:must("Error running system summary reconciliation", cli.client.System.ReconcileJobSummaries())
  end,
}
