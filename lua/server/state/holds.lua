--- Holds a job back until its dependencies are met and its queue has room. Such a job has no open evaluation: it
--- gets one from the write that releases it. A hold lasts until the job has ended, so each run waits once.
local crypto = require("core.crypto")
local dependencies = require("server.state.dependencies")
local keys = require("server.state.keys")
local queues = require("server.state.queues")
local quote = require("drover.location").quote
local rank = require("policies.order.queue").rank
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")

---@class state.holds
local holds = {}

---@param db server.Db
---@param namespace string
---@param id string
---@return table? JobHold
function holds.get(db, namespace, id)
  return db:get_as(keys.holds(namespace, id), "JobHold")
end

--- The last part of its keys in lines. A key has no room for the IDs of two jobs.
---@param hold table
---@return string
local function place_of(hold)
  return rank(hold) .. crypto.hex(crypto.digest("sha256", hold.JobID)):sub(1, 24)
end

--- Has the collector pass over a job that waits, if nothing of it is worth removing.
---@param db server.Db
---@param hold table
function holds.rest(db, hold)
  local namespace, id = hold.Namespace, hold.JobID
  local function has_over(most, rows)
    return db:scan(rows(namespace, id), nil, most + 1)[most + 1] ~= nil
  end
  if
    hold.State ~= "released"
    and not has_over(0, keys.job_allocs)
    and not has_over(1, keys.job_evals)
    and not has_over(db.settings.tracked_versions, keys.job_versions)
  then
    db:delete(keys.swept_jobs(namespace, id))
  end
end

--- Takes a hold out of the lines that it is in, and ends its rest.
---@param db server.Db
---@param hold table
local function unlist(db, hold)
  db:put(keys.swept_jobs(hold.Namespace, hold.JobID), "")
  if hold.State == "dependencies" then
    dependencies.unwatch(db, hold, place_of(hold))
  elseif hold.Queue ~= "" then
    queues.leave(db, hold, place_of(hold))
  end
end

---@param db server.Db
---@param hold table
local function put(db, hold)
  hold.ModifyIndex, hold.ModifyTime = db.index, db.now
  db:put(keys.holds(hold.Namespace, hold.JobID), schema.type("JobHold"):pack(hold))
  assert(state.summaries.edit(db, hold.Namespace, hold.JobID)).Hold = hold.State
end

--- Stores a hold that is in no line, in a state.
---@param db server.Db
---@param hold table
---@param standing "dependencies"|"queued"|"released"
local function move(db, hold, standing)
  hold.State, hold.Dependencies = standing, standing == "dependencies" and hold.Dependencies or nil
  put(db, hold)
  holds.rest(db, hold)
  if standing == "dependencies" then
    dependencies.watch(db, hold, place_of(hold))
  elseif hold.Queue ~= "" then
    queues.join(db, hold, place_of(hold))
  end
end

--- Lets a job that waits start.
---@param db server.Db
---@param namespace string
---@param id string
function holds.release(db, namespace, id)
  local hold, head = assert(holds.get(db, namespace, id)), assert(state.jobs.head(db, namespace, id))
  unlist(db, hold)
  move(db, hold, "released")
  if head.JobModifyIndex ~= db.index then -- a new version comes with its evaluation
    state.evals.create(db, head, "job-released")
  end
end

--- Looks again at the dependencies of a job that waits for them.
---@param db server.Db
---@param namespace string
---@param id string
function holds.review(db, namespace, id)
  local hold = assert(holds.get(db, namespace, id))
  local statuses, met = dependencies.examine(db, namespace, hold.Dependencies)
  if met and hold.Queue == "" then
    holds.release(db, namespace, id)
  elseif met then
    unlist(db, hold)
    move(db, hold, "queued")
  elseif not tables.deep_equal(statuses, hold.Dependencies) then
    hold.Dependencies = statuses
    put(db, hold)
  end
end

--- Ends a job's hold, if it has one.
---@param db server.Db
---@param namespace string
---@param id string
function holds.forget(db, namespace, id)
  local hold = holds.get(db, namespace, id)
  if hold then
    unlist(db, hold)
    db:delete(keys.holds(namespace, id))
  end
end

