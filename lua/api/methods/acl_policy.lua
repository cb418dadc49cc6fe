--- ACL policies. A caller who is not management sees only its own.
local api = require("api")
local checks = require("acl.checks")
local state = require("server.state")
local tables = require("util.tables")
require("schema.acl")

local MOST_SCOPE = 128

---@param caller acl.Caller
---@param name string
---@return any
local function holds(caller, name)
  return caller.unlimited or name == "anonymous" or tables.find(caller.policies, "Name", name)
end

---@param policies table[]
---@return table<string, table>
local function by_name(policies)
  local named = {}
  for _, policy in ipairs(policies) do
    named[policy.Name] = policy
  end
  return named
end

api.method("ACL.ListPolicies", {
  doc = "Lists policies: all for a management token, and otherwise the caller's own.",
  route = { "GET /v1/acl/policies", "GET /v1/acl/policy/self" },
  reply = { { "Policies", "[]ACLPolicyStub" } },
  result = "Policies",
  allow = "user",
  needs_acl = true,
  read = function(db, request)
    local caller = request.caller
    return state.policies.rows:page(db, request, "Policies", function(policy)
      return caller.unlimited or tables.find(caller.policies, "Name", policy.Name)
    end)
  end,
})

api.method("ACL.GetPolicy", {
  doc = "Reads a policy.",
  route = "GET /v1/acl/policy/{Name}",
  request = { { "Name", "string" } },
  reply = { { "Policy", "?ExplainedACLPolicy" } },
  result = "Policy",
  missing = "ACL policy not found",
  allow = {
    when = function(caller, request)
      return holds(caller, request.Name)
    end,
  },
  needs_acl = true,
  read = function(db, request)
    local policy = state.policies.rows:get(db, request.Name)
    if policy then
      policy.RulesJSON = require("acl.rights").explain(policy.Rules)
    end
    return { Policy = policy, Index = policy and policy.ModifyIndex }
  end,
})

api.method("ACL.GetPolicies", {
  doc = "Gives a client those of some policies that a token has.",
  request = { { "Names", "[]string" } },
  reply = { { "Policies", "map[ACLPolicy]" } },
  allow = "user",
  needs_acl = true,
  read = function(db, request)
    local found = {}
    for _, name in ipairs(request.Names or {}) do
      found[name] = holds(request.caller, name) and state.policies.rows:get(db, name) or nil
    end
    return { Policies = found }
  end,
})

api.method("ACL.GetClaimPolicies", {
  doc = "Gives a client the policies that are attached to a workload.",
  reply = { { "Policies", "map[ACLPolicy]" } },
  allow = "user",
  needs_acl = true,
  read = function(_, request)
    return { Policies = by_name(request.caller.kind == "workload" and request.caller.policies or {}) }
  end,
})

---@param scope table a JobACL
---@return string? problem
local function check_scope(scope)
  if scope.Task ~= "" and scope.Group == "" then
    return "group must be set to set task"
  elseif scope.Group ~= "" and scope.JobID == "" then
    return "job ID must be set to set group"
  elseif scope.JobID ~= "" and scope.Namespace == "" then
    return "namespace must be set to set job ID"
  elseif #scope.Namespace > MOST_SCOPE or scope.Namespace:find("[^%w-]") then
    return "the namespace that it is attached to has no valid name"
  end
end

---@param policy table
---@return string? problem
local function check(policy)
  local _, unreadable = require("acl.rights").parse(policy.Rules)
  return checks.name(policy.Name)
    or checks.text("description", policy.Description)
    or policy.JobACL and check_scope(policy.JobACL)
    or unreadable and "failed to parse rules: " .. unreadable
end

api.method("ACL.UpsertPolicies", {
  doc = "Creates or replaces a policy.",
  route = "PUT /v1/acl/policy/{InPath}",
  request = { { "Policies", "[]ACLPolicy" } },
  body = { { embed = "ACLPolicy" } },
  from_http = checks.one_of("Policies", "ACLPolicy", "Name", "ACL policy name"),
  allow = "management",
  needs_acl = true,
  authoritative = true,
  write = function(db, request)
    for _, policy in ipairs(request.Policies or {}) do
      local problem = check(policy)
      if problem then
        return nil, "invalid policy: " .. problem, 400
      end
      state.policies.rows:save(db, policy)
    end
    return {}
  end,
})

api.method("ACL.DeletePolicies", {
  doc = "Removes a policy.",
  route = "DELETE /v1/acl/policy/{InPath}",
  request = { { "Names", "[]string" } },
  from_http = checks.named_in_path("Names"),
  allow = "management",
  needs_acl = true,
  authoritative = true,
  write = function(db, request)
    for _, name in ipairs(request.Names or {}) do
      state.policies.rows:remove(db, name)
    end
    return {}
  end,
})
