--- What follows from a node's report on its allocations.

local keys = require("server.state.keys")
local state = require("server.state")
local tables = require("util.tables")

local reports = {}

local STATUSES = tables.set({ "pending", "running", "complete", "failed" })

--- The first verdict on an allocation's health stands, until it joins another deployment.
---@param db server.Db
---@param alloc table
---@param report table
---@return table? DeploymentStatus
local function new_health(db, alloc, report)
  local given, known = report.DeploymentStatus, alloc.DeploymentStatus or {}
  local same_deployment = report.DeploymentID == "" or report.DeploymentID == alloc.DeploymentID
  if given and given.Healthy ~= nil and known.Healthy == nil and same_deployment then
    return {
      Healthy = given.Healthy,
      Timestamp = given.Timestamp,
      Canary = known.Canary,
      ModifyIndex = db.index,
    }
  end
end

---@param db server.Db
---@param alloc table
---@param report table
---@return string? trigger of the evaluation that its job needs
local function record(db, alloc, report)
  local ended, unknown = state.allocs.has_ended(alloc), alloc.ClientStatus == "unknown"
  local health = new_health(db, alloc, report)
  local changes = {
    TaskStates = report.TaskStates,
    NetworkStatus = report.NetworkStatus or {},
    DeploymentStatus = health,
    RunningSince = 0,
  }
  for _, task in pairs(report.TaskStates or {}) do
    changes.RunningSince = math.max(changes.RunningSince, task.StartedAt)
  end
  -- An end is final: its resources may have been given out, and its replacement placed.
  if not ended or alloc.ClientStatus == "lost" and state.allocs.has_ended(report) then
    changes.ClientStatus, changes.ClientDescription = report.ClientStatus, report.ClientDescription
    changes.EndTime = state.allocs.has_ended(report) and db.now or nil
  end
  state.allocs.update(db, alloc, changes)
  if health and alloc.DeploymentID ~= "" then
    state.deployments.count_health(db, alloc, nil)
  end
  local failed = not ended and alloc.ClientStatus == "failed"
  return alloc.DesiredStatus == "run" and (unknown and "reconnect" or failed and "alloc-failure") or nil
end

---@param db server.Db
---@param node string
---@param list table[] allocations, with only the fields that a node sets
---@return table? reply, string? problem, integer? status
function reports.apply(db, node, list)
  local evaluated, brief = {}, state.nodes.brief(db, node)
  if brief and state.nodes.is_silent(brief) then
    return nil, ("node %s is not allowed to update allocs while in status %s"):format(node, brief.Status)
  end
  for _, report in ipairs(list) do
    local alloc = state.allocs.get(db, report.ID)
    if alloc and alloc.NodeID ~= node then
      return nil, require("api.errors").DENIED
    elseif not STATUSES[report.ClientStatus] then
      return nil, ("%q is not a status that a node can report"):format(report.ClientStatus), 400
    end
    local trigger = alloc and record(db, alloc, report)
    if alloc and trigger and not evaluated[keys.jobs(alloc.Namespace, alloc.JobID)] then
      evaluated[keys.jobs(alloc.Namespace, alloc.JobID)] = true
      state.evals.create(db, state.allocs.job_of(db, alloc), trigger)
    end
  end
  return {}
end

return reports
