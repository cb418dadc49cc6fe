--- Typed settings, as a user's command declares its flags and a plugin its configuration:
--- `{ NAME = { type = "integer", default = 3, required = false, choices = nil, doc = "..." } }`.
local duration = require("util.duration")
local tables = require("util.tables")

local settings = {}

---@class sdk.Setting
---@field type "string"|"integer"|"number"|"boolean"|"duration"|"list"|"map"
---@field default any
---@field required boolean?
---@field choices string[]?
---@field doc string?

--- By type: its form in the schema language, and the Lua type of its default.
local TYPES = {
  string = { "string", "string" },
  integer = { "int", "number" },
  number = { "float", "number" },
  boolean = { "bool", "boolean" },
  duration = { "duration", "string" },
  list = { "[]string", "table" },
  map = { "map[string]", "table" },
}
local SETTING =
  { type = "string", default = "any", required = "boolean?", choices = "table?", doc = "string?" }

--- Checks the keys of a table that a user's file gave.
---@param given any
---@param form table<string, string> Lua types, with "?" if the key may be absent
---@param what string
---@return string? problem
function settings.check_form(given, form, what)
  if type(given) ~= "table" then
    return what .. " must be a table"
  end
  for key in pairs(given) do
    if not form[key] then
      local hint = require("hcl.diagnostic").suggest(tostring(key), form)
      return ("%s cannot have %q.%s"):format(what, tostring(key), hint)
    end
  end
  for key, wanted in tables.sorted(form) do
    local name, optional = wanted:match("^(%a+)(%??)$")
    if name ~= "any" and type(given[key]) ~= name and (given[key] ~= nil or optional == "") then
      return ("%s needs %q to be a %s"):format(what, key, name)
    end
  end
end

---@param given table a command or a plugin
---@return string? problem
function settings.check_api(given)
  local own = require("sdk.library").drover.api
  return given.api ~= own and ("it needs `api = %d`, and has %s"):format(own, tostring(given.api)) or nil
end

--- The default as a program gets it.
---@param setting sdk.Setting
---@return any
function settings.default(setting)
  return setting.type == "duration" and setting.default and duration.parse(setting.default) or setting.default
end

---@param setting any
---@param what string
---@return string? problem
local function check_setting(setting, what)
  local problem = settings.check_form(setting, SETTING, what)
  local known = not problem and TYPES[setting.type]
  if not known then
    return problem or ("%s: the type must be one of %s"):format(what, table.concat(tables.keys(TYPES), ", "))
  end
  local default = setting.default
  if
    default ~= nil
    and (
      type(default) ~= known[2]
      or setting.type == "duration" and not duration.parse(default)
      or setting.type == "integer" and math.type(default) ~= "integer"
    )
  then
    return ("%s: the default is no %s"):format(what, setting.type)
  elseif setting.choices and setting.type ~= "string" then
    return what .. ": only a string can have choices"
  end
end

---@param declared table?
---@param what string
---@return string? problem
function settings.check(declared, what)
  for name, setting in pairs(declared or {}) do
    local problem = (type(name) ~= "string" or not name:find("^%a[%w_]*$"))
        and ("%s: %q is not a name of letters, digits and underscores"):format(what, tostring(name))
      or check_setting(setting, ("%s.%s"):format(what, name))
    if problem then
      return problem
    end
  end
end

--- Checks what no type says: that values are given, and among their choices.
---@param declared table<string, sdk.Setting>?
---@param values table
---@param spell fun(name: string): string
---@return string? problem
function settings.check_values(declared, values, spell)
  for name, setting in tables.sorted(declared) do
    local value = values[name]
    if setting.required and (value == nil or type(value) == "table" and not next(value)) then
      return spell(name) .. " is required"
    elseif value and setting.choices and not tables.set(setting.choices)[value] then
      return ("%s must be one of %s"):format(spell(name), table.concat(setting.choices, ", "))
    end
  end
end

--- The fields of a schema record for them.
---@param declared table<string, sdk.Setting>?
---@return table[]
function settings.fields(declared)
  local fields = {}
  for name, setting in tables.sorted(declared) do
    local default = settings.default(setting)
    if default == nil and TYPES[setting.type][2] == "table" and not setting.required then
      default = {}
    end
    default = setting.type == "list" and default and require("json").array(tables.merge(default)) or default
    fields[#fields + 1] = { name, TYPES[setting.type][1], default = default, required = setting.required }
  end
  return fields
end

return settings
