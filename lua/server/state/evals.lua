--- Evaluations, and the queue of those that wait for a scheduler.
local codec = require("core.codec")
local collection = require("server.state.collection")
local keys = require("server.state.keys")
local schema = require("schema")
local summaries = require("server.state.summaries")
local sys = require("core.sys")
local tables = require("util.tables")
local timers = require("server.state.timers")
require("schema.evaluation")

---@class state.evals
local evals = { rows = collection.new(keys.evals, keys.eval_ages, keys.job_evals) }

schema.record("StoredEvaluation", { { embed = "Evaluation" }, { "QueuedIndex", "uint" } })
schema.record("EvalTicket", {
  doc = "What the broker needs to know of an evaluation.",
  { "ID", "string" },
  { "Namespace", "string" },
  { "JobID", "string" },
  { "Priority", "int" },
  { "TriggeredBy", "string" },
})

local Stored, Ticket = schema.type("StoredEvaluation"), schema.type("EvalTicket")

--- The row that is written whenever a blocked evaluation might now succeed.
evals.CAPACITY = keys.cluster("capacity")

---@param db server.Db
---@param id string
---@return table?
function evals.get(db, id)
  local packed = evals.rows:get(db, id)
  return packed and assert(Stored:unpack(packed))
end

---@param eval table
---@return boolean
function evals.is_open(eval)
  return eval.Status == "pending" or eval.Status == "blocked"
end

---@param db server.Db
---@param eval table
local function enqueue(db, eval)
  eval.QueuedIndex = db.index
  db:put(keys.eval_queue(keys.number(db.index), eval.ID), Ticket:pack(eval))
end

---@param db server.Db
---@param job { Namespace: string, ID: string, Type: string, Priority: integer, JobModifyIndex: integer? }
---@param trigger string
---@param fields table? more of the evaluation; a Priority of 0 is the job's
---@return string id
function evals.create(db, job, trigger, fields)
  local eval = tables.merge({ Status = "pending", JobModifyIndex = job.JobModifyIndex }, fields)
  eval.ID, eval.TriggeredBy = sys.uuid(), trigger
  eval.Namespace, eval.JobID, eval.Type = job.Namespace, job.ID, job.Type
  eval.Priority = (eval.Priority or 0) > 0 and eval.Priority or job.Priority
  eval.CreateIndex, eval.ModifyIndex, eval.CreateTime, eval.ModifyTime = db.index, db.index, db.now, db.now
  if eval.Status == "blocked" then
    db:put(keys.blocked_evals(eval.Namespace, eval.JobID), Ticket:pack(eval))
  elseif eval.WaitUntil then
    timers.set(db, eval.WaitUntil, "evals", eval.ID)
  else
    enqueue(db, eval)
  end
  db:put(keys.open_evals(eval.Namespace, eval.JobID, eval.ID), "")
  evals.rows:insert(db, eval.ID, eval.Namespace, eval.JobID, Stored:pack(eval))
  local summary = summaries.edit(db, eval.Namespace, eval.JobID)
  if summary and (summary.Hold or "") ~= "" and summary.CreateIndex ~= db.index then
    db:put(keys.swept_jobs(eval.Namespace, eval.JobID), "") -- a job that waits has garbage now
  end
  return eval.ID
end

---@param db server.Db
---@param eval table
function evals.save(db, eval)
  eval.ModifyIndex, eval.ModifyTime = db.index, db.now
  evals.rows:replace(db, eval, Stored:pack(eval))
end

--- Ends an open evaluation.
---@param db server.Db
---@param eval table
---@param status "complete"|"failed"|"canceled"
---@param description string?
function evals.close(db, eval, status, description)
  if eval.Status == "blocked" then
    db:delete(keys.blocked_evals(eval.Namespace, eval.JobID))
  end
  db:delete(keys.eval_queue(keys.number(eval.QueuedIndex), eval.ID))
  db:delete(keys.open_evals(eval.Namespace, eval.JobID, eval.ID))
  eval.Status, eval.StatusDescription, eval.QueuedIndex = status, description or "", 0
  evals.save(db, eval)
  summaries.edit(db, eval.Namespace, eval.JobID)
end

--- The job's blocked evaluation. It has at most one.
---@param db server.Db
---@param namespace string
---@param job string
---@return table?
function evals.blocked(db, namespace, job)
  local ticket = db:get_as(keys.blocked_evals(namespace, job), "EvalTicket")
  return ticket and evals.get(db, ticket.ID)
end

--- Says that there may be room where there was none.
---@param db server.Db
function evals.unblock(db)
  db:edit(evals.CAPACITY, function()
    return true
  end, function()
    if db:has_any(keys.blocked_evals()) then
      db:put(evals.CAPACITY, keys.number(db.index))
    end
  end)
end

---@param db server.Db
---@param id string
function evals.on_timer(db, id)
  local eval = evals.get(db, id)
  if eval and eval.Status == "pending" and eval.QueuedIndex == 0 then
    enqueue(db, eval)
    evals.save(db, eval)
  end
end

--- The evaluations that are linked to one, directly or not.
---@param db server.Db
---@param eval table
---@return any[]
function evals.related(db, eval)
  local found, seen, reached = {}, { [eval.ID] = true, [""] = true }, { eval }
  for _, each in ipairs(reached) do
    for _, id in ipairs({ each.NextEval, each.PreviousEval, each.BlockedEval }) do
      local packed = not seen[id] and evals.rows:get(db, id)
      seen[id] = true
      if packed then
        found[#found + 1], reached[#reached + 1] = codec.raw(packed), Stored:unpack(packed)
      end
    end
  end
  return found
end

return evals
