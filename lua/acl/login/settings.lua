--- Checks auth methods and binding rules, and completes them from the ones that they replace.
local checks = require("acl.checks")
local state = require("server.state")
local tables = require("util.tables")

local settings = {}

local REDACTED = "redacted"

---@param config table? an ACLAuthMethodConfig
---@return table<string, table> by the name of a secret field, the record that has it
local function secret_holders(config)
  return { OIDCClientSecret = config, PemKey = config and (config.OIDCClientAssertion or {}).PrivateKey }
end

---@param method table?
---@return table? method
function settings.redact(method)
  for field, holder in pairs(secret_holders(method and method.Config)) do
    holder[field] = holder[field] ~= "" and REDACTED or ""
  end
  return method
end

---@param new table
---@param old table?
---@param fields string[]
local function inherit(new, old, fields)
  for _, field in ipairs(old and fields or {}) do
    if not new[field] or new[field] == "" or new[field] == 0 then
      new[field] = assert(old)[field]
    end
  end
end

---@param config table
---@return string? problem
local function check_material(config)
  local provider = require("acl.login.provider")
  for _, algorithm in ipairs(config.SigningAlgs or {}) do
    if not tables.set(provider.ALGORITHMS)[algorithm] then
      return ("the signing algorithm %q is not one of %s"):format(
        algorithm,
        table.concat(provider.ALGORITHMS, ", ")
      )
    end
  end
  for position, pem in ipairs(config.JWTValidationPubKeys or {}) do
    local _, problem = require("jwt").to_jwk({ pem = pem })
    if problem then
      return ("JWTValidationPubKeys[%d]: %s"):format(position - 1, problem)
    end
  end
  for name, pem in pairs({ DiscoveryCaPem = provider.authorities(config), JWKSCACert = config.JWKSCACert }) do
    if pem ~= "" and not require("tls.der").from_pem(pem, "CERTIFICATE") then
      return name .. " holds no certificate in PEM"
    end
  end
  for _, name in ipairs({ "JWKSURL", "OIDCDiscoveryURL" }) do
    if config[name] ~= "" and not config[name]:find("^https?://[^%c ]+$") then
      return name .. " is not an HTTP or HTTPS URL"
    end
  end
end

---@param type string
---@param config table?
---@return string? problem
local function check_config(type, config)
  if not config then
    return "missing auth method Config"
  elseif type == "OIDC" and (config.OIDCDiscoveryURL == "" or config.OIDCClientID == "") then
    return "an OIDC method needs OIDCDiscoveryURL and OIDCClientID"
  elseif config.OIDCDiscoveryURL .. config.JWKSURL == "" and not (config.JWTValidationPubKeys or {})[1] then
    return "a JWT method needs OIDCDiscoveryURL, JWKSURL or JWTValidationPubKeys"
  end
  local problem = config.OIDCClientAssertion and require("acl.login.assertion").check(config)
  return problem and "OIDCClientAssertion: " .. problem or check_material(config)
end

---@param db server.Db
---@param method table
---@param old table?
---@return string? problem
function settings.method(db, method, old)
  inherit(method, old, { "Type", "TokenLocality", "TokenNameFormat", "MaxTokenTTL", "Config" })
  inherit(method, { TokenNameFormat = "${auth_method_type}-${auth_method_name}" }, { "TokenNameFormat" })
  local kept = secret_holders(old and old.Config)
  for field, holder in pairs(secret_holders(method.Config)) do
    holder[field] = holder[field] == REDACTED and kept[field] and kept[field][field] or holder[field]
  end
  local default = method.Default and tables.find(state.logins.methods:all(db), "Default", true)
  if default and default.Name ~= method.Name then
    return "default method already exists: " .. default.Name
  elseif method.Type ~= "JWT" and method.Type ~= "OIDC" then
    return ("invalid type '%s': it must be JWT or OIDC"):format(method.Type)
  elseif method.TokenLocality ~= "local" and method.TokenLocality ~= "global" then
    return ("invalid token locality '%s': it must be local or global"):format(method.TokenLocality)
  end
  return checks.name(method.Name)
    or checks.lifetime("MaxTokenTTL", method.MaxTokenTTL, db.settings)
    or check_config(method.Type, method.Config)
end

---@param db server.Db
---@param rule table
---@param old table?
---@return string? problem
function settings.rule(db, rule, old)
  inherit(rule, old, { "Description", "AuthMethod", "BindType" })
  local management = rule.BindType == "management"
  inherit(rule, old, { not management and "BindName" or nil })
  if rule.ID ~= "" and not old then
    return "cannot find binding rule " .. rule.ID
  elseif old and old.AuthMethod ~= rule.AuthMethod then
    return "cannot change the auth method of a binding rule"
  elseif not state.logins.methods:get(db, rule.AuthMethod) then
    return ("ACL auth method %s not found"):format(rule.AuthMethod)
  elseif not management and rule.BindType ~= "role" and rule.BindType ~= "policy" then
    return ("unsupported bind type %q: it must be role, policy or management"):format(rule.BindType)
  elseif management ~= (rule.BindName == "") then
    return management and "bind name should be empty" or "bind name is missing"
  end
  rule.ID = old and old.ID or require("core.sys").uuid()
  local problem = rule.Selector ~= ""
    and select(2, require("api.filter").compile(rule.Selector, "MappedClaims"))
  return problem and "selector is invalid: " .. problem
    or checks.text("description", rule.Description)
    or checks.text("bind name", rule.BindName)
end

return settings
