--- Values as text for people: Lua's own syntax, or columns for a list of records.
local json = require("json")
local tables = require("util.tables")

local inspect = {}

local WIDTH, MOST_COLUMNS, WIDEST_CELL = 80, 8, 40
local KEYWORDS = tables.set({
  "and",
  "break",
  "do",
  "else",
  "elseif",
  "end",
  "false",
  "for",
  "function",
  "goto",
  "if",
  "in",
  "local",
  "nil",
  "not",
  "or",
  "repeat",
  "return",
  "then",
  "true",
  "until",
  "while",
})
inspect.KEYWORDS = KEYWORDS

--- The columns that come first, if the records have them.
local LEADING = {
  "ID",
  "Path",
  "Name",
  "Namespace",
  "JobID",
  "TaskGroup",
  "Type",
  "NodeName",
  "Datacenter",
  "NodePool",
  "DesiredStatus",
  "ClientStatus",
  "Status",
}

---@param key any
---@return boolean
function inspect.is_name(key)
  return type(key) == "string" and key:find("^[%a_][%w_]*$") ~= nil and not KEYWORDS[key]
end

---@param value any
---@return boolean
local function is_plain_table(value)
  return type(value) == "table" and not (getmetatable(value) or {}).__tostring
end

---@param a any
---@param b any
---@return boolean
local function in_order(a, b)
  if type(a) == type(b) and (type(a) == "number" or type(a) == "string") then
    return a < b
  end
  return type(a) < type(b)
end

---@param value any
---@param depth integer tables below this are not opened
---@param margin string
---@param open table<table, true> those around this one
---@return string
local function show(value, depth, margin, open)
  if type(value) == "string" then
    local text = ("%q"):format(value):gsub("\\\n", "\\n")
    return utf8.len(text) and text
      or (text:gsub("[\128-\255]", function(byte)
        return ("\\x%02x"):format(byte:byte())
      end))
  elseif not is_plain_table(value) then
    return value == json.null and "drover.json.null" or tostring(value)
  elseif next(value) == nil or open[value] or depth == 0 then
    return next(value) == nil and "{}" or open[value] and "<cycle>" or "{...}"
  end
  local keys, parts, inner = {}, {}, margin .. "  "
  for key in next, value do
    keys[#keys + 1] = key
  end
  table.sort(keys, in_order)
  open[value] = true
  for position, key in ipairs(keys) do
    local label = key == position and ""
      or inspect.is_name(key) and key .. " = "
      or ("[%s] = "):format(show(key, 0, inner, open))
    parts[position] = label .. show(rawget(value, key), depth - 1, inner, open)
  end
  open[value] = nil
  local line = "{ " .. table.concat(parts, ", ") .. " }"
  if #margin + #line <= WIDTH and not line:find("\n") then
    return line
  end
  return ("{\n%s%s,\n%s}"):format(inner, table.concat(parts, ",\n" .. inner), margin)
end

---@param value any
---@param depth integer?
---@return string
function inspect.value(value, depth)
  return show(value, depth or 100, "", {})
end

--- The fields to show of a list of records; nothing if it is no such list.
---@param list any
---@return string[]?
function inspect.fields_of(list)
  local count, scalars = 0, {}
  for key, item in next, is_plain_table(list) and list or {} do
    if math.type(key) ~= "integer" or not is_plain_table(item) or rawget(item, 1) ~= nil then
      return nil
    end
    count = count + 1
    for name, value in next, item do
      if type(name) == "string" and type(value) ~= "table" and not name:find("Secret") then
        scalars[name] = scalars[name] or value ~= "" and #tostring(value) <= WIDEST_CELL * 2
      end
    end
  end
  local fields = tables.filter(LEADING, function(name)
    return scalars[name]
  end)
  for name, has_value in tables.sorted(#fields < 4 and scalars or {}) do
    if has_value and #fields < MOST_COLUMNS and not tables.set(fields)[name] then
      fields[#fields + 1] = name
    end
  end
  return fields[1] and count == #list and fields or nil
end

---@param list table[]
---@param fields string[]
---@return string
function inspect.columns(list, fields)
  local rows = { fields }
  for _, item in ipairs(list) do
    rows[#rows + 1] = tables.map(fields, function(field)
      local value = item[field]
      return value == nil and ""
        or type(value) == "string" and value
        or (inspect.value(value, 1):gsub("%s+", " "))
    end)
  end
  local format = require("cmd.lib.format")
  return format.printable(format.columns(rows))
end

return inspect
