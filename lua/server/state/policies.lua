--- ACL policies, and the roles that gather them.
local keys = require("server.state.keys")
local registry = require("server.state.registry")
local tables = require("util.tables")
require("schema.acl")

---@class state.policies
local policies = {}

policies.rows = registry("ACLPolicy", "Name", keys.acl_policies, function(policy)
  local scope = policy.JobACL
  local attached = scope and scope.Namespace ~= ""
  return { attached and keys.workload_policies(scope.Namespace, policy.Name) or nil }
end)

policies.roles = registry("ACLRole", "ID", keys.acl_roles, function(role)
  return { keys.role_names(role.Name) }
end)

--- Those that exist, of the token's own and its roles'.
---@param db server.Db
---@param token table
---@return table[]
function policies.of_token(db, token)
  local names, found = tables.set(token.Policies), {}
  for _, link in ipairs(token.Roles or {}) do
    for _, named in ipairs((policies.roles:get(db, link.ID) or {}).Policies or {}) do
      names[named.Name] = true
    end
  end
  for name in tables.sorted(names) do
    found[#found + 1] = policies.rows:get(db, name)
  end
  return found
end

---@param db server.Db
---@param namespace string
---@param job string
---@param group string
---@param task string?
---@return table[]
function policies.of_workload(db, namespace, job, group, task)
  local found = {}
  for _, name in ipairs(select(2, db:scan(keys.workload_policies(namespace)))) do
    local policy = assert(policies.rows:get(db, name))
    local scope = policy.JobACL
    local applies = (scope.JobID == "" or scope.JobID == job)
      and (scope.Group == "" or scope.Group == group)
      and (scope.Task == "" or scope.Task == task)
    found[#found + 1] = applies and policy or nil
  end
  return found
end

return policies
