--- Snapshots of how much the cluster is used. They stay in its state until an operator exports them.
local duration = require("util.duration")
local keys = require("server.state.keys")
local schema = require("schema")
local sys = require("core.sys")

local utilization = {}

local USUAL_RETENTION = 9600 * duration.HOUR

schema.record("UtilizationSnapshot", {
  { "Time", "time" },
  { "Version", "string", doc = "The leader's." },
  { "Counts", "map[int]" },
})
schema.record("UtilizedNode", { { "Status", "string" }, { "NodeResources", "?NodeResources" } })

---@param config table an AgentConfig
---@return integer interval, integer retention
function utilization.settings(config)
  local interval, retention = config.Reporting.ExportInterval, config.Reporting.SnapshotRetentionTime
  return interval > 0 and interval or 24 * duration.HOUR, retention > 0 and retention or USUAL_RETENTION
end

---@param server server.Server
---@return table<string, integer>
local function count(server)
  local counts =
    { servers = #server.replica:status().peers, nodes = 0, cores = 0, cpu_mhz = 0, memory_mb = 0 }
  local function add(name, amount)
    counts[name] = (counts[name] or 0) + (amount or 1)
  end
  server:each_row(keys.nodes(), function(packed)
    local node = assert(schema.type("UtilizedNode"):unpack(packed))
    if node.Status ~= "down" and node.NodeResources then
      add("nodes")
      add("cores", (node.NodeResources.Cpu or {}).TotalCpuCores or 0)
      add("cpu_mhz", (node.NodeResources.Cpu or {}).CpuShares or 0)
      add("memory_mb", (node.NodeResources.Memory or {}).MemoryMB or 0)
    end
  end)
  if server.config.Reporting.DisableProductUsageReporting then
    return counts
  end
  server:each_row(keys.jobs(), function(packed, db)
    local head = assert(schema.type("JobHead"):unpack(packed))
    local summary = db:get_as(keys.summaries(head.Namespace, head.ID), "StoredSummary")
    add("jobs." .. head.Type, head.Status == "dead" and 0 or 1)
    add("allocations", summary and summary.Live or 0)
  end)
  for _, name in ipairs({ "namespaces", "node_pools", "variables" }) do
    server:each_row(keys[name](), function()
      add(name)
    end)
  end
  return counts
end

--- Those taken at or after a time, oldest first.
---@param db server.Db
---@param since integer
---@return table[] UtilizationSnapshot
function utilization.list(db, since)
  local _, rows = db:scan(keys.utilization(), keys.utilization(keys.number(math.max(since, 0))))
  return require("util.tables").map(rows, function(packed)
    return assert(schema.type("UtilizationSnapshot"):unpack(packed))
  end)
end

--- Takes a snapshot, unless there is one from the last interval.
---@param server server.Server
---@return any done, string? problem
function utilization.keep_up(server)
  local interval, retention = utilization.settings(server.config)
  if server:look(utilization.list, sys.now() - math.min(interval, retention))[1] then
    return true
  end
  return server:write("Operator.RecordUtilization", { Counts = count(server), Retention = retention })
end

return utilization
