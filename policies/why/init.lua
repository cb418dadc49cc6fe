--- Says in plain words why a job is not running, or not healthy.
local copies = require("policies.why.copies")
local quote = require("drover.location").quote
local time = require("drover.time")

local why = {}

local ROOM = "created to place remaining allocations"

---@param case server.WhyCase
---@param say fun(reason: table)
local function of_scheduler(case, say)
  local periodic, latest = case.job.Periodic, case.latest
  if periodic and not periodic.Enabled then
    say({ Kind = "periodic", Message = "Its periodic block is not enabled, so nothing is launched." })
  elseif case.pending and case.paused then
    say({ Kind = "scheduler", Message = "Its evaluation waits, because the evaluation broker is paused." })
  elseif case.pending and case.summary.Live == 0 and not case.held then
    say({ Kind = "scheduler", Message = "A scheduler is about to look at it." })
  elseif latest and latest.Status == "failed" then
    say({
      Kind = "scheduler",
      Message = "Its last evaluation failed.",
      Details = { latest.StatusDescription },
    })
  end
end

---@param case server.WhyCase
---@param say fun(reason: table)
local function of_blocked_evaluation(case, say)
  local words = case.blocked and case.blocked.StatusDescription or ROOM
  if words ~= ROOM then
    say({ Kind = words:find("^held by script") and "script" or "gang", Message = ("It is %s."):format(words) })
  end
end

---@param case server.WhyCase
---@param say fun(reason: table)
local function of_placements(case, say)
  local failed = case.blocked and case.blocked.FailedTGAllocs or {}
  for _, placement in ipairs(case.placements) do
    local group, short = placement.Group, placement.Wanted - placement.Fit
    local quotas = (failed[group] or {}).QuotaExhausted
    if quotas then
      local message = ("Group %s is over its quota."):format(quote(group))
      say({ Kind = "quota", Group = group, Message = message, Details = quotas })
    end
    if short > 0 then
      local message = ("Group %s has no node for %s."):format(quote(group), copies.count(short))
      say({ Kind = "placement", Group = group, Message = message })
    elseif not quotas and not (case.job.Gang and case.job.Gang.Enabled) then
      local message = ("Group %s lacks %s, for which there is room now."):format(
        quote(group),
        copies.count(placement.Wanted)
      )
      say({ Kind = "placement", Group = group, Message = message })
    end
  end
end

---@param name string
---@param group table a DeploymentState
---@param now integer
---@return string? progress, boolean? awaits_promotion
local function progress_of(name, group, now)
  local trying = group.DesiredCanaries > 0 and not group.Promoted
  local needed = trying and group.DesiredCanaries or group.DesiredTotal
  if group.HealthyAllocs >= needed then
    return nil, trying
  end
  local left = (group.RequireProgressBy - now) // time.SECOND * time.SECOND
  return ("Group %s has %d of %d %s healthy%s."):format(
    quote(name),
    group.HealthyAllocs,
    needed,
    trying and "canaries" or "copies",
    left > 0 and (", and %s left to get another"):format(time.format_duration(left)) or ""
  )
end

---@param case server.WhyCase
---@param say fun(reason: table)
local function of_deployment(case, say)
  local deployment = case.deployment
  if
    not deployment
    or deployment.JobSpecModifyIndex ~= case.job.JobModifyIndex
    or deployment.Status == "successful"
  then
    return
  end
  local details, unpromoted = {}, false
  for _, group in ipairs(case.job.TaskGroups) do
    local own = deployment.TaskGroups[group.Name]
    if own then
      local progress, awaits =
        progress_of(group.Name, own, deployment.Status == "running" and case.now or math.maxinteger)
      details[#details + 1], unpromoted = progress, unpromoted or awaits or false
    end
  end
  local words = deployment.Status == "failed" and "has failed: " .. deployment.StatusDescription
    or deployment.Status ~= "running" and "is " .. deployment.Status
    or unpromoted and not details[1] and "has healthy canaries, which wait to be promoted"
    or "is under way"
  say({
    Kind = "deployment",
    Message = ("The deployment of version %d %s."):format(deployment.JobVersion, words),
    Details = details,
  })
end

--- Gives the reasons that follow from the job's evaluations, its deployment and its allocations.
---@param case server.WhyCase
---@param say fun(reason: table) takes a WhyReason
---@return table? failure a WhyFailure, with the ID of its node
function why.explain(case, say)
  if case.job.Stop then
    say({ Kind = "stopped", Message = "It was stopped; `drover job start` starts it again." })
    return nil
  end
  of_scheduler(case, say)
  of_blocked_evaluation(case, say)
  of_placements(case, say)
  local failure = copies.explain(case, say)
  of_deployment(case, say) -- last, since it mostly follows from the others
  return failure
end

--- One sentence on the job as a whole.
---@param case server.WhyCase
---@param reasons table[]
---@return string
function why.summary(case, reasons)
  local job, running, wanted = case.job, 0, 0
  for _, group in ipairs(job.TaskGroups) do
    running, wanted = running + case.summary.Summary[group.Name].Running, wanted + group.Count
  end
  local launches = case.summary.Children
  local words
  if not job.Stop and (job.Periodic or job.ParameterizedJob and not job.Dispatched) then
    words = ("only launches other jobs, of which %d are pending and %d running"):format(
      launches.Pending,
      launches.Running
    )
  elseif reasons[1] then
    words = running == 0 and "is not running"
      or ("has %s running, but is not as it should be"):format(copies.count(running))
  else
    words = wanted == 0 and "has a count of 0"
      or job.Status == "dead" and job.Type:find("batch") and "has finished"
      or ("has %s running, and waits for nothing"):format(copies.count(running))
  end
  return ("Job %s %s."):format(quote(job.ID), words)
end

return why
