--- The rules of an ACL policy, as its file states them.
local schema = require("schema")

local NAMESPACE_CAPABILITIES = [[
  alloc-exec alloc-lifecycle alloc-node-exec cancel-deployment csi-list-volume csi-mount-volume
  csi-read-volume csi-register-plugin csi-write-volume delete-service-registration deny deregister-job
  dispatch-job evaluate-job fail-deployment force-periodic-job gc-allocation host-volume-create
  host-volume-delete host-volume-read host-volume-register host-volume-write list-jobs list-scaling-policies
  parse-job pause-allocation pause-deployment plan-job promote-deployment purge-job read-fs read-job
  read-job-scaling read-logs read-scaling-policy register-job revert-job scale-job sentinel-override
  set-alloc-health-deployment stable-job submit-job submit-recommendation tag-job-version unblock-deployment
]]

---@param words string
---@return string[]
local function list(words)
  local found = {}
  for word in words:gmatch("%S+") do
    found[#found + 1] = word
  end
  return found
end

---@param policies string
---@param capabilities string
---@return table declaration of a rule that grants a policy, capabilities or both
local function grant(policies, capabilities)
  return {
    lenient = true,
    { "Policy", "string", hcl = "policy", choices = list(policies) },
    { "Capabilities", "[]string", hcl = "capabilities", choices = list(capabilities) },
  }
end

--- Makes a rule apply to the objects whose names match its label.
---@param marks string what a name may hold beside letters and digits
---@param rule table
---@return table rule
local function named(marks, rule)
  table.insert(rule, 1, { "Name", "string", label = true })
  function rule.hcl_finish(value)
    local name = value.Name or ""
    if #name > 128 or not name:find("^[%w" .. marks .. "]+$") then
      return ("Invalid name: the label must be 1 to 128 letters, digits and the marks %s."):format(marks)
    end
  end
  return rule
end

local namespace_rule = named("*-", grant("deny read write scale", NAMESPACE_CAPABILITIES))
table.insert(namespace_rule, { "Variables", "?VariablesRule", hcl = "variables" })

schema.record("NamespaceRule", namespace_rule)
schema.record("NodePoolRule", named("*_-", grant("deny read write", "deny delete read write")))
schema.record("HostVolumeRule", named("*-", grant("deny read write", "deny mount-readonly mount-readwrite")))
schema.record(
  "OperatorRule",
  grant("deny read write", "deny keyring-delete keyring-read keyring-rotate license-read snapshot-save")
)
schema.record("SentinelRule", grant("deny read write", "deny sentinel-delete sentinel-read sentinel-submit"))

schema.record("VariablesRule", {
  lenient = true,
  { "Paths", "[]VariablesPathRule", hcl = "path", required = true },
})

schema.record("VariablesPathRule", {
  lenient = true,
  { "PathSpec", "string", label = true },
  { "Capabilities", "[]string", hcl = "capabilities", choices = list("deny destroy list read write") },
  hcl_finish = function(rule)
    return not (rule.PathSpec or ""):find("^[^/]") and 'Invalid path: it cannot be empty, or start with "/".'
      or nil
  end,
})

for name, policies in pairs({ PlainRule = "deny read write", PluginRule = "deny list read write" }) do
  schema.record(name, {
    lenient = true,
    { "Policy", "string", hcl = "policy", required = true, choices = list(policies) },
  })
end

schema.record("ACLRules", {
  { "Namespaces", "[]NamespaceRule", hcl = "namespace" },
  { "NodePools", "[]NodePoolRule", hcl = "node_pool" },
  { "HostVolumes", "[]HostVolumeRule", hcl = "host_volume" },
  { "Agent", "?PlainRule", hcl = "agent", once = true },
  { "Node", "?PlainRule", hcl = "node", once = true },
  { "Operator", "?OperatorRule", hcl = "operator", once = true },
  { "Quota", "?PlainRule", hcl = "quota", once = true },
  { "Plugin", "?PluginRule", hcl = "plugin", once = true },
  { "Sentinel", "?SentinelRule", hcl = "sentinel", once = true },
  hcl_finish = function(rules)
    return not next(rules) and "Invalid policy: it has no rules." or nil
  end,
})
