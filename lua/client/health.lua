--- Whether an allocation is healthy, for a deployment or a drain, judged by its tasks' states and checks.
local duration = require("util.duration")
local lifecycle = require("client.lifecycle")

local health = {}

--- The `update` or `migrate` block that says how to judge, if the client is to judge at all.
---@param alloc table
---@param group table
---@return { MinHealthyTime: integer, HealthyDeadline: integer }?
function health.strategy(alloc, group)
  if alloc.DeploymentID == "" then
    return alloc.Job.Type == "service" and group.Migrate or nil
  end
  return group.Update and group.Update.HealthCheck ~= "manual" and group.Update or nil
end

---@class client.Verdict
---@field healthy boolean?
---@field blame table<client.Member, string>? if unhealthy, what to tell each task at fault
---@field review_at integer? if undecided, when time alone would decide it

---@param tasks client.Member[]
---@param strategy { MinHealthyTime: integer, HealthyDeadline: integer }
---@param since integer when the judging began
---@param now integer
---@param checked_since integer? from when the checks have passed, if they count
---@return client.Verdict
function health.judge(tasks, strategy, since, now, checked_since)
  local lost, late, steady_since = {}, {}, math.max(since, checked_since or since)
  local limits = duration.format(strategy.HealthyDeadline)
  for _, task in ipairs(tasks) do
    local state = task.progress.State
    if lifecycle.hook(task) == "poststop" then
      goto next
    elseif state.Failed then
      lost[task] = "Unhealthy because of failed task"
    elseif state.State == "dead" and not lifecycle.is_ephemeral(task) then
      lost[task] = "Unhealthy because of dead task"
    elseif state.State == "pending" then
      late[task], steady_since = "Task not running by healthy_deadline of " .. limits, math.maxinteger
    elseif state.State == "running" then
      local message = "Task not running for min_healthy_time of %s by healthy_deadline of %s"
      late[task] = checked_since == math.maxinteger and "Checks not passing by healthy_deadline of " .. limits
        or message:format(duration.format(strategy.MinHealthyTime), limits)
      steady_since = math.max(steady_since, state.StartedAt)
    end
    ::next::
  end

  local deadline = strategy.HealthyDeadline > 0 and since + strategy.HealthyDeadline or math.maxinteger
  local healthy_at = steady_since == math.maxinteger and steady_since
    or steady_since + strategy.MinHealthyTime
  if next(lost) then
    return { healthy = false, blame = lost }
  elseif now >= healthy_at and healthy_at <= deadline then
    return { healthy = true }
  elseif now >= deadline then
    return { healthy = false, blame = late }
  end
  return { review_at = math.min(healthy_at, deadline) }
end

return health
