--- The restart policy: what follows a task's failure. Time and chance are arguments.
local duration = require("util.duration")
local events = require("client.events")

local restart = {}

--- Counts the failure in `progress`.
---@param policy table a RestartPolicy
---@param progress { WindowStart: integer, Attempts: integer }
---@param now integer
---@param chance number from 0 to 1
---@return integer? delay nil if the task has failed for good
---@return table event
function restart.decide(policy, progress, now, chance)
  local elapsed = now - progress.WindowStart
  if elapsed > policy.Interval or elapsed < 0 then
    progress.WindowStart, progress.Attempts, elapsed = now, 0, 0
  end
  progress.Attempts = progress.Attempts + 1

  if progress.Attempts <= policy.Attempts then
    local delay = policy.Delay + math.floor(policy.Delay / 4 * chance)
    return delay, events.restarting("Restart within policy", delay)
  elseif policy.Mode == "delay" then
    local delay = policy.Interval - elapsed
    return delay, events.restarting("Exceeded allowed attempts, applying a delay", delay, true)
  elseif policy.Attempts <= 0 then
    return nil, events.not_restarting("Policy allows no restarts")
  end
  local reason = 'Exceeded allowed attempts %d in interval %s and mode is "fail"'
  return nil, events.not_restarting(reason:format(policy.Attempts, duration.format(policy.Interval)))
end

return restart
