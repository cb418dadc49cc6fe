local format = require("cmd.lib.format")

---@type cmd.Command
return {
  summary = "Show a node pool",
  usage = "<pool>",
  flags = { "json", "t" },
  run = function(_, args, cli)
    local pool = require("cmd.lib.resolve").node_pool(cli, args[1])
    if cli:formatted("NodePool", pool) then
      return
    end
    cli:say(format.pairs({
      { "Name", pool.Name },
      { "Description", pool.Description },
      { "Node Identity TTL", require("util.duration").format(pool.NodeIdentityTTL) },
    }))
    cli:section("Metadata", next(pool.Meta or {}) and format.map(pool.Meta) or "No metadata")
    local scheduler = pool.SchedulerConfiguration
    cli:section("Scheduler Configuration", not scheduler and "No scheduler configuration" or format.map({
      ["Scheduler Algorithm"] = scheduler.SchedulerAlgorithm,
      ["Memory Oversubscription Enabled"] = scheduler.MemoryOversubscriptionEnabled,
    }))
  end,
}
