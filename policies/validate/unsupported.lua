--- The features that a job can hold but that drover does not carry out. A job that uses one is stored
--- with a warning that names it. This table is the only list of them: the manual is made from it too.
local unsupported = {}

local NONE = {}

---@param ... string
---@return fun(value: string): boolean
local function other_than(...)
  local expected = {}
  for _, word in ipairs({ ... }) do
    expected[word] = true
  end
  return function(value)
    return not expected[value]
  end
end

--- By record: `{ feature, field, test }`. The feature is used if the field is there and passes the test.
---@type table<string, { [1]: string, [2]: string, [3]: (fun(value: any): any)? }[]>
-- stylua: ignore
unsupported.features = {
  Job = {
    { "multiregion", "Multiregion" },
  },
  Task = {
    { "drivers that are not built in", "Driver",
      other_than("raw_exec", "exec", "java", "qemu", "docker", "podman", "") },
    { "schedule", "Schedule" },
  },
  Resources = {
    { "resources numa", "NUMA", function(numa) return numa.Affinity ~= "none" end },
  },
}

---@param record string
---@param value table?
---@param used table the names found so far, as a list and as a set
local function survey(record, value, used)
  local features = value and unsupported.features[record] or NONE
  for position = 1, #features do
    local feature = features[position]
    local held = (value --[[@as table]])[feature[2]]
    if held and not used[feature[1]] and (not feature[3] or feature[3](held)) then
      used[feature[1]], used[#used + 1] = true, feature[1]
    end
  end
end

---@param job table
---@param ctx table
function unsupported.warn(job, ctx)
  local used = {}
  survey("Job", job, used)
  for _, group in ipairs(job.TaskGroups or NONE) do
    for _, task in ipairs(group.Tasks or NONE) do
      survey("Task", task, used)
      survey("Resources", task.Resources, used)
    end
  end
  for _, name in ipairs(used) do
    ctx:warn("not supported by this version of drover: %s", name)
  end
end

return unsupported
