--- What is wrong with the copies that a job has, and the last failure of a task.
local quote = require("drover.location").quote
local time = require("drover.time")

local copies = {}

--- The tasks of only this many allocations are read: those that have changed last.
local MOST_READ = 200

--- A task that has run this long since it was restarted has recovered.
local SETTLED = time.MINUTE

local FAILURES = {
  ["Driver Failure"] = true,
  ["Setup Failure"] = true,
  ["Failed Validation"] = true,
  ["Failed Artifact Download"] = true,
  ["Task hook failed"] = true,
  ["Alloc Unhealthy"] = true,
}

---@param count integer
---@return string
function copies.count(count)
  return count == 1 and "1 copy" or count .. " copies"
end

---@param event table
---@return string
local function words_of(event)
  local message = event.DisplayMessage ~= "" and event.DisplayMessage or event.Message
  return message ~= "" and ("%s: %s"):format(event.Type, message) or event.Type
end

--- The last event that says what went wrong. That a task is not restarted, or unhealthy, only follows from it.
---@param task table a TaskState
---@param service boolean its tasks are not meant to end
---@return table?
local function failure_of(task, service)
  local found, killed
  for _, event in ipairs(task.Events or {}) do
    local ended = event.Type == "Terminated" and not killed
    local crashed = ended and (event.ExitCode ~= 0 or event.Signal ~= 0 or service and task.Restarts > 0)
    local follows = event.Type == "Not Restarting" or event.Type == "Alloc Unhealthy"
    if crashed or (FAILURES[event.Type] or event.FailsTask) and not (follows and found) then
      found = event
    end
    killed = event.Type == "Killing" or event.Type == "Restart Signaled" or killed and event.Type ~= "Started"
  end
  return found
end

--- What an allocation's own record says is wrong with it.
---@param alloc table
---@param now integer
---@return string? kind, string? words
local function trouble_of(alloc, now)
  local status, left = alloc.ClientStatus, (alloc.RetryAt - now) // time.SECOND * time.SECOND
  if status == "failed" and alloc.FollowupEvalID ~= "" and left >= 0 then
    return "reschedule", "that failed; the next try is in " .. time.format_duration(left)
  elseif status == "failed" then
    return "failed", "that failed, with no replacement planned"
  elseif status == "unknown" then
    return "disconnected", "on a node that is out of touch"
  elseif status == "pending" then
    return "starting", "yet to start"
  elseif status == "running" and (alloc.DeploymentStatus or {}).Healthy == false then
    return "unhealthy", "found unhealthy"
  end
end

--- The allocations that have changed last, with those in trouble first.
---@param allocs table[]
---@return table[]
local function worth_reading(allocs)
  local sorted = table.move(allocs, 1, #allocs, 1, {})
  table.sort(sorted, function(a, b)
    local first, second = a.ClientStatus == "failed", b.ClientStatus == "failed"
    if first ~= second then
      return first
    end
    return a.ModifyIndex > b.ModifyIndex
  end)
  return table.move(sorted, 1, math.min(#sorted, MOST_READ), 1, {})
end

---@param case server.WhyCase
---@param say fun(reason: table)
---@return table? failure
function copies.explain(case, say)
  local job, mine, notes, failure = case.job, {}, {}, nil
  for _, alloc in ipairs(case.allocations) do
    mine[#mine + 1] = alloc.JobCreateIndex == job.CreateIndex and alloc or nil
  end
  local restarting = {}
  for _, alloc in ipairs(worth_reading(mine)) do
    for name, task in pairs(case.tasks(alloc)) do
      local event, last =
        failure_of(task, not job.Type:find("batch")), (task.Events or {})[#(task.Events or {})]
      if event and (not failure or event.Time > failure.Time) then
        failure = { AllocID = alloc.ID, Group = alloc.TaskGroup, Task = name, JobVersion = alloc.JobVersion }
        failure.NodeID, failure.Time, failure.Message = alloc.NodeID, event.Time, words_of(event)
      end
      local shaky = event
        and task.Restarts > 0
        and task.State ~= "dead"
        and (task.State == "pending" or case.now - task.LastRestart < SETTLED)
      if shaky then
        restarting[alloc] = true
        notes[alloc] = ("Task %s has been restarted %s. %s"):format(
          quote(name),
          task.Restarts == 1 and "once" or task.Restarts .. " times",
          words_of(assert(event))
        )
      elseif last and task.State == "pending" and not restarting[alloc] then
        notes[alloc] = ("Task %s is at %s"):format(quote(name), words_of(last))
      end
    end
  end

  local found, order = {}, {}
  for _, alloc in ipairs(mine) do
    local current = not job.Type:find("batch") or alloc.JobVersion == job.Version
    local kind, words
    if current and alloc.DesiredStatus == "run" and alloc.NextAllocation == "" then
      kind, words = trouble_of(alloc, case.now)
      if restarting[alloc] and alloc.ClientStatus ~= "failed" then
        kind, words = "restarting", "whose tasks keep failing"
      end
    end
    if kind then
      local key = kind .. " " .. alloc.TaskGroup
      if not found[key] then
        found[key] = { Kind = kind, Group = alloc.TaskGroup, count = 0, words = words }
        order[#order + 1] = found[key]
      end
      found[key].count, found[key].note = found[key].count + 1, found[key].note or notes[alloc]
    end
  end
  for _, each in ipairs(order) do
    local message = ("Group %s has %s %s."):format(quote(each.Group), copies.count(each.count), each.words)
    say({ Kind = each.Kind, Group = each.Group, Message = message, Details = { each.note } })
  end
  return failure
end

return copies
