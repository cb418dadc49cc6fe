--- What the commands that create a record share with those that update it: flags, and what they set.
local files = require("util.files")
local tables = require("util.tables")

local editing = {}

-- stylua: ignore start
editing.TOKEN = {
  { "name", "string", "What people call it.", value = "text" },
  { "type", "string", "client or management.", value = "type" },
  { "policy", "list", "A policy that it has. It may be repeated.", value = "name" },
  { "role-id", "list", "A role that it has. It may be repeated.", value = "id" },
  { "role-name", "list", "The same, by name.", value = "name" },
}

editing.ROLE = {
  { "name", "string", "Its name, which no other role has.", value = "name" },
  { "description", "string", "What it is for.", value = "text" },
  { "policy", "list", "A policy that it has. It may be repeated.", value = "name" },
}

editing.METHOD = {
  { "type", "string", "JWT or OIDC.", value = "type" },
  { "max-token-ttl", "duration", "How long its tokens last." },
  { "token-locality", "string", "local, or global for tokens that every region accepts.", value = "locality" },
  { "token-name-format", "string", "Its tokens' name, with ${auth_method_type}, ${auth_method_name} and ${value.NAME}.", value = "template" },
  { "default", "bool", "Have `login` use it when no method is named." },
  { "config", "string", "Its settings in JSON, or @FILE, or - for standard input.", value = "json" },
}

editing.RULE = {
  { "description", "string", "What it is for.", value = "text" },
  { "auth-method", "string", "The method whose logins it applies to.", value = "name" },
  { "selector", "string", "A filter expression over value.NAME and list.NAME; all logins if empty.", value = "expression" },
  { "bind-type", "string", "role, policy or management.", value = "type" },
  { "bind-name", "string", "The role or policy, which may hold ${value.NAME}.", value = "name" },
}
-- stylua: ignore end

---@param shared cmd.Flag[]
---@param ... cmd.Flag|string
---@return (cmd.Flag|string)[]
function editing.flags(shared, ...)
  return tables.extend(tables.extend({}, shared), { ... })
end

---@param field string
---@param values string[]
---@return table[]
local function links(field, values)
  return tables.map(values, function(value)
    return { [field] = value }
  end)
end

---@param options table
---@return table fields of a token; those that no flag gives are absent
function editing.token(options)
  local roles = tables.extend(links("ID", options.role_id), links("Name", options.role_name))
  return {
    Name = options.name,
    Type = options.type,
    Policies = options.policy[1] and options.policy,
    Roles = roles[1] and roles,
  }
end

---@param options table
---@return table
function editing.role(options)
  return { Name = options.name, Description = options.description, Policies = links("Name", options.policy) }
end

---@param cli cmd.Session
---@param given string
---@return table
local function read_config(cli, given)
  require("schema.login")
  local path = given == "-" and given or given:match("^@(.*)")
  local text = files.without_mark(path and require("cmd.lib.input").read(cli, path) or given)
  local config =
    cli:must("Unable to parse the config", require("schema").type("ACLAuthMethodConfig"):from_json(text))
  return type(config) == "table" and config
    or cli:fail("Unable to parse the config: it is not an object")
    or {}
end

---@param cli cmd.Session
---@param options table
---@return table
function editing.method(cli, options)
  return {
    Type = options.type and options.type:upper(),
    MaxTokenTTL = options.max_token_ttl,
    TokenLocality = options.token_locality,
    TokenNameFormat = options.token_name_format,
    Default = options.default,
    Config = options.config and read_config(cli, options.config),
  }
end

---@param options table
---@return table
function editing.rule(options)
  return {
    Description = options.description,
    AuthMethod = options.auth_method,
    Selector = options.selector,
    BindType = options.bind_type,
    BindName = options.bind_name,
  }
end

return editing
