--- The rules of an ACL policy, as its file states them.
local schema = require("schema")

---@param words string
---@return string[]
local function list(words)
  local found = {}
  for word in words:gmatch("%S+") do
    found[#found + 1] = word
  end
  return found
end

--- Declares a rule for the objects whose names match its label.
---@param name string
---@param policies string
---@param capabilities string
---@param more table? another field
local function named_rule(name, policies, capabilities, more)
  schema.record(name, {
    { "Name", "string", label = true },
    { "Policy", "string", hcl = "policy", choices = list(policies) },
    { "Capabilities", "[]string", hcl = "capabilities", choices = list(capabilities) },
    more,
  })
end

named_rule(
  "NamespaceRule",
  "deny read write scale",
  [[deny list-jobs parse-job read-job submit-job dispatch-job read-logs read-fs alloc-exec alloc-node-exec
    alloc-lifecycle csi-register-plugin csi-write-volume csi-read-volume csi-list-volume csi-mount-volume
    host-volume-create host-volume-register host-volume-read host-volume-write host-volume-delete
    list-scaling-policies read-scaling-policy read-job-scaling scale-job sentinel-override submit-recommendation]],
  { "Variables", "?VariablesRule", hcl = "variables" }
)
named_rule("NodePoolRule", "deny read write", "deny delete read write")
named_rule("HostVolumeRule", "deny read write", "deny mount-readonly mount-readwrite")

schema.record("VariablesRule", {
  { "Paths", "[]VariablesPathRule", hcl = "path", required = true },
})

schema.record("VariablesPathRule", {
  { "PathSpec", "string", label = true },
  { "Capabilities", "[]string", hcl = "capabilities", choices = list("deny destroy list read write") },
})

schema.record("PlainRule", {
  { "Policy", "string", hcl = "policy", required = true, choices = list("deny read write") },
})

schema.record("PluginRule", {
  { "Policy", "string", hcl = "policy", required = true, choices = list("deny list read write") },
})

schema.record("ACLRules", {
  { "Namespaces", "[]NamespaceRule", hcl = "namespace" },
  { "NodePools", "[]NodePoolRule", hcl = "node_pool" },
  { "HostVolumes", "[]HostVolumeRule", hcl = "host_volume" },
  { "Agent", "?PlainRule", hcl = "agent" },
  { "Node", "?PlainRule", hcl = "node" },
  { "Operator", "?PlainRule", hcl = "operator" },
  { "Quota", "?PlainRule", hcl = "quota" },
  { "Plugin", "?PluginRule", hcl = "plugin" },
  hcl_finish = function(rules)
    for _, rule in ipairs(rules.Namespaces or {}) do
      rule.Name = rule.Name or "default"
    end
    return not next(rules) and "Invalid policy: it has no rules." or nil
  end,
})
