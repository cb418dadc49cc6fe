--- When a failed allocation is replaced.
local reschedule = {}

--- With no limit on attempts, only the latest few are needed to work out the delay.
local KEPT_EVENTS = 5

---@param policy table a ReschedulePolicy
---@param events table[]
---@param failed_at integer
---@return integer
local function next_delay(policy, events, failed_at)
  local last, before = events[#events], events[#events - 1]
  if not last or policy.DelayFunction == "constant" then
    return policy.Delay
  end
  local delay = last.Delay * 2
  if policy.DelayFunction == "fibonacci" then
    -- A last delay below the one before it means that the series has started again.
    delay = before and before.Delay <= last.Delay and before.Delay + last.Delay or policy.Delay
  end
  if policy.MaxDelay > 0 and delay > policy.MaxDelay then
    local ran_long = failed_at - last.RescheduleTime > policy.MaxDelay
    return ran_long and policy.Delay or policy.MaxDelay
  end
  return delay
end

---@param policy table?
---@param alloc table
---@param since integer when it failed
---@return integer? at nil if it is not to be replaced
function reschedule.time(policy, alloc, since)
  if not policy then
    return nil
  end
  local events, used = alloc.RescheduleTracker and alloc.RescheduleTracker.Events or {}, 0
  for _, event in ipairs(events) do
    used = used + (since - event.RescheduleTime < policy.Interval and 1 or 0)
  end
  if policy.Unlimited or used < policy.Attempts then
    return since + next_delay(policy, events, since)
  end
end

--- The record of failures that the replacement carries.
---@param policy table?
---@param alloc table
---@param since integer
---@param now integer
---@return table RescheduleTracker
function reschedule.tracker(policy, alloc, since, now)
  local past, events = alloc.RescheduleTracker and alloc.RescheduleTracker.Events or {}, {}
  for position, event in ipairs(past) do
    local limited = policy and not policy.Unlimited
    local counts = limited and policy and now - event.RescheduleTime <= policy.Interval
    events[#events + 1] = (counts or not limited and position > #past - KEPT_EVENTS) and event or nil
  end
  events[#events + 1] = {
    RescheduleTime = now,
    PrevAllocID = alloc.ID,
    PrevNodeID = alloc.NodeID,
    Delay = policy and next_delay(policy, past, since) or 0,
  }
  return { Events = events }
end

return reschedule
