--- What a job can ask for and this client cannot give. A task that needs any of it fails, because
--- running without it would only look like success.

--- Why the task cannot run here, if it cannot.
---@param task table
---@return string? problem
return function(task)
  local needs = {}
  local function need(wanted, name)
    needs[#needs + 1] = wanted and name or nil
  end

  need(task.Schedule, "schedule")
  return #needs > 0 and "the task needs what this client does not support: " .. table.concat(needs, ", ")
    or nil
end
