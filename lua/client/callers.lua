--- Finds whom a token stands for by asking the servers, and decides on requests to this client.
local Caller = require("acl.caller")
local errors = require("api.errors")
local rule = require("acl.rule")
local sys = require("core.sys")
local tables = require("util.tables")

local MOST_KNOWN = 1000

---@class client.Callers
---@field package client client.Client
---@field package enabled boolean
---@field package lifetime integer of what the servers said
---@field package known table<string, { caller: acl.Caller, deadline: integer }> by token
---@field package count integer
local Callers = {}
Callers.__index = Callers

---@param client client.Client
---@return client.Callers
function Callers.new(client)
  local acl = client.settings.agent.ACL
  local lifetime = math.min(acl.TokenTTL, acl.PolicyTTL, acl.RoleTTL)
  return setmetatable(
    { client = client, enabled = acl.Enabled, lifetime = lifetime, known = {}, count = 0 },
    Callers
  )
end

---@param identity table an ACLIdentity
---@return table fields of a caller
local function describe(identity)
  local token, claims = identity.ACLToken, identity.Claims
  if token then
    local stand_in = token.AccessorID == "anonymous" or token.AccessorID == "acls-disabled"
    return { kind = stand_in and "anonymous" or "token", token = token }
  elseif claims and claims.AllocationID ~= "" then
    return { kind = "workload" }
  elseif identity.ClientID ~= "" or claims and claims.NodeID ~= "" then
    return { kind = "node", node_id = identity.ClientID ~= "" and identity.ClientID or claims.NodeID }
  end
  return { kind = claims and "introduction" or "anonymous" }
end

---@param token table an ACLToken
---@param ask fun(method: string, request: table): table?, string?
---@return table? reply, string? problem
local function policies_of(token, ask)
  local names = tables.set(token.Policies)
  if (token.Roles or {})[1] then
    local ids = tables.map(token.Roles, function(link)
      return link.ID
    end)
    local reply, problem = ask("ACL.GetRolesByID", { ACLRoleIDs = ids })
    if not reply then
      return nil, problem
    end
    for _, role in pairs(reply.ACLRoles or {}) do
      for _, link in ipairs(role.Policies or {}) do
        names[link.Name] = true
      end
    end
  end
  if not next(names) then
    return {}
  end
  return ask("ACL.GetPolicies", { Names = tables.keys(names) })
end

---@param token string
---@return acl.Caller? caller, string? problem
function Callers:look_up(token)
  local function ask(method, request)
    request.AuthToken = token
    return self.client:call(method, request)
  end
  local reply, problem = ask("ACL.WhoAmI", {})
  if not reply then
    return nil, problem
  end
  local fields = describe(reply.Identity or require("schema").type("ACLIdentity"):copy({}))
  fields.kind = not self.enabled and fields.token and "open" or fields.kind
  ---@type table?, string?
  local held, failure = {}, nil
  if self.enabled and fields.token then
    held, failure = policies_of(fields.token, ask)
  elseif self.enabled and fields.kind == "workload" then
    held, failure = ask("ACL.GetClaimPolicies", {})
  end
  if not held then
    return nil, failure
  end
  fields.policies = tables.map(tables.keys(held.Policies), function(name)
    return held.Policies[name]
  end)
  return Caller.new(fields), nil
end

---@param token string
---@return acl.Caller? caller, string? problem, integer? status
function Callers:resolve(token)
  local known, asked = self.known[token], sys.steady()
  if not known or asked >= known.deadline then
    local caller, problem = self:look_up(token)
    if not caller then
      ---@cast problem string
      local refused = problem:find("Permission denied") or problem:find("ACL token")
      return nil, refused and errors.DENIED or "cannot check the token: " .. problem, refused and 403 or 500
    elseif self.count >= MOST_KNOWN then
      self.known, self.count = {}, 0
    end
    known = { caller = caller, deadline = asked + self.lifetime }
    self.known[token], self.count = known, self.count + 1
  end
  if known.caller:has_expired(sys.now()) then
    return nil, errors.DENIED, 403
  end
  return known.caller
end

---@param method api.Method
---@param request table
---@return string? problem, integer? status
function Callers:check(method, request)
  if not (self.enabled and method.guarded) then
    return nil
  end
  local caller, problem, status = self:resolve(request.AuthToken)
  if caller and not rule.admits(method.allow, caller, request, { client = self.client }) then
    return errors.DENIED, 403
  end
  return problem, status
end

return Callers
