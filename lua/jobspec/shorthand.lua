--- Rewrites the shorthands of a job file into the fields of a JobSpec. Each function is named after a
--- record, gets one decoded block of it, inner blocks first, and may return what is wrong with it.
local schema = require("schema")

local shorthand = {}

--- Settings that are an operator and a value in one. If a block has several, the later one here wins.
local OPERATORS = {
  { "Version", "version" },
  { "Semver", "semver" },
  { "Regexp", "regexp" },
  { "SetContainsAny", "set_contains_any" },
  { "SetContainsAll", "set_contains_all" },
  { "SetContains", "set_contains" },
}

---@param rule table
function shorthand.AffinitySpec(rule)
  for _, operator in ipairs(OPERATORS) do
    if (rule[operator[1]] or "") ~= "" then
      rule.Operand, rule.RTarget = operator[2], rule[operator[1]]
    end
    rule[operator[1]] = nil
  end
  if (rule.Operand or "") == "" then
    rule.Operand = "="
  end
end

---@param rule table
function shorthand.ConstraintSpec(rule)
  rule.SetContainsAll, rule.SetContainsAny, rule.IsSet, rule.IsNotSet = nil, nil, nil, nil
  shorthand.AffinitySpec(rule)
  if rule.DistinctHosts ~= nil then
    rule.Operand, rule.RTarget = "distinct_hosts", tostring(rule.DistinctHosts)
  end
  if (rule.DistinctProperty or "") ~= "" then
    rule.Operand, rule.LTarget = "distinct_property", rule.DistinctProperty
  end
  rule.DistinctHosts, rule.DistinctProperty = nil, nil
end

--- Nomad's parser fills in a few defaults itself, and leaves the rest to the server.
---@param record string
---@param ... string field names
---@return fun(value: table)
local function early_defaults(record, ...)
  local names = { ... }
  return function(value)
    for _, name in ipairs(names) do
      if value[name] == nil then
        value[name] = schema.get(record).by_name[name].default
      end
    end
  end
end

shorthand.VaultSpec = early_defaults("VaultSpec", "Env", "DisableFile", "ChangeMode")
shorthand.TemplateSpec = early_defaults("TemplateSpec", "ChangeMode", "Splay", "Perms", "ErrMissingKey")
local script_defaults = early_defaults("ChangeScriptSpec", "Timeout", "FailOnError")

---@param script table
function shorthand.ChangeScriptSpec(script)
  script.Args = script.Args or {}
  script_defaults(script)
end

---@param periodic table
function shorthand.PeriodicConfigSpec(periodic)
  periodic.SpecType = (periodic.Spec or periodic.Specs) and "cron"
end

---@param network table
function shorthand.NetworkResourceSpec(network)
  for _, port in ipairs(network.Ports or {}) do
    local list = (port.Value or 0) > 0 and "ReservedPorts" or "DynamicPorts"
    network[list] = network[list] or {}
    table.insert(network[list], port)
  end
  network.Ports = nil
end

---@param policy table
---@return string?
function shorthand.ScalingPolicySpec(policy)
  local resource = policy.Resource and policy.Resource:lower()
  if resource and resource ~= "cpu" and resource ~= "mem" then
    return 'Invalid label: the scaling block of a task is for "cpu" or "mem".'
  elseif not resource and not policy.Max then
    return 'Missing required argument: "max" must be set.'
  elseif not resource and (policy.Type or "") ~= "" and policy.Type ~= "horizontal" then
    return 'Invalid type: the scaling of a group is "horizontal".'
  end
  if (policy.Type or "") == "" then
    policy.Type = resource and "vertical_" .. resource or "horizontal"
  end
  policy.Resource = nil
end

---@param task table
---@return string?
function shorthand.TaskSpec(task)
  for position, identity in ipairs(task.Identities or {}) do
    if (identity.Name or "") == "" or identity.Name == "default" then
      task.Identity = table.remove(task.Identities, position)
      break
    end
  end
  local seen = {}
  for _, policy in ipairs(task.ScalingPolicies or {}) do
    if seen[policy.Type] then
      return "Duplicate scaling block: a task can have one for each resource."
    end
    seen[policy.Type] = true
  end
end

---@param group table
---@param vault table?
local function hand_down(group, vault)
  for _, task in ipairs(vault and group.Tasks or {}) do
    task.Vault = task.Vault or vault
  end
end

---@param group table
function shorthand.TaskGroupSpec(group)
  hand_down(group, group.Vault)
  group.Vault = nil
end

---@param job table
function shorthand.JobSpec(job)
  job.ID, job.Name = job.ID or job.Label, job.Name or job.Label
  for position, task in ipairs(job.Tasks or {}) do
    job.TaskGroups = job.TaskGroups or {}
    table.insert(job.TaskGroups, position, { Name = task.Name, Tasks = { task } })
  end
  for _, group in ipairs(job.TaskGroups or {}) do
    hand_down(group, job.Vault)
  end
  job.Label, job.Tasks, job.Vault = nil, nil, nil
end

return shorthand
