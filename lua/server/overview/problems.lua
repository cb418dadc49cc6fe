--- What is wrong with jobs, and why. The search is bounded, and looks at what changed last.
local census = require("server.overview.census")
local codec = require("core.codec")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")

local problems = { MOST_SUSPECTS = 40 }

local NEWEST_ALLOCS, NEWEST_EVALS, NEWEST_DEPLOYMENTS = 100, 5, 200

--- A job whose summary has allocations that wait, start or have failed.
---@class overview.Suspect
---@field ID string
---@field Namespace string
---@field JobModifyIndex integer
---@field queued integer

schema.record("SuspectAlloc", {
  { "ID", "string" },
  { "ClientStatus", "string" },
  { "ClientDescription", "string" },
  { "DesiredStatus", "string" },
  { "NextAllocation", "string" },
  { "JobIndex", "uint" },
  { "ModifyTime", "int" },
  { "TaskStates", "map[TaskState]" },
})

local RUNNING = schema.type("string"):pack("running")

--- Events that follow a failure, and do not say what it was.
local AFTERMATH = tables.set({ "Restarting", "Not Restarting", "Alloc Unhealthy", "Killing", "Killed" })

--- What the first task that has failed or been restarted last said about it.
---@param task_states table<string, table>?
---@return string?
function problems.cause(task_states)
  for name, task in tables.sorted(task_states) do
    local events = (task.Failed or task.Restarts > 0 and task.State == "pending") and task.Events or {}
    for position = #events, 1, -1 do
      local event = events[position]
      if not AFTERMATH[event.Type] then
        return ("%s: %s"):format(name, event.DisplayMessage ~= "" and event.DisplayMessage or event.Type)
      end
    end
  end
end

---@param db server.Db
---@param job overview.Suspect
---@return table? Problem
local function blockage(db, job)
  local blocked = state.evals.blocked(db, job.Namespace, job.ID)
  local evals = blocked and { blocked }
    or tables.map(state.evals.rows:of_job(db, job.Namespace, job.ID, NEWEST_EVALS), function(packed)
      return assert(schema.type("Evaluation"):unpack(packed))
    end)
  for _, eval in ipairs(evals) do
    if eval.FailedTGAllocs then
      return {
        Kind = "blocked",
        ID = eval.ID,
        Message = ("No node fits %s."):format(table.concat(tables.keys(eval.FailedTGAllocs), ", ")),
        Count = job.queued,
        Time = eval.CreateTime,
        FailedTGAllocs = eval.FailedTGAllocs,
      }
    end
  end
end

--- Allocations of the job's current version that have failed and have no replacement, or are being restarted.
---@param db server.Db
---@param job overview.Suspect
---@return table? Problem
local function failure(db, job)
  local found = {}
  for _, packed in ipairs(state.allocs.rows:of_job(db, job.Namespace, job.ID, NEWEST_ALLOCS)) do
    local started = codec.field(packed, "ClientStatus") ~= RUNNING and codec.field(packed, "TaskStates")
    local alloc = started and assert(schema.type("SuspectAlloc"):unpack(packed))
    if alloc and alloc.DesiredStatus == "run" and alloc.NextAllocation == "" then
      local cause = problems.cause(alloc.TaskStates)
      local kind = alloc.ClientStatus == "failed" and alloc.JobIndex == job.JobModifyIndex and "failed"
        or alloc.ClientStatus == "pending" and cause and "restarting"
      if kind then
        found[kind] = found[kind]
          or {
            Kind = kind,
            ID = alloc.ID,
            Message = cause or alloc.ClientDescription,
            Time = alloc.ModifyTime,
          }
        census.add(found[kind], "Count")
      end
    end
  end
  return found.failed or found.restarting
end

---@param deployment table
---@return boolean
local function awaits_promotion(deployment)
  local waiting = false
  for _, group in pairs(deployment.Status == "running" and deployment.TaskGroups or {}) do
    if group.DesiredCanaries > 0 and not group.Promoted then
      if group.HealthyAllocs < group.DesiredCanaries then
        return false
      end
      waiting = waiting or not group.AutoPromote
    end
  end
  return waiting
end

--- Deployments of jobs' current versions that have failed, are paused, or wait to be promoted.
---@param db server.Db
---@param shown fun(namespace: string): boolean
---@param found table[] gets them
local function add_deployments(db, shown, found)
  for _, packed in ipairs(select(2, db:scan(state.keys.deployments(), nil, NEWEST_DEPLOYMENTS, true))) do
    local each = assert(schema.type("Deployment"):unpack(packed))
    local kind = (each.Status == "failed" or each.Status == "paused") and "deployment"
      or awaits_promotion(each) and "promotion"
    local head = kind and shown(each.Namespace) and state.jobs.head(db, each.Namespace, each.JobID)
    if
      head
      and not head.Stop
      and head.Version == each.JobVersion
      and head.CreateIndex == each.JobCreateIndex
    then
      found[#found + 1] = {
        Kind = kind,
        ID = each.ID,
        Namespace = each.Namespace,
        Name = each.JobID,
        Message = each.StatusDescription,
        Time = each.ModifyTime,
      }
    end
  end
end

---@param db server.Db
---@param suspects overview.Suspect[]
---@param shown fun(namespace: string): boolean
---@return table[] Problem
function problems.find(db, suspects, shown)
  local found = {}
  for _, job in ipairs(suspects) do
    for _, problem in pairs({ job.queued > 0 and blockage(db, job) or nil, (failure(db, job)) }) do
      found[#found + 1] = tables.merge(problem, { Namespace = job.Namespace, Name = job.ID })
    end
  end
  add_deployments(db, shown, found)
  return census.latest(found, "Time", census.MOST_PROBLEMS)
end

return problems
