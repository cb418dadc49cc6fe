--- `job plan`: the scheduler's own steps for a job that is not stored, in a write that is undone.
local diff = require("jobspec.diff")
local planner = require("server.planner")
local state = require("server.state")
local succession = require("server.succession")
local sys = require("core.sys")

---@param server server.Server
---@param job table that has been admitted
---@param with_diff boolean
---@return table? reply, string? problem, integer? status
return function(server, job, with_diff)
  local old, problem, status, planned, held
  local function revise(db, case)
    old = case.job
    problem, status = succession.check(db, old, job.Namespace, job.NodePool, job)
    if old and not diff.changed(old, job) then
      job.Version, job.CreateIndex, job.JobModifyIndex = old.Version, old.CreateIndex, old.JobModifyIndex
    else
      job.Version, job.JobModifyIndex = old and old.Version + 1 or 0, db.index + 1
      job.CreateIndex = old and old.CreateIndex or db.index + 1
    end
    if old then
      case.versions[old.JobModifyIndex] = state.jobs.version(db, old.Namespace, old.ID, old.JobModifyIndex)
    end
    case.job = job
    held = (job.Dependencies or job.Queue) and require("server.state.holds").foresee(db, job)
  end
  local function read(db)
    local case = planner.read(db, job.Namespace, job.ID, revise)
    planned = case
    return not problem and case or nil
  end

  local eval = {
    ID = sys.uuid(),
    Namespace = job.Namespace,
    JobID = job.ID,
    Priority = job.Priority,
    TriggeredBy = "job-register",
  }
  local progress, annotations = planner.carry_out(
    function()
      return server:look(read)
    end,
    eval,
    function(method, request)
      return server:write_and_read(method, request)
    end,
    true,
    server
  )
  if problem or not progress then
    return nil, problem or annotations, status
  end
  local short = job.Gang and job.Gang.Enabled and next(progress.Failed or {})
  local waiting = held
    or planned.waiting
    or short and "waiting for room for its whole gang, with no copy placed"
  return {
    Annotations = annotations,
    Warnings = waiting and "The job would be " .. waiting or nil,
    FailedTGAllocs = next(progress.Failed or {}) and progress.Failed,
    JobModifyIndex = old and old.JobModifyIndex,
    NextPeriodicLaunch = job.Periodic and require("jobspec.timetable").next(job.Periodic, sys.now()),
    Diff = with_diff and diff.plan(old, job, annotations and annotations.DesiredTGUpdates) or nil,
  }
end
