--- Rules for a group's update, migrate, restart, reschedule and disconnect blocks.
local check = require("policies.validate.check")
local time = require("drover.time")

local SECOND, format = time.SECOND, time.format_duration

local check_update_health = check.one_of("health_check", "checks", "task_states", "manual")
local check_migrate_health = check.one_of("health_check", "checks", "task_states")
local check_mode = check.one_of("mode", "fail", "delay")
local check_delay_function = check.one_of("delay_function", "constant", "exponential", "fibonacci")
local check_reconcile =
  check.one_of("reconcile", "", "keep_original", "keep_replacement", "best_score", "longest_running")

---@param policy table
---@param at drover.Location
---@param group table
local function update(policy, at, group)
  check_update_health(at, policy.HealthCheck)
  check.at_least(at, "max_parallel", policy.MaxParallel, 0)
  check.at_least(at, "canary", policy.Canary, 0)
  if policy.AutoPromote and policy.Canary == 0 then
    at:reject("auto_promote needs a canary count above zero")
  end
  check.lasts(at, "stagger", policy.Stagger, 1)
  check.lasts(at, "min_healthy_time", policy.MinHealthyTime, 0)
  check.shorter(at, "min_healthy_time", policy.MinHealthyTime, "healthy_deadline", policy.HealthyDeadline)
  if policy.ProgressDeadline ~= 0 then
    check.shorter(
      at,
      "healthy_deadline",
      policy.HealthyDeadline,
      "progress_deadline",
      policy.ProgressDeadline
    )
  end
  if group.Count > 1 and policy.MaxParallel > group.Count and not group.Scaling then
    at:warn(
      "max_parallel (%d) is more than count (%d), so an update replaces every allocation at once",
      policy.MaxParallel,
      group.Count
    )
  end
end

---@param policy table
---@param at drover.Location
local function migrate(policy, at)
  check.at_least(at, "max_parallel", policy.MaxParallel, 0)
  if policy.MaxParallel > 0 or policy.HealthCheck ~= "" then
    check_migrate_health(at, policy.HealthCheck)
  end
  check.lasts(at, "min_healthy_time", policy.MinHealthyTime, 0)
  check.lasts(at, "healthy_deadline", policy.HealthyDeadline, policy.MinHealthyTime)
end

---@param policy table
---@param at drover.Location
local function restart(policy, at)
  check_mode(at, policy.Mode)
  if policy.Attempts == 0 and policy.Mode == "delay" then
    at:reject('mode "delay" needs attempts above zero')
  end
  check.lasts(at, "interval", policy.Interval, 5 * SECOND)
  if policy.Attempts * 1.0 * policy.Delay > policy.Interval then
    at:reject(
      "%d attempts with a delay of %s do not fit in an interval of %s",
      policy.Attempts,
      format(policy.Delay),
      format(policy.Interval)
    )
  end
end

--- The interval that all the attempts need, by Nomad's reckoning: while the delay grows, only the
--- latest one counts; once it is capped, each further attempt adds the cap.
---@param policy table
---@return number
local function interval_needed(policy)
  local current, previous = policy.Delay * 1.0, 0.0
  if policy.DelayFunction == "constant" then
    return current * policy.Attempts
  end
  for attempt = 2, policy.Attempts do
    local following = current + (policy.DelayFunction == "exponential" and current or previous)
    if following > policy.MaxDelay then
      return current + (policy.Attempts - attempt + 1) * 1.0 * policy.MaxDelay
    end
    current, previous = following, current
  end
  return current
end

---@param policy table
---@param at drover.Location
local function reschedule(policy, at)
  if policy.Attempts <= 0 and not policy.Unlimited then
    return
  elseif policy.Attempts > 0 and policy.Unlimited then
    at:reject("attempts cannot be set while unlimited is true; set unlimited = false")
  end
  check.lasts(at, "delay", policy.Delay, 5 * SECOND)
  local known = check_delay_function(at, policy.DelayFunction)
  if known and policy.DelayFunction ~= "constant" then
    check.lasts(at, "max_delay", policy.MaxDelay, math.max(policy.Delay, 5 * SECOND))
  end
  if not policy.Unlimited then
    check.lasts(at, "interval", policy.Interval, 15 * SECOND)
    local needed = known and policy.Delay > 0 and interval_needed(policy) or 0
    if needed > policy.Interval then
      local least = format(math.tointeger(needed) or math.maxinteger)
      at:reject(
        "%d attempts need an interval of at least %s, not %s",
        policy.Attempts,
        least,
        format(policy.Interval)
      )
    end
  end
end

---@param policy table
---@param at drover.Location
---@param job table
local function disconnect(policy, at, job)
  check.lasts(at, "lost_after", policy.LostAfter, 0)
  check.lasts(at, "stop_on_client_after", policy.StopOnClientAfter, 0)
  check_reconcile(at, policy.Reconcile)
  if policy.StopOnClientAfter and policy.LostAfter ~= 0 then
    at:reject("set lost_after or stop_on_client_after, not both")
  end
  if policy.StopOnClientAfter and job.Type ~= "service" and job.Type ~= "batch" then
    at:reject('only a "service" or "batch" job can have stop_on_client_after')
  end
end

local BLOCKS = {
  { "Update", "update", update, barred = { batch = true, sysbatch = true } },
  { "Migrate", "migrate", migrate, barred = { batch = true, system = true, sysbatch = true } },
  { "ReschedulePolicy", "reschedule", reschedule, barred = { system = true, sysbatch = true } },
  { "RestartPolicy", "restart", restart, barred = {} },
}

---@param group table
---@param at drover.Location
---@param job table
return function(group, at, job)
  for _, block in ipairs(BLOCKS) do
    local policy = group[block[1]]
    if policy and block.barred[job.Type] then
      at:reject("a %s job cannot have %s %s block", job.Type, block[2] == "update" and "an" or "a", block[2])
    elseif policy then
      block[3](policy, at:inside(block[2]), group)
    end
  end
  if not group.RestartPolicy then
    at:reject("missing restart")
  end
  if group.Disconnect then
    disconnect(group.Disconnect, at:inside("disconnect"), job)
  end
end
