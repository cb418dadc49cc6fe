--- Services run in both clusters while nodes move. Nothing that runs to an end may run in both.
local import = require("cmd.lib.import")
local tables = require("util.tables")

local found, must = import.found, import.must

--- A periodic job launches here only once it is stopped there, and so in one cluster at a time.
---@param job table as the other cluster has it; it is changed to how it is to be here
---@param ours table|false
---@param busy boolean one of its launches has not ended there
---@return string? note
local function hand_over(job, ours, busy)
  local periodic = job.Periodic
  if not periodic.Enabled then
    return nil
  elseif job.Stop and not ours then
    return nil
  elseif ours and ours.Periodic and ours.Periodic.Enabled then
    return not job.Stop and not ours.Stop and "it launches in both clusters; stop it there" or nil
  elseif not job.Stop or busy and periodic.ProhibitOverlap then
    periodic.Enabled = false
    return job.Stop and "its schedule stays off until its last launch there has ended"
      or "its schedule is off here; stop the job there and import again"
  end
  return "its schedule is now on here"
end

---@param run import.Run
---@param job table
---@return boolean
local function is_changed(run, job)
  return must(run.to.Job.Plan({ Job = job, Diff = true })).Diff.Type ~= "None"
end

---@param run import.Run
---@param job table
---@param ours table
---@return "same"|"differs"|"due"
local function compare(run, job, ours)
  local as_here = tables.deep_copy(job)
  if job.Periodic and ours.Periodic then
    as_here.Periodic.Enabled = ours.Periodic.Enabled
  end
  if is_changed(run, as_here) then
    return "differs"
  end
  return job.Periodic and job.Periodic.Enabled and not ours.Periodic.Enabled and "due" or "same"
end

---@param run import.Run
---@param stub table
---@param busy boolean
---@return import.Item
local function judge(run, stub, busy)
  local runs_once = (stub.Type == "batch" or stub.Type == "sysbatch")
    and not (stub.Periodic or stub.ParameterizedJob)
  if runs_once then
    return { verdict = "left", note = stub.Status == "dead" and "it has run" or "it is to finish there" }
  end
  local place = { JobID = stub.ID, Namespace = stub.Namespace }
  local job, ours = must(run.from.Job.GetJob(place)), found(run.to.Job.GetJob(place))
  local note = job.Periodic and hand_over(job, ours, busy)
  -- Stopping it there is a step of the move, and says nothing of here.
  job.Region = nil
  if ours then
    job.Stop = ours.Stop
  end
  return {
    verdict = ours and compare(run, job, ours) or "absent",
    note = note or not ours and job.Stop and "stopped, as it is there" or nil,
    check = function()
      -- Its namespace and pool may be yet to be copied.
      local alone = tables.merge(job, { Namespace = "default", NodePool = "default" })
      local reply = must(run.to.Job.Validate({ Job = alone }))
      return reply.Error == "" and reply or nil, reply.Error
    end,
    copy = function()
      return run.to.Job.Register({
        Job = job,
        EnforceIndex = true,
        JobModifyIndex = ours and ours.JobModifyIndex or 0,
        Submission = found(run.from.Job.GetJobSubmission(tables.merge(place, { Version = job.Version })))
          or nil,
      })
    end,
  }
end

--- A periodic job that was purged or collected there before the next import would stay off here, unnoticed.
---@param run import.Run
---@param stubs table[] the other cluster's jobs
---@param offer fun(name: string, judge: fun(): import.Item)
local function offer_orphans(run, stubs, offer)
  local there = {}
  for _, stub in ipairs(stubs) do
    there[stub.Namespace .. "/" .. stub.ID] = true
  end
  for _, stub in ipairs(run.jobs and {} or must(run.to.Job.List:all({ Namespace = "*" }))) do
    local name = stub.Namespace .. "/" .. stub.ID
    local job = stub.Periodic
      and not (stub.Stop or there[name])
      and found(run.to.Job.GetJob({ JobID = stub.ID, Namespace = stub.Namespace }))
    if job and not job.Periodic.Enabled then
      offer(name, function()
        return {
          verdict = "left",
          note = "it is gone there, and its schedule is off here; run its file to turn that on",
        }
      end)
    end
  end
end

---@type import.Kind
return function(run, offer)
  local stubs, busy, unmet = must(run.from.Job.List:all({ Namespace = "*" })), {}, tables.merge(run.jobs)
  for _, stub in ipairs(stubs) do
    local parent = stub.Namespace .. "/" .. stub.ParentID
    busy[parent] = busy[parent] or stub.ParentID ~= "" and stub.Status ~= "dead"
  end
  for _, stub in ipairs(stubs) do
    local name = stub.Namespace .. "/" .. stub.ID
    local wanted = not run.jobs or run.jobs[name] or run.jobs[stub.ID]
    unmet[name], unmet[stub.ID] = nil, nil
    -- Launches that have ended are too many to list, and nothing is lost with them.
    if wanted and not (stub.ParentID ~= "" and stub.Status == "dead") then
      offer(name, function()
        local note = stub.Periodic and "it keeps launching there; stop it, and dispatch it here"
          or "it is to finish there"
        return stub.ParentID ~= "" and { verdict = "left", note = note } or judge(run, stub, busy[name])
      end)
    end
  end
  offer_orphans(run, stubs, offer)
  for name in tables.sorted(unmet) do
    offer(name, function()
      error("there is no such job there", 0)
    end)
  end
end
