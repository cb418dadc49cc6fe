--- A scheduler thread. It is sent evaluations, and says when it has dealt with each. While one waits
--- for its plan to commit, the next is reconciled.
local Db = require("server.db")
local async = require("async")
local json = require("json")
local metrics = require("util.metrics")
local planner = require("server.planner")
local state = require("server.state")

local sys = require("core.sys")
local writes = require("server.writes")
local logger = require("log").named("server.scheduler")

---@param server server.Access
---@param ticket table
---@return any done, string? problem worth another try
local function evaluate(server, ticket)
  local replica, began, job_type = server.replica, sys.steady(), nil
  local function read()
    local db <close> = Db.reading(replica:view(), server.settings)
    local eval = state.evals.get(db, ticket.ID)
    job_type = eval and eval.Type
    return eval and state.evals.is_open(eval) and planner.read(db, ticket.Namespace, ticket.JobID) or nil
  end
  local ok, done, problem = async.try(planner.carry_out, read, ticket, function(method, request)
    local submitted = sys.steady()
    local reply, refusal, status = writes.submit_and_read(replica, method, request)
    metrics.since("nomad.nomad.plan.submit", submitted)
    return reply, refusal, status
  end, false, server)
  if job_type then
    metrics.since("nomad.nomad.worker.invoke_scheduler." .. job_type, began)
  end
  local fault = not ok and done or not done and problem:find("^internal error") and problem
  if fault then
    logger:error("evaluation failed", "eval_id", ticket.ID, "job_id", ticket.JobID, "error", fault)
    return writes.submit(replica, "Leader.FailEval", { EvalID = ticket.ID, Reason = fault:match("[^\n]*") })
  end
  return done, problem
end

---@param settings_text string
return function(settings_text)
  local settings, replica = json.decode(settings_text), assert(require("core.replica").current())
  local server = setmetatable({ replica = replica, settings = settings }, require("server.access"))
  local parent = assert(require("core.thread").parent)
  async.await(function(wake)
    parent:listen(function(message)
      if not message or message == "" then
        return wake()
      end
      async.spawn(function()
        local ticket = json.decode(message)
        local done, problem = evaluate(server, ticket)
        parent:send(ticket.ID .. (done and "" or " " .. problem))
      end)
    end)
  end)
end
