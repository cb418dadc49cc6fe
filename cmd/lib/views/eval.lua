--- Evaluations, and why placements failed.
local format = require("cmd.lib.format")
local tables = require("util.tables")

local view = {}

---@param eval table
---@return string
function view.has_failures(eval)
  return eval.Status == "blocked" and "N/A - In Progress" or tostring(next(eval.FailedTGAllocs or {}) ~= nil)
end

---@param cli cmd.Session
---@param evals table[]
---@param of_one_job boolean?
---@return string
function view.list(cli, evals, of_one_job)
  return format.table(evals, {
    cli:id_column("ID", "ID"),
    { "Priority", "Priority" },
    { "Triggered By", "TriggeredBy" },
    not of_one_job and { "Job ID", "JobID" },
    not of_one_job and { "Namespace", "Namespace" },
    not of_one_job and cli:id_column("Node ID", "NodeID"),
    { "Status", "Status" },
    { "Placement Failures", view.has_failures },
  })
end

--- Where the nodes that could not take an allocation fell out, one cause a line.
---@param metric table AllocMetric
---@param margin string
---@return string
function view.causes(metric, margin)
  local lines = {}
  ---@param counts table?
  ---@param line string
  local function each(counts, line)
    for name, count in tables.sorted(counts) do
      lines[#lines + 1] = line:format(name, count)
    end
  end
  lines[1] = metric.NodesEvaluated == 0 and "No nodes were eligible for evaluation" or nil
  for datacenter, count in tables.sorted(metric.NodesAvailable) do
    lines[#lines + 1] = count == 0 and ('No nodes are available in datacenter "%s"'):format(datacenter) or nil
  end
  each(metric.ClassFiltered, 'Class "%s": %d nodes excluded by filter')
  each(metric.ConstraintFiltered, 'Constraint "%s": %d nodes excluded by filter')
  if metric.NodesExhausted > 0 then
    lines[#lines + 1] = ("Resources exhausted on %d nodes"):format(metric.NodesExhausted)
  end
  each(metric.ClassExhausted, 'Class "%s" exhausted on %d nodes')
  each(metric.DimensionExhausted, 'Dimension "%s" exhausted on %d nodes')
  each(tables.set(metric.QuotaExhausted), 'Quota limit hit "%s"')
  return lines[1] and format.indent(table.concat(lines, "\n"), margin .. "* ") or ""
end

--- A heading for a group that could not be placed, and the causes.
---@param group string
---@param metric table
---@param margin string for the causes
---@return string
function view.failure(group, metric, margin)
  local count = metric.CoalescedFailures + 1
  return ('Task Group "%s" (failed to place %d allocation%s):\n%s'):format(
    group,
    count,
    count == 1 and "" or "s",
    view.causes(metric, margin)
  )
end

--- Says which evaluation carries on with what another could not place.
---@param cli cmd.Session
---@param eval table
---@return string
function view.waiting(cli, eval)
  return ('Evaluation "%s" waiting for additional capacity to place remainder'):format(
    cli:id(eval.BlockedEval)
  )
end

return view
