---@type cmd.Command
return {
  summary = "Restore the spread of a service, with no dip",
  usage = "<job>",
  help = [[
Moves each copy for which there is now a node that is better by its group's spreads and affinities, or has
fewer of its copies. A copy stops only when its replacement is healthy, at the pace of the migrate block.
It follows the moves, and exits with 2 if any did not complete.]],
  flags = {
    { "dry-run", "bool", "Only show what would move." },
    { "group", "string", "Move only this group's copies.", value = "name" },
    { "limit", "uint", "Move at most this many copies.", value = "count" },
    { "cancel", "bool", "Cancel the job's moves that are left, and stop their replacements." },
    { "detach", "bool", "Return without following the moves." },
    { "json", "bool", "Print JSON, and do not follow the moves." },
    "t",
    "verbose",
  },
  run = function(options, args, cli)
    if
      options.cancel and (options.dry_run or options.group or options.limit or options.json or options.t)
    then
      cli:misuse("-cancel can't be combined with -dry-run, -group, -limit, -json or -t")
    end
    local id = require("cmd.lib.resolve").job(cli, args[1]).ID
    if options.cancel then
      return cli:say(
        "Moves canceled: %d",
        cli:must("Error canceling moves", cli.client.Move.CancelJob({ JobID = id })).Canceled
      )
    end
    local request = { JobID = id, DryRun = options.dry_run, Group = options.group, Limit = options.limit }
    local result = cli:must("Error rebalancing job", cli.client.Move.RebalanceJob(request))
    return require("cmd.lib.views.moves").rebalance(cli, result, { JobID = id })
  end,
}
