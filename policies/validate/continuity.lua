--- Rules for a group's overlap and rolling_restart blocks.
local check = require("policies.validate.check")
local overlap = require("policies.reconcile.overlap")

local check_on_unhealthy = check.one_of("on_unhealthy", "pause", "continue")

---@param group table
---@return boolean
local function restarts_on_change(group)
  for _, task in ipairs(group.Tasks or check.NONE) do
    for _, template in ipairs(task.Templates or check.NONE) do
      if template.ChangeMode == "restart" and not template.Once then
        return true
      end
    end
  end
  return false
end

---@param group table
---@param at drover.Location
local function rolling_restart(group, at)
  check_on_unhealthy(at, group.RollingRestart.OnUnhealthy)
  check.lasts(at, "max_wait", group.RollingRestart.MaxWait, 0)
  if not group.Update or group.Update.MaxParallel < 1 then
    at:reject("it needs an update block whose max_parallel is above zero")
  elseif not restarts_on_change(group) then
    at:warn('it has no effect, since no template of the group has change_mode "restart"')
  end
end

---@param group table
---@param at drover.Location
---@param job table
return function(group, at, job)
  if group.Overlap and job.Type ~= "service" then
    at:reject("a %s job cannot have an overlap block", job.Type)
  elseif group.Overlap and group.Overlap.Enabled and overlap.obstacle(group) then
    at:inside("overlap"):reject("the group cannot overlap, since %s", overlap.obstacle(group))
  end
  if group.RollingRestart and job.Type ~= "service" and job.Type ~= "system" then
    at:reject("a %s job cannot have a rolling_restart block", job.Type)
  elseif group.RollingRestart then
    rolling_restart(group, at:inside("rolling_restart"))
  end
end
