local tables = require("util.tables")

---@type cmd.Command
return {
  summary = "Free nodes by moving their services, with no dip",
  usage = "[<node>...]",
  help = [[
Frees the emptiest nodes, or those that are named, where all that a node runs beside system jobs fits on
other nodes that are in use, and no group ends up worse spread. A copy stops only when its replacement is
healthy. It follows the moves, and exits with 2 if any did not complete.]],
  flags = {
    { "dry-run", "bool", "Only show what would move." },
    { "node-pool", "string", "Free only nodes of this pool.", value = "name" },
    { "limit", "uint", "Free at most this many nodes.", value = "count" },
    { "ineligible", "bool", "Mark the nodes that are being freed ineligible." },
    { "cancel", "bool", "Cancel the moves that are left, and stop their replacements." },
    { "detach", "bool", "Return without following the moves." },
    { "json", "bool", "Print JSON, and do not follow the moves." },
    "t",
    "verbose",
  },
  run = function(options, args, cli)
    if
      options.cancel
      and (args[1] or options.dry_run or options.node_pool or options.limit or options.ineligible)
    then
      cli:misuse("-cancel can't be combined with nodes, or with flags that choose them")
    elseif options.cancel and (options.json or options.t) then
      cli:misuse("-cancel can't be combined with -json or -t")
    elseif options.cancel then
      return cli:say(
        "Moves canceled: %d",
        cli:must("Error canceling moves", cli.client.Move.CancelNodes({})).Canceled
      )
    end
    local request = {
      NodeIDs = tables.map(args, function(prefix)
        return require("cmd.lib.resolve").node(cli, prefix).ID
      end),
      NodePool = options.node_pool,
      DryRun = options.dry_run,
      Limit = options.limit,
      MarkIneligible = options.ineligible,
    }
    local result = cli:must("Error rebalancing nodes", cli.client.Move.RebalanceNodes(request))
    return require("cmd.lib.views.moves").rebalance(cli, result, { Namespace = "*" })
  end,
}
