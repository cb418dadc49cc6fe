--- Who has a turn in a rolling restart, and for how long.
local time = require("drover.time")

local restarts = {}

--- Whether a turn with this status counts against `max_parallel`, unless an operator passes it on.
---@param status string
---@param group table? nil if it no longer takes turns
---@return boolean
function restarts.holds(status, group)
  return status == "restarting"
    or status ~= "waiting" and group ~= nil and group.RollingRestart.OnUnhealthy == "pause"
end

--- When a copy that restarts now counts as unhealthy, if its node has said nothing.
---@param group table
---@param now integer
---@return integer
function restarts.report_by(group, now)
  -- The node's own deadline starts only when the old processes have ended.
  local allowed = 2.0 * group.Update.HealthyDeadline + (group.ShutdownDelay or 0) + time.MINUTE
  return math.tointeger((now + allowed) // 1) or math.maxinteger
end

--- The turns that begin now.
---@param turns table[] a job's RestartTurns, in the order of asking
---@param groups table<string, table> those that take turns, by name
---@param is_reachable fun(turn: table): boolean whether its copy is live and in touch
---@return table[]
function restarts.due(turns, groups, is_reachable)
  local held, due = {}, {}
  for _, turn in ipairs(turns) do
    held[turn.TaskGroup] = (held[turn.TaskGroup] or 0) + (turn.Holding and 1 or 0)
  end
  for _, turn in ipairs(turns) do
    local name, group = turn.TaskGroup, groups[turn.TaskGroup]
    local free = turn.Status == "waiting" and (not group or held[name] < group.Update.MaxParallel)
    if free and is_reachable(turn) then
      held[name], due[#due + 1] = held[name] + 1, turn
    end
  end
  return due
end

---@class drover.Loss
---@field turn table a RestartTurn, whose copy has gone while it held it
---@field failed boolean that copy failed, and did not leave with its node
---@field system boolean it is of a system job
---@field group table
---@field others table[] the job's allocations that are live and in touch

--- Whether the group has made up for the copy, so that the turn passes on.
---@param loss drover.Loss
---@return boolean
function restarts.is_made_up_for(loss)
  local turn, system, healthy = loss.turn, loss.system, 0
  if system and not loss.failed then
    return true -- nothing takes its place
  end
  for _, other in ipairs(loss.others) do
    local verdict = (other.DeploymentStatus or {}).Healthy
    local sound = verdict or system and verdict == nil and other.ClientStatus == "running"
    if sound and other.TaskGroup == turn.TaskGroup then
      healthy = healthy + 1
      if system and other.NodeID == turn.NodeID or not system and other.Name == turn.Name then
        return true
      end
    end
  end
  return not system and healthy >= loss.group.Count
end

return restarts
