--- Tokens, roles, auth methods and binding rules.
local duration = require("util.duration")
local format = require("cmd.lib.format")
local tables = require("util.tables")

local view = {}

--- As Go prints a time in UTC.
---@param moment integer
---@return string
local function exact(moment)
  local text = moment ~= 0 and require("schema").type("time"):to_json(moment)
  return text and text:sub(2, -3):gsub("T", " ") .. " +0000 UTC" or ""
end

---@param record table
---@param rows table[]
---@return table[] rows
local function with_indexes(record, rows)
  return tables.extend(
    rows,
    { { "Create Index", record.CreateIndex }, { "Modify Index", record.ModifyIndex } }
  )
end

---@param cli cmd.Session
---@param token table
function view.token(cli, token)
  if cli:formatted("ACLToken", token) then
    return
  end
  local management = token.Type == "management"
  local rows = with_indexes(token, {
    { "Accessor ID", token.AccessorID },
    { "Secret ID", token.SecretID },
    { "Name", token.Name },
    { "Type", token.Type },
    { "Global", token.Global },
    { "Create Time", exact(token.CreateTime) },
    { "Expiry Time", exact(token.ExpirationTime) },
  })
  rows[#rows + 1] =
    { "Policies", management and "n/a" or ("[%s]"):format(table.concat(token.Policies or {}, " ")) }
  rows[#rows + 1] = management and { "Roles", "n/a" } or nil
  cli:say(format.pairs(rows))
  if not management then
    local roles = token.Roles or {}
    cli:section("Roles", roles[1] and format.table(roles, { { "ID", "ID" }, { "Name", "Name" } }) or "<none>")
  end
end

---@param role table
---@return string
function view.policies_of(role)
  local names = tables.map(role.Policies, function(link)
    return link.Name
  end)
  table.sort(names)
  return table.concat(names, ",")
end

---@param cli cmd.Session
---@param role table
function view.role(cli, role)
  if not cli:formatted("ACLRole", role) then
    cli:say(format.pairs(with_indexes(role, {
      { "ID", role.ID },
      { "Name", role.Name },
      { "Description", role.Description },
      { "Policies", view.policies_of(role) },
    })))
  end
end

---@param cli cmd.Session
---@param rule table
function view.rule(cli, rule)
  if not cli:formatted("ACLBindingRule", rule) then
    cli:say(format.pairs(with_indexes(rule, {
      { "ID", rule.ID },
      { "Description", rule.Description },
      { "Auth Method", rule.AuthMethod },
      { "Selector", require("json").encode(rule.Selector) },
      { "Bind Type", rule.BindType },
      { "Bind Name", rule.BindName },
      { "Create Time", exact(rule.CreateTime) },
      { "Modify Time", exact(rule.ModifyTime) },
    })))
  end
end

---@param list string[]?
---@return string
local function joined(list)
  return table.concat(list or {}, ",")
end

---@param map table<string, string>?
---@return string
local function mappings(map)
  return table.concat(
    tables.map(tables.keys(map), function(name)
      return ("{%s: %s}"):format(name, assert(map)[name])
    end),
    "; "
  )
end

---@param config table
---@return string
local function method_config(config)
  local rows = {
    { "JWT Validation Public Keys", joined(config.JWTValidationPubKeys) },
    { "JWKS URL", config.JWKSURL },
    { "OIDC Discovery URL", config.OIDCDiscoveryURL },
    { "OIDC Client ID", config.OIDCClientID },
    { "OIDC Client Secret", config.OIDCClientSecret },
  }
  local assertion = config.OIDCClientAssertion
  tables.extend(rows, assertion and {
    { "OIDC Client Assertion KeySource", assertion.KeySource },
    { "OIDC Client Assertion Algorithm", assertion.KeyAlgorithm },
    { "OIDC Client Assertion Audience", joined(assertion.Audience) },
  })
  return format.pairs(tables.extend(rows, {
    { "OIDC Enable PKCE", config.OIDCEnablePKCE },
    { "OIDC Disable UserInfo", config.OIDCDisableUserInfo },
    { "OIDC Scopes", joined(config.OIDCScopes) },
    { "Bound audiences", joined(config.BoundAudiences) },
    { "Bound issuer", joined(config.BoundIssuer) },
    { "Allowed redirects URIs", joined(config.AllowedRedirectURIs) },
    { "Discovery CA pem", joined(config.DiscoveryCaPem) },
    { "JWKS CA cert", config.JWKSCACert },
    { "Signing algorithms", joined(config.SigningAlgs) },
    { "Expiration Leeway", duration.format(config.ExpirationLeeway) },
    { "NotBefore Leeway", duration.format(config.NotBeforeLeeway) },
    { "ClockSkew Leeway", duration.format(config.ClockSkewLeeway) },
    { "Claim mappings", mappings(config.ClaimMappings) },
    { "List claim mappings", mappings(config.ListClaimMappings) },
  }))
end

---@param cli cmd.Session
---@param method table
function view.method(cli, method)
  if not cli:formatted("ACLAuthMethod", method) then
    cli:say(format.pairs(with_indexes(method, {
      { "Name", method.Name },
      { "Type", method.Type },
      { "Locality", method.TokenLocality },
      { "Max Token TTL", duration.format(method.MaxTokenTTL) },
      { "Token Name Format", method.TokenNameFormat },
      { "Default", method.Default },
    })))
    cli:section("Auth Method Config", method.Config and "\n" .. method_config(method.Config))
  end
end

--- Prints a list as `-json` or `-t` asks, or as a table.
---@param cli cmd.Session
---@param record string
---@param items table[]
---@param none string
---@param columns table[]
function view.list(cli, record, items, none, columns)
  if not cli:formatted("[]" .. record, items) then
    cli:say(items[1] and format.table(items, columns) or none)
  end
end

return view
