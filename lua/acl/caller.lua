--- Who is calling, and what they may do. Servers and clients find that out in their own ways:
--- `server.callers` and `client.callers`.
local rights = require("acl.rights")
local tables = require("util.tables")

---@class acl.Caller
---@field kind "open"|"anonymous"|"token"|"workload"|"node"|"introduction" "open" is anybody, with ACLs off
---@field unlimited boolean?
---@field token table? an ACLToken
---@field claims table? of a JWT
---@field node_id string?
---@field policies table[] ACLPolicy
---@field own_variables table<string, true>? the paths in its namespace that a workload reads without a policy
---@field package rights acl.Rights
local Caller = {}
Caller.__index = Caller

---@param fields table
---@return acl.Caller
function Caller.new(fields)
  fields.policies = fields.policies or {}
  fields.unlimited = fields.kind == "open" or (fields.token or {}).Type == "management"
  fields.rights = rights.compile(tables.map(fields.policies, function(policy)
    -- Nomad's servers may hold a policy that cannot be read here, and it may be the one that denies.
    local rules, problem = rights.parse(policy.Rules)
    return rules or error(("cannot read the policy %q: %s"):format(policy.Name, problem), 0)
  end))
  return setmetatable(fields, Caller)
end

Caller.OPEN = Caller.new({ kind = "open" })

---@param now integer
---@return boolean
function Caller:has_expired(now)
  local expires = self.token and self.token.ExpirationTime or 0
  return expires > 0 and now > expires
end

---@param scope string
---@param wanted string capabilities, of which one is enough
---@param name string?
---@return boolean
function Caller:may(scope, wanted, name)
  return self.unlimited or self.rights:allow(scope, wanted, name)
end

---@param scope string
---@param wanted string
---@return boolean
function Caller:may_somewhere(scope, wanted)
  return self.unlimited or self.rights:allow_somewhere(scope, wanted)
end

---@param namespace string
---@param wanted string
---@return boolean
function Caller:in_namespace(namespace, wanted)
  return self:may("namespace", wanted, namespace)
end

--- The one filter of lists and searches.
---@param scope string
---@param wanted string
---@return (fun(name: string): boolean)? visible nil if everything is
function Caller:filter(scope, wanted)
  local known = {}
  return not self.unlimited
      and function(name)
        if known[name] == nil then
          known[name] = self.rights:allow(scope, wanted, name)
        end
        return known[name]
      end
    or nil
end

---@param namespace string
---@param wanted string
---@return table<string, true>? paths
function Caller:own_paths(namespace, wanted)
  local own = self.own_variables and (wanted == "read" or wanted == "list")
  return own and namespace == self.claims.nomad_namespace and self.own_variables or nil
end

---@param namespace string
---@param path string
---@param wanted string
---@return boolean
function Caller:on_variable(namespace, path, wanted)
  if self.unlimited then
    return true
  end
  local allowed, exact = self.rights:allow_variable(namespace, path, wanted)
  return allowed or not exact and (self:own_paths(namespace, wanted) or {})[path] == true
end

---@param namespace string or "*" for any
---@param wanted string
---@return boolean
function Caller:on_some_variable(namespace, wanted)
  local home = namespace == "*" and self.claims and self.claims.nomad_namespace or namespace
  return self.unlimited
    or self:own_paths(home, wanted) ~= nil
    or self.rights:allow_some_variable(namespace, wanted)
end

---@return table[] ACLGrant
function Caller:grants()
  return self.rights:list()
end

return Caller
