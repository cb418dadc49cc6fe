--- The records that the authoritative region decides, and the others copy.
local keys = require("server.state.keys")
local registry = require("server.state.registry")
local state = require("server.state")
local tables = require("util.tables")
require("schema.namespace")

---@class state.shared
local shared = {}

local ALWAYS = {
  namespaces = registry("Namespace", "Name", keys.namespaces),
  node_pools = registry("NodePool", "Name", keys.node_pools),
  quotas = registry("QuotaSpec", "Name", keys.quotas),
}

---@return table<string, state.Registry>
local function with_acl()
  return tables.merge(ALWAYS, {
    policies = state.policies.rows,
    roles = state.policies.roles,
    tokens = state.tokens.rows,
    auth_methods = state.logins.methods,
    binding_rules = state.logins.rules,
  })
end

---@param acl boolean
---@return string[]
function shared.kinds(acl)
  return tables.keys(acl and with_acl() or ALWAYS)
end

---@param kind string
---@return state.Registry
function shared.registry(kind)
  if kind == "quotas" then
    require("schema.quota")
  end
  return with_acl()[kind]
end

---@param db server.Db
---@param kind string
---@return table[]
function shared.records(db, kind)
  return tables.filter(shared.registry(kind):all(db), function(record)
    return kind ~= "tokens" or record.Global
  end)
end

--- A namespace or a pool stays for as long as this region uses it.
---@param db server.Db
---@param kind string
---@param id string
function shared.remove(db, kind, id)
  local used = kind == "namespaces" and state.namespaces.occupants(db, id)
    or kind == "node_pools" and state.namespaces.pool_occupants(db, id)
  if not used then
    shared.registry(kind):remove(db, id)
  end
end

return shared
