--- Gauges of a server. Those of the cluster come from the leader alone, so that sums over servers are right.
local duration = require("util.duration")
local evals = require("server.state.evals")
local keys = require("server.state.keys")
local metrics = require("util.metrics")
local schema = require("schema")
local tables = require("util.tables")

schema.record("JobHeadForMetrics", {
  { "ID", "string" },
  { "Namespace", "string" },
  { "ParentID", "string" },
  { "Status", "string" },
})

---@param report telemetry.Report
---@param server server.Server
---@param settings table
local function report_jobs(report, server, settings)
  local statuses, Head = { pending = 0, running = 0, dead = 0 }, schema.type("JobHeadForMetrics")
  server:each_row(keys.jobs(), function(packed, db)
    local head = assert(Head:unpack(packed))
    statuses[head.Status] = (statuses[head.Status] or 0) + 1
    if settings.DisableDispatchedJobSummaryMetrics and metrics.of_child(head).dispatch_id then
      return
    end
    local summary = db:get_as(keys.summaries(head.Namespace, head.ID), "StoredSummary")
    for group, counts in pairs(summary and summary.Summary or {}) do
      local labels = tables.merge(
        { job = head.ID, namespace = head.Namespace, task_group = group },
        metrics.of_child(head)
      )
      for name, count in pairs(counts) do
        report("nomad.nomad.job_summary." .. name:lower(), count, labels)
      end
    end
  end)
  for status, count in pairs(statuses) do
    report("nomad.nomad.job_status." .. status, count)
  end
end

--- What blocked evaluations lack, by job and by the kind of node that ran out. Autoscalers add nodes by it.
---@param report telemetry.Report
---@param server server.Server
local function report_blocked(report, server)
  local blocked, by_quota, sums, Ticket = 0, 0, {}, schema.type("EvalTicket")
  local function add(prefix, id, labels, failure)
    local sum = sums[prefix .. id] or { prefix = prefix, labels = labels, cpu = 0, memory = 0 }
    sums[prefix .. id] = sum
    for _, lacking in pairs(failure.ResourcesExhausted or {}) do
      sum.cpu, sum.memory = sum.cpu + lacking.CPU, sum.memory + lacking.MemoryMB
    end
  end
  server:each_row(keys.blocked_evals(), function(packed, db)
    local eval = assert(evals.get(db, assert(Ticket:unpack(packed)).ID))
    blocked, by_quota = blocked + 1, by_quota + (eval.QuotaLimitReached ~= "" and 1 or 0)
    for _, failure in pairs(eval.FailedTGAllocs or {}) do
      add(
        "job.",
        eval.Namespace .. "/" .. eval.JobID,
        { job = eval.JobID, namespace = eval.Namespace },
        failure
      )
      for datacenter in pairs(failure.NodesAvailable or {}) do
        for class in pairs(next(failure.ClassExhausted or {}) and failure.ClassExhausted or { [""] = 0 }) do
          local labels = { datacenter = datacenter, node_class = class, node_pool = failure.NodePool }
          add("", table.concat({ "", datacenter, class, failure.NodePool }, "\0"), labels, failure)
        end
      end
    end
  end)
  report("nomad.nomad.blocked_evals.total_blocked", blocked)
  report("nomad.nomad.blocked_evals.total_quota_limit", by_quota)
  for _, sum in pairs(sums) do
    report("nomad.nomad.blocked_evals." .. sum.prefix .. "cpu", sum.cpu, sum.labels)
    report("nomad.nomad.blocked_evals." .. sum.prefix .. "memory", sum.memory, sum.labels)
  end
end

---@param report telemetry.Report
---@param server server.Server
local function report_evaluations(report, server)
  report_blocked(report, server)
  for name, count in pairs(server.broker and server.broker:depths() or {}) do
    report("nomad.nomad.broker.total_" .. name, count)
  end
end

---@param report telemetry.Report
---@param server server.Server
local function report_peers(report, server)
  local standings = require("server.autopilot").of(server):observe()
  local healthy, tolerance = require("server.autopilot").verdict(standings)
  report("nomad.nomad.autopilot.healthy", healthy and 1 or 0)
  report("nomad.nomad.autopilot.failure_tolerance", tolerance)
  for _, standing in ipairs(standings) do
    if standing.id ~= server.id and standing.last_contact then
      metrics.sample("nomad.raft.leader.lastContact", standing.last_contact / duration.MILLISECOND)
    end
  end
end

---@param report telemetry.Report
---@param server server.Server
---@param settings table a TelemetryConfig
return function(report, server, settings)
  local status = server.replica:status()
  report("nomad.raft.appliedIndex", status.applied)
  report("nomad.raft.lastIndex", status.last_index)
  report("nomad.raft.peers", #status.peers)
  report("nomad.state.snapshotIndex", status.snapshot_index)
  report("drover.raft.leading", server.leading and 1 or 0)
  report("nomad.nomad.heartbeat.active", server.heartbeats.count)
  if server.leading then
    report_peers(report, server)
    report_evaluations(report, server)
    report_jobs(report, server, settings)
    server:look(function(db)
      if not settings.DisableQuotaUtilizationMetrics and db:has_any(keys.quota_ledgers()) then
        require("telemetry.quotas")(db, report)
      end
    end)
  end
end
