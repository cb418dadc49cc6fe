--- What a job can ask for and this client cannot give. A task that needs any of it fails, because
--- running without it would only look like success.

local tables = require("util.tables")

--- Why the task cannot run here, if it cannot.
---@param group table
---@param task table
---@return string? problem
return function(group, task)
  local needs = {}
  local function need(wanted, name)
    needs[#needs + 1] = wanted and name or nil
  end

  for _, service in ipairs(tables.extend(tables.extend({}, group.Services), task.Services)) do
    need(service.Connect, "connect")
  end
  need(task.Schedule, "schedule")
  return #needs > 0 and "the task needs what this client does not support: " .. table.concat(needs, ", ")
    or nil
end
