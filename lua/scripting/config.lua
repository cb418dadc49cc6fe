--- A script's typed settings. Each can also be given as text, as the command line gives it.
local duration = require("util.duration")
local json = require("json")
local strings = require("util.strings")
local tables = require("util.tables")

local config = {}

local REDACTED = "<redacted>"
config.REDACTED = REDACTED

---@param value any
---@param key_type string
---@return table?
local function strings_by(value, key_type)
  local count = 0
  for key, item in pairs(type(value) == "table" and value or { false }) do
    if type(key) ~= key_type or type(item) ~= "string" then
      return nil
    end
    count = count + 1
  end
  return (key_type == "string" or count == #value) and tables.merge(value) or nil
end

---@param text string
---@return string[]
local function items_of(text)
  local items = {}
  for item in text:gmatch("[^,]+") do
    items[#items + 1] = item:find("%S") and strings.trim(item)
  end
  return items
end

---@param value any
---@return number?
local function number(value)
  value = (type(value) == "string" or type(value) == "number") and tonumber(value)
  return value and math.abs(value) < math.huge and value or nil
end

--- Each gives the value as the script sees it, or nil.
---@type table<string, fun(value: any): any>
local READERS = {
  string = function(value)
    return type(value) == "string" and value or nil
  end,
  number = number,
  integer = function(value)
    return number(value) and math.tointeger(number(value))
  end,
  boolean = function(value)
    return ({ [true] = true, [false] = false, ["true"] = true, ["false"] = false })[value]
  end,
  duration = function(value)
    return type(value) == "string" and duration.parse(value) or math.type(value) == "integer" and value or nil
  end,
  list = function(value)
    local list = type(value) == "string" and items_of(value) or strings_by(value, "number")
    return list and json.array(list)
  end,
  map = function(value)
    if type(value) ~= "string" then
      return strings_by(value, "string")
    end
    local map = {}
    for _, item in ipairs(items_of(value)) do
      local key, text = item:match("^([^=]+)=(.*)$")
      if not key then
        return nil
      end
      map[key] = text
    end
    return map
  end,
}

local PARTS = { type = "string", doc = "string", secret = "boolean" }

---@param name any
---@param setting any
---@return string? problem
local function check_setting(name, setting)
  if type(name) ~= "string" or not name:find("^[%a_][%w_]*$") or type(setting) ~= "table" then
    return 'must have a name like a variable\'s, and be a table such as { type = "string" }'
  end
  for part, value in pairs(setting) do
    if part ~= "default" and type(value) ~= PARTS[part] then
      return PARTS[part] and ("must have a %s as its %s"):format(PARTS[part], part)
        or ("has %q, which is not type, default, doc or secret"):format(part)
    end
  end
  if not READERS[setting.type] then
    return "must have one of these as its type: " .. table.concat(tables.keys(READERS), ", ")
  elseif setting.default ~= nil and READERS[setting.type](setting.default) == nil then
    return ("has a default that is not of type %s"):format(setting.type)
  end
end

---@param declared table
---@return string? problem
function config.check(declared)
  for name, setting in pairs(declared) do
    local problem = check_setting(name, setting)
    if problem then
      return ("the setting %q %s"):format(name, problem)
    end
  end
end

--- Every setting's value.
---@param declared table<string, table> that has passed `check`
---@param given table<string, any>
---@return table? shown with secrets redacted, and durations as text
---@return any exact_or_problem those, as the script sees them
function config.settle(declared, given)
  for name in tables.sorted(given) do
    if not declared[name] then
      local names = table.concat(tables.keys(declared), ", ")
      return nil, ("the script has no setting %q; it has %s"):format(name, names ~= "" and names or "none")
    end
  end
  local shown, exact = {}, {}
  for name, setting in tables.sorted(declared) do
    local value = given[name]
    if value == nil and setting.default == nil then
      local doc = setting.doc and (" (%s)"):format(setting.doc) or ""
      return nil, ("the setting %q has no default: add -set %s=...%s"):format(name, name, doc)
    end
    value = READERS[setting.type](value == nil and setting.default or value ~= nil and value)
    if value == nil or setting.secret and value == REDACTED then
      return nil, ("the setting %q must be given a value of type %s"):format(name, setting.type)
    elseif setting.secret then
      shown[name], exact[name] = REDACTED, value
    elseif setting.type == "duration" then
      shown[name], exact[name] = duration.format(value), value
    else
      shown[name] = value
    end
  end
  return shown, exact
end

return config
