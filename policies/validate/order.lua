--- Rules for dependencies, queues and gangs.
local check = require("policies.validate.check")

local check_condition = check.one_of("condition", "", "healthy", "complete", "ended")

local MOST_DEPENDENCIES, MOST_ID = 64, 256

--- A gang is placed in one write.
local MOST_IN_GANG = 5000

---@param job table
---@param at drover.Location
local function dependencies(job, at)
  if #job.Dependencies > MOST_DEPENDENCIES then
    at:reject("a job can have %d dependencies, not %d", MOST_DEPENDENCIES, #job.Dependencies)
  end
  local seen = {}
  for position, each in ipairs(job.Dependencies) do
    local inside = at:inside("dependency", each.Job ~= "" and each.Job or position)
    if each.Job == "" or #each.Job > MOST_ID or each.Job:find("[ \0]") then
      inside:reject("its label must be the ID of a job")
    elseif each.Job == job.ID then
      inside:reject("a job cannot depend on itself")
    elseif seen[each.Job] then
      inside:reject("duplicate dependency")
    end
    seen[each.Job] = true
    check_condition(inside, each.Condition)
  end
end

---@param job table
---@param at drover.Location
local function gang(job, at)
  local total = 0.0
  for _, group in ipairs(job.TaskGroups or check.NONE) do
    total = total + group.Count
  end
  if job.Type ~= "service" and job.Type ~= "batch" then
    at:reject('only a "service" or "batch" job can have this block')
  elseif total > MOST_IN_GANG then
    at:reject("a gang can have %d copies, not %s", MOST_IN_GANG, ("%.0f"):format(total))
  end
end

---@param job table
---@param at drover.Location
local function validate(job, at)
  if job.Dependencies then
    dependencies(job, at)
  end
  if job.Queue then
    check.given(at:inside("queue"), "name", job.Queue.Name)
    if job.Type ~= "batch" and job.Type ~= "sysbatch" then
      at:inside("queue"):reject('only a "batch" or "sysbatch" job can have this block')
    end
  end
  if job.Gang and job.Gang.Enabled then
    gang(job, at:inside("gang"))
  end
end

return { validate = validate, MOST_IN_GANG = MOST_IN_GANG }
