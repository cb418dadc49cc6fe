--- Rules for a task group.
local check = require("policies.validate.check")
local placement = require("policies.validate.placement")
local strategy = require("policies.validate.strategy")
local task_rules = require("policies.validate.task")

local MIN_DISK_MB = 10

---@param group table
---@param at drover.Location
local function scaling(group, at)
  local policy = group.Scaling
  if policy.Type ~= "horizontal" then
    at:reject('type must be "horizontal", not %q', policy.Type)
  end
  check.at_least(at, "min", policy.Min, 0)
  check.at_least(at, "max", policy.Max, math.max(policy.Min, 0))
  if policy.Min <= policy.Max then
    check.between(at, "the group's count", group.Count, policy.Min, policy.Max)
  end
end

---@param group table
---@param at drover.Location
---@param job table
local function tasks(group, at, job)
  if not group.Tasks then
    at:reject("missing task: a group needs at least one")
  end
  check.each_named(at, "task", group.Tasks, task_rules, group, job)
  local leaders, networks, services = 0, group.Networks, group.Services
  for _, task in ipairs(group.Tasks or check.NONE) do
    leaders = leaders + (task.Leader and 1 or 0)
    networks = networks or task.Resources and task.Resources.Networks
    services = services or task.Services
  end
  if leaders > 1 then
    at:reject("only one task can be the leader")
  end
  if networks then
    require("policies.validate.network")(group, at)
  end
  if services then
    require("policies.validate.service")(group, at)
  end
end

---@param group table
---@param at drover.Location
---@param job table
return function(group, at, job)
  check.given(at, "group name", group.Name)
  if group.Name:find("\0", 1, true) then
    at:reject("the name contains a null character")
  end
  check.at_least(at, "count", group.Count, 0)
  if job.Type == "system" and group.Count > 1 then
    at:reject("count must be 0 or 1 in a system job, not %d", group.Count)
  end
  check.lasts(at, "shutdown_delay", group.ShutdownDelay, 0)
  if not group.EphemeralDisk then
    at:reject("missing ephemeral_disk")
  elseif group.EphemeralDisk.SizeMB < MIN_DISK_MB then
    check.at_least(at:inside("ephemeral_disk"), "size", group.EphemeralDisk.SizeMB, MIN_DISK_MB)
  end
  placement(group, at, job)
  strategy(group, at, job)
  if group.Overlap or group.RollingRestart then
    require("policies.validate.continuity")(group, at, job)
  end
  if group.Scaling then
    scaling(group, at:inside("scaling"))
  end
  if group.Volumes then
    require("policies.validate.volume")(group, at, job)
  end
  tasks(group, at, job)
end