--- Makes a job's hold fit its current version. It keeps its age, and what has started is never held back.
---@param db server.Db
---@param head table
function holds.follow(db, head)
  local namespace, id = head.Namespace, head.ID
  local old, summary = holds.get(db, namespace, id), assert(state.summaries.edit(db, namespace, id))
  if head.Stop and old and old.State == "released" then
    return -- it keeps its turn until its tasks have ended
  end
  holds.forget(db, namespace, id)
  summary.Hold = ""
  local list, queue = state.jobs.field(db, head, "Dependencies"), state.jobs.field(db, head, "Queue")
  if head.Stop or state.jobs.is_parent(head) or not (list or queue) then
    return
  end
  local hold = {
    JobID = id,
    Namespace = namespace,
    Queue = queue and queue.Name or "",
    Priority = head.Priority,
    CreateIndex = old and old.CreateIndex or db.index,
    CreateTime = old and old.CreateTime or db.now,
  }
  if summary.Live > 0 then
    return move(db, hold, "released")
  end
  local statuses, met = dependencies.examine(db, namespace, list)
  hold.Dependencies = statuses
  move(db, hold, not met and "dependencies" or queue and "queued" or "released")
end

--- Ends the hold of a job that is dead, once the last of its tasks has stopped.
---@param db server.Db
---@param summary table that is about to be stored
function holds.wind_up(db, summary)
  for _, counts in pairs(summary.Summary) do
    if counts.Starting + counts.Running > 0 then
      return
    end
  end
  holds.forget(db, summary.Namespace, summary.JobID)
  summary.Hold = ""
end

--- Whether a plan may place copies. A job that had ended, and is to run again, has to wait again.
---@param db server.Db
---@param plan table
---@return boolean
function holds.admit(db, plan)
  local hold = holds.get(db, plan.Namespace, plan.JobID)
  local places = tables.filter(plan.Groups, function(group)
    return group.Place
  end)[1]
  if places and not hold then
    holds.follow(db, assert(state.jobs.head(db, plan.Namespace, plan.JobID)))
  end
  return not places or hold ~= nil and hold.State == "released"
end

--- From 1, if the job is queued.
---@param db server.Db
---@param hold table
---@return integer?
function holds.position(db, hold)
  return hold.State == "queued" and queues.position(db, hold, place_of(hold)) or nil
end

--- Why a job may not start, in words that follow "it is".
---@param hold table?
---@return string?
function holds.reason(hold)
  if not hold or hold.State == "released" then
    return nil
  elseif hold.State == "queued" then
    return "waiting in queue " .. quote(hold.Queue)
  end
  local reasons = {}
  for _, status in ipairs(hold.Dependencies) do
    reasons[#reasons + 1] = status.State ~= "met" and status.Reason or nil
  end
  return "waiting for its dependencies: " .. table.concat(reasons, "; ")
end

--- What the state has against a job's dependencies or its queue.
---@param db server.Db
---@param job table
---@return string? problem
function holds.refusal(db, job)
  if job.Queue and not queues.get(db, job.Namespace, job.Queue.Name) then
    return ("the job is in nonexistent queue %s; `drover queue apply` makes one"):format(
      quote(job.Queue.Name)
    )
  end
  local way = job.Dependencies and dependencies.cycle(db, job)
  return way and "the job's dependencies would form a cycle: " .. table.concat(tables.map(way, quote), " -> ")
end

--- What whoever submits a job should know of its dependencies.
---@param db server.Db
---@param job table
---@return string[]
function holds.warnings(db, job)
  local warnings = {}
  for _, status in ipairs((dependencies.examine(db, job.Namespace, job.Dependencies))) do
    if status.State == "failed" or not state.jobs.head(db, job.Namespace, status.Job) then
      warnings[#warnings + 1] = ("dependency %s cannot be met yet: %s"):format(
        quote(status.Job),
        status.Reason
      )
    end
  end
  return warnings
end

--- Why a job would not start at once if it were registered now, for `job plan`.
---@param db server.Db
---@param job table
---@return string?
function holds.foresee(db, job)
  local summary = db:get_as(keys.summaries(job.Namespace, job.ID), "StoredSummary")
  if job.Stop or job.Periodic or job.ParameterizedJob or summary and summary.Live > 0 then
    return nil
  end
  local statuses, met = dependencies.examine(db, job.Namespace, job.Dependencies)
  local queue = job.Queue and queues.get(db, job.Namespace, job.Queue.Name)
  local full = queue and require("policies.order.queue").room(queue) == 0
  return holds.reason({
    State = not met and "dependencies" or full and "queued" or "released",
    Dependencies = statuses,
    Queue = queue and queue.Name,
  })
end

return holds
