local allocs_view = require("cmd.lib.views.alloc")
local format = require("cmd.lib.format")
local tables = require("util.tables")
local view = require("cmd.lib.views.eval")

--- The columns of a plan's counts. The rarer ones are shown only when they hold something.
local COUNTS = {
  { "Ignore", "Ignore" },
  { "Place", "Place" },
  { "Stop", "Stop" },
  { "InPlace", "InPlaceUpdate" },
  { "Destructive", "DestructiveUpdate" },
  { "Migrate", "Migrate", rare = true },
  { "Canary", "Canary", rare = true },
  { "Preemptions", "Preemptions", rare = true },
  { "Reschedule Now", "RescheduleNow", rare = true },
  { "Reschedule Later", "RescheduleLater", rare = true },
  { "Disconnect", "Disconnect", rare = true },
  { "Reconnect", "Reconnect", rare = true },
}

---@param cli cmd.Session
---@param eval table
---@return string
local function basics(cli, eval)
  local rows = {
    { "ID", cli:id(eval.ID) },
    { "Create Time", cli:when(eval.CreateTime) },
    { "Modify Time", cli:when(eval.ModifyTime) },
    { "Status", eval.Status },
    { "Status Description", eval.StatusDescription ~= "" and eval.StatusDescription or eval.Status },
    { "Type", eval.Type },
    { "TriggeredBy", eval.TriggeredBy },
    { "Job ID", eval.JobID },
    { "Namespace", eval.Namespace },
  }
  rows[#rows + 1] = eval.TriggeredBy == "node-update" and { "Node ID", eval.NodeID } or nil
  tables.extend(rows, { { "Priority", eval.Priority }, { "Placement Failures", view.has_failures(eval) } })
  rows[#rows + 1] = eval.WaitUntil ~= 0 and { "Wait Until", format.time(eval.WaitUntil) } or nil
  return format.pairs(tables.extend(rows, {
    { "Previous Eval", cli:id(eval.PreviousEval) },
    { "Next Eval", cli:id(eval.NextEval) },
    { "Blocked Eval", cli:id(eval.BlockedEval) },
  }))
end

---@param cli cmd.Session
---@param updates table<string, table>
---@return string
local function counts(cli, updates)
  local groups, columns = {}, { { "Task Group", "Name" } }
  for name, group in tables.sorted(updates) do
    groups[#groups + 1] = tables.merge(group, { Name = name })
  end
  for _, column in ipairs(COUNTS) do
    local used = tables.filter(groups, function(group)
      return group[column[2]] > 0
    end)
    columns[#columns + 1] = (used[1] or cli.options.verbose or not column.rare) and column or nil
  end
  return format.table(groups, columns)
end

---@param cli cmd.Session
---@param eval table
local function show(cli, eval)
  cli:say(basics(cli, eval))
  if (eval.RelatedEvals or {})[1] then
    local columns = {
      cli:id_column("ID", "ID"),
      { "Priority", "Priority" },
      { "Triggered By", "TriggeredBy" },
      cli:id_column("Node ID", "NodeID"),
      { "Status", "Status" },
      { "Description", "StatusDescription" },
    }
    cli:section("Related Evaluations", format.table(eval.RelatedEvals, columns))
  end
  local plan = eval.PlanAnnotations or {}
  if next(plan.DesiredTGUpdates or {}) then
    cli:section("Plan Annotations", counts(cli, plan.DesiredTGUpdates))
  end
  if (plan.PreemptedAllocs or {})[1] then
    cli:section("Preempted Allocations", allocs_view.list(cli, plan.PreemptedAllocs, true))
  end
  local allocs = cli:must("Error querying allocations", cli.client.Eval.Allocations({ EvalID = eval.ID }))
  if allocs[1] then
    cli:section("Placed Allocations", allocs_view.list(cli, allocs_view.newest_first(allocs), true))
  end
  if next(eval.FailedTGAllocs or {}) then
    cli:section("Failed Placements")
    for group, metric in tables.sorted(eval.FailedTGAllocs) do
      cli:say(view.failure(group, metric, "  ") .. "\n")
    end
    if eval.BlockedEval ~= "" then
      cli:say(view.waiting(cli, eval))
    end
  end
end

return {
  summary = "Show an evaluation",
  usage = "<evaluation>",
  help = "Shows one run of the scheduler: what caused it, what it placed, and why anything could not be placed.",
  flags = { "json", "t", "ui", "verbose", { "monitor", "bool", "Follow it to its end, as `job run` does." } },
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  ---@return integer?
  run = function(options, args, cli)
    local id = require("cmd.lib.resolve").eval(cli, args[1]).ID
    if options.monitor then
      return require("cmd.lib.monitor").eval(cli, id)
    end
    local eval =
      cli:must("Error querying evaluation", cli.client.Eval.GetEval({ EvalID = id, IncludeRelated = true }))
    if not cli:formatted("Evaluation", eval) then
      show(cli, eval)
    end
    cli:refer("evaluation", id)
  end,
}
