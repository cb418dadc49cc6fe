--- Auth methods, and their binding rules.
local keys = require("server.state.keys")
local registry = require("server.state.registry")
local tables = require("util.tables")
require("schema.login")

---@class state.logins
local logins = {}

logins.methods = registry("ACLAuthMethod", "Name", keys.auth_methods)

logins.rules = registry("ACLBindingRule", "ID", keys.binding_rules, function(rule)
  return { keys.method_rules(rule.AuthMethod, rule.ID) }
end)

---@param db server.Db
---@param method string
---@return table[]
function logins.rules_of(db, method)
  return tables.map(select(2, db:scan(keys.method_rules(method))), function(id)
    return logins.rules:get(db, id)
  end)
end

return logins
