--- Rules for the job as a whole.
local check = require("policies.validate.check")
local group_rules = require("policies.validate.group")
local placement = require("policies.validate.placement")

local check_type = check.one_of("type", "service", "batch", "system", "sysbatch")
local MAX_DESCRIPTION = 1000

---@param job table
---@param at drover.Location
local function identity(job, at)
  check.given(at, "job ID", job.ID)
  check.given(at, "job name", job.Name)
  if job.ID:find(" ", 1, true) then
    at:reject("job ID %q contains a space", job.ID)
  end
  for setting, text in pairs({ ID = job.ID, name = job.Name, namespace = job.Namespace }) do
    if text:find("\0", 1, true) then
      at:reject("job %s contains a null character", setting)
    end
  end
end

---@param job table
---@param at drover.Location
---@param ctx table
local function groups(job, at, ctx)
  if not job.TaskGroups then
    at:reject("missing group: a job needs at least one task group")
    return
  end
  check.each_named(at, "group", job.TaskGroups, group_rules, job)
  local total, automatic, manual = 0.0, false, false
  for _, group in ipairs(job.TaskGroups) do
    total = total + math.max(group.Count, 0)
    if group.Update and group.Update.Canary > 0 then
      automatic = automatic or group.Update.AutoPromote
      manual = manual or not group.Update.AutoPromote
    end
  end
  local limit = ctx.max_count or 50000
  if limit > 0 and total > limit then
    at:reject(
      "the total count, %s, is more than the servers' job_max_count, %d",
      ("%.0f"):format(total),
      limit
    )
  end
  if automatic and manual then
    at:warn("auto_promote has no effect unless every group with canaries sets it")
  end
end

---@param job table
---@param at drover.Location
---@param ctx table
return function(job, at, ctx)
  identity(job, at)
  check_type(at, job.Type)
  check.between(at, "priority", job.Priority, 1, ctx.max_priority or 100)
  for _, datacenter in ipairs(job.Datacenters or check.NONE) do
    if datacenter == "" then
      at:reject("datacenters must not hold an empty string")
    end
  end
  if (job.Payload or "") ~= "" then
    at:reject("a job gets a payload only by being dispatched")
  end
  if job.UI and #job.UI.Description > MAX_DESCRIPTION then
    at:inside("ui")
      :reject("description has %d characters; the limit is %d", #job.UI.Description, MAX_DESCRIPTION)
  end
  placement(job, at, job)
  if job.Periodic or job.ParameterizedJob or job.Multiregion then
    require("policies.validate.launch")(job, at)
  end
  if job.Dependencies or job.Queue or job.Gang then
    require("policies.validate.order").validate(job, at)
  end
  groups(job, at, ctx)
end
