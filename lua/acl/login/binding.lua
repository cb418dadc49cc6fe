--- Turns verified claims into a token, by an auth method's mappings and binding rules.
local json = require("json")
local state = require("server.state")
local strings = require("util.strings")
local tables = require("util.tables")
local logger = require("log").named("server.login")

local binding = {}

---@param claims table
---@param name string a claim, or a JSON pointer
---@return any
local function claim_at(claims, name)
  local value = claims[name]
  if name:find("^/") then
    value = claims
    for step in name:gmatch("/([^/]*)") do
      local key = json.is_array(value) and (tonumber(step) or -1) + 1
        or step:gsub("~[01]", { ["~0"] = "~", ["~1"] = "/" })
      if type(value) ~= "table" then
        return nil
      end
      value = value[key]
    end
  end
  if value ~= json.null then
    return value
  end
end

---@param value any
---@return string?
local function text_of(value)
  if type(value) ~= "table" and value ~= json.null then
    return tostring(type(value) == "number" and math.tointeger(value) or value)
  end
end

--- A claim that is absent is mapped to an empty value.
---@param config table an ACLAuthMethodConfig
---@param claims table
---@return table? MappedClaims, string? problem
function binding.map(config, claims)
  local mapped = { value = {}, list = {} }
  for name, target in tables.sorted(config.ClaimMappings) do
    local value = claim_at(claims, name)
    mapped.value[target] = value == nil and (mapped.value[target] or "") or text_of(value)
    if not mapped.value[target] then
      return nil, ("the claim %q is not a single value"):format(name)
    end
  end
  for name, target in tables.sorted(config.ListClaimMappings) do
    local value, list = claim_at(claims, name), mapped.list[target] or {}
    for _, item in ipairs(json.is_array(value) and value or { value }) do
      if not text_of(item) then
        return nil, ("the claim %q is not a list of single values"):format(name)
      end
      list[#list + 1] = text_of(item)
    end
    mapped.list[target] = list
  end
  return mapped
end

--- A selector that names something that is not mapped matches nobody, so a slip in `!=` grants nothing.
---@param selector string
---@param mapped table
---@return boolean
function binding.selects(selector, mapped)
  if selector == "" then
    return true
  end
  local matches, strayed = require("api.filter").compile(selector, "MappedClaims"), false
  local watchful = {
    __index = function()
      strayed = true
    end,
  }
  local subject = {
    value = setmetatable(tables.merge(mapped.value), watchful),
    list = setmetatable(tables.merge(mapped.list), watchful),
  }
  return matches ~= nil and matches(subject) and not strayed
end

---@param template string
---@param values table<string, string>
---@param strict boolean an empty value counts as absent
---@return string? text nil if it names a value that is absent
local function fill(template, values, strict)
  local complete = true
  local text = template:gsub("%${([^}]*)}", function(inside)
    local name = strings.trim(inside)
    complete = complete and values[name] ~= nil and not (strict and values[name] == "")
    return values[name]
  end)
  return complete and text or nil
end

---@param db server.Db
---@param method table an ACLAuthMethod
---@param mapped table
---@return table? token, string? problem
function binding.token(db, method, mapped)
  local values = { auth_method_name = method.Name, auth_method_type = method.Type }
  for name, value in pairs(mapped.value) do
    values["value." .. name] = value
  end
  local management, policies, roles = false, {}, {}
  for _, rule in ipairs(state.logins.rules_of(db, method.Name)) do
    local name = binding.selects(rule.Selector, mapped) and fill(rule.BindName, values, true)
    local role = name and rule.BindType == "role" and db:get(state.keys.role_names(name))
    management = management or type(name) == "string" and rule.BindType == "management"
    if role then
      roles[role] = true
    elseif name and rule.BindType == "policy" and state.policies.rows:get(db, name) then
      policies[name] = true
    end
    if method.Config.VerboseLogging then
      logger:debug(
        "tried a binding rule",
        "rule",
        rule.ID,
        "matched",
        name and true or false,
        "name",
        name or ""
      )
    end
  end
  local name = fill(method.TokenNameFormat, values, false)
  if not (management or next(policies) or next(roles)) then
    return nil, "no role or policy bindings matched"
  elseif not name then
    return nil, "the method's TokenNameFormat names a value that is not mapped"
  end
  return {
    Name = name:sub(1, 256),
    Type = management and "management" or "client",
    Policies = not management and next(policies) and tables.keys(policies) or nil,
    Roles = not management and next(roles) and tables.map(tables.keys(roles), function(id)
      return { ID = id }
    end) or nil,
    Global = method.TokenLocality == "global",
    ExpirationTTL = method.MaxTokenTTL,
  }
end

return binding
