local duration = require("util.duration")
local format = require("cmd.lib.format")
local sys = require("core.sys")
local tables = require("util.tables")
local target = require("cmd.alloc.target")
local task_view = require("cmd.alloc.task_view")

---@param cli cmd.Session
---@param alloc table
---@param rows any[][]
local function add_rescheduling(cli, alloc, rows)
  local policy, earlier = target.group(alloc).ReschedulePolicy, (alloc.RescheduleTracker or {}).Events or {}
  if #earlier > 0 and policy and policy.Attempts > 0 then
    local counted = tables.filter(earlier, function(event)
      return alloc.ModifyTime - event.RescheduleTime < policy.Interval
    end)
    rows[#rows + 1] = { "Reschedule Attempts", ("%d/%d"):format(#counted, policy.Attempts) }
  end
  if alloc.NextAllocation ~= "" then
    rows[#rows + 1] = { "Replacement Alloc ID", cli:id(alloc.NextAllocation) }
  end
  local followup = alloc.FollowupEvalID ~= "" and cli.client.Eval.GetEval({ EvalID = alloc.FollowupEvalID })
  if followup and followup.WaitUntil > sys.now() then
    rows[#rows + 1] = { "Reschedule Eligibility", format.ago(followup.WaitUntil) }
  end
end

---@param cli cmd.Session
---@param alloc table
local function print_basics(cli, alloc)
  local rows = {
    { "ID", alloc.ID },
    { "Eval ID", cli:id(alloc.EvalID) },
    { "Name", alloc.Name },
    { "Node ID", cli:id(alloc.NodeID) },
    { "Node Name", alloc.NodeName },
    { "Job ID", alloc.JobID },
    { "Job Version", alloc.Job and alloc.Job.Version or "" },
    { "Client Status", alloc.ClientStatus },
    { "Client Description", alloc.ClientDescription },
    { "Desired Status", alloc.DesiredStatus },
    { "Desired Description", alloc.DesiredDescription },
    { "Created", cli:when(alloc.CreateTime) },
    { "Modified", cli:when(alloc.ModifyTime) },
  }
  if alloc.PreemptedAllocations then
    local ids = require("util.tables").map(alloc.PreemptedAllocations, function(id)
      return cli:id(id)
    end)
    rows[#rows + 1] = { "Preempted Allocs", table.concat(ids, ", ") }
  end
  if alloc.DeploymentID ~= "" then
    local status = alloc.DeploymentStatus or {}
    local health = status.Healthy == nil and "unset" or status.Healthy and "healthy" or "unhealthy"
    tables.extend(rows, { { "Deployment ID", cli:id(alloc.DeploymentID) }, { "Deployment Health", health } })
    rows[#rows + 1] = status.Canary and { "Canary", true } or nil
  end
  add_rescheduling(cli, alloc, rows)
  local metrics = cli.options.verbose and alloc.Metrics
  tables.extend(rows, metrics and {
    { "Evaluated Nodes", metrics.NodesEvaluated },
    { "Filtered Nodes", metrics.NodesFiltered },
    { "Exhausted Nodes", metrics.NodesExhausted },
    { "Allocation Time", duration.format(metrics.AllocationTime) },
    { "Failures", metrics.CoalescedFailures },
  } or nil)
  cli:say(format.pairs(rows))
end

---@param cli cmd.Session
---@param shared table an AllocatedSharedResources
local function print_addresses(cli, shared)
  local rows = { { "Label", "Dynamic", "Address" } }
  for _, port in ipairs(shared.Ports or {}) do
    local inside = port.To > 0 and " -> " .. port.To or ""
    -- Nomad marks a static port in this way too.
    rows[#rows + 1] = { "*" .. port.Label, "yes", require("net").join(port.HostIP, port.Value) .. inside }
  end
  local mode = ((shared.Networks or {})[1] or {}).Mode or ""
  if #rows > 1 then
    cli:say(
      "\nAllocation Addresses%s:\n%s",
      mode ~= "" and (' (mode = "%s")'):format(mode) or "",
      format.columns(rows)
    )
  end
end

---@param cli cmd.Session
---@param alloc table
local function print_checks(cli, alloc)
  local rows = {}
  for _, result in pairs(cli.client.Allocations.Checks({ AllocID = alloc.ID }) or {}) do
    rows[#rows + 1] = {
      result.Service,
      result.Task ~= "" and result.Task or "(group)",
      result.Check,
      result.Mode,
      result.Status,
    }
  end
  table.sort(rows, function(a, b)
    return table.concat(a, "\0") < table.concat(b, "\0")
  end)
  if rows[1] then
    table.insert(rows, 1, { "Service", "Task", "Name", "Mode", "Status" })
    cli:section("Nomad Service Checks:", format.columns(rows))
  end
end

---@param cli cmd.Session
---@param alloc table
---@return table?
local function fetch_stats(cli, alloc)
  local stats, problem, status = cli.client.Allocations.Stats({ AllocID = alloc.ID })
  -- One that has been collected, or that its node has yet to fetch, is unknown there.
  if not stats and status ~= 404 then
    cli:error("\nCouldn't retrieve stats: %s", problem)
  end
  return stats or nil
end

---@param cli cmd.Session
---@param metrics table an AllocMetric
local function print_placement(cli, metrics)
  cli:section("Placement Metrics")
  local causes, scorers = require("cmd.lib.views.eval").causes(metrics, "  "), {}
  if causes ~= "" then
    cli:say(causes)
  end
  for _, node in ipairs(metrics.ScoreMetaData or {}) do
    scorers = tables.merge(scorers, node.Scores)
  end
  local names = tables.keys(scorers)
  local rows = { tables.extend(tables.extend({ "Node" }, names), { "final score" }) }
  for _, node in ipairs(metrics.ScoreMetaData or {}) do
    local row = { node.NodeID }
    for _, name in ipairs(names) do
      row[#row + 1] = ("%.3g"):format((node.Scores or {})[name] or 0)
    end
    rows[#rows + 1] = tables.extend(row, { ("%.3g"):format(node.NormScore) })
  end
  if #rows > 1 then
    cli:say(format.columns(rows))
  end
end

---@type cmd.Command
return {
  summary = "Show an allocation and its tasks",
  usage = "[<allocation>]",
  help = [[Shows where an allocation runs and how it is doing, and for each task what it uses and what last
happened to it. With -json or -t and no argument, it lists all allocations.]],
  flags = {
    "verbose",
    "json",
    "t",
    "ui",
    { "short", "bool", "Show one line for each task." },
    { "stats", "bool", "Show in detail what each task uses." },
  },
  run = function(options, args, cli)
    if not args[1] and (options.json or options.t) then
      cli:formatted("[]AllocListStub", (cli:must("Error querying allocations", cli.client.Alloc.List())))
      return
    elseif not args[1] then
      cli:misuse("This command takes an allocation, or else -json or -t")
    end
    local alloc = target.allocation(cli, args[1])
    if cli:formatted("Allocation", alloc) then
      return
    elseif options.short then
      local created, modified = format.ago(alloc.CreateTime), format.ago(alloc.ModifyTime)
      cli:say(format.pairs({
        { "ID", alloc.ID },
        { "Name", alloc.Name },
        { "Created", created },
        { "Modified", modified },
      }))
      task_view.short(cli, alloc)
    else
      print_basics(cli, alloc)
      print_addresses(cli, (alloc.AllocatedResources or {}).Shared or {})
      print_checks(cli, alloc)
      task_view.full(cli, alloc, next(alloc.TaskStates or {}) and fetch_stats(cli, alloc))
    end
    if options.verbose and alloc.Metrics then
      print_placement(cli, alloc.Metrics)
    end
    cli:refer("allocation", alloc.ID)
  end,
}
