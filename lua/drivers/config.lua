--- Checks a free-form `config` block against the record that a driver declares for it.
local duration = require("util.duration")
local json = require("json")
local schema = require("schema")
local tables = require("util.tables")

local config = {}

---@class drivers.config.Walk
---@field expand (fun(text: string): any, string?)?
---@field problems string[]

---@type table<string, fun(value: any): any>
local SCALARS = {
  string = function(value)
    if math.type(value) then
      return tostring(math.tointeger(value) or value)
    end
    return type(value) ~= "table" and tostring(value) or nil
  end,
  int = function(value)
    return math.tointeger(tonumber(value))
  end,
  float = tonumber,
  duration = function(value)
    return value == "" and value or type(value) == "string" and duration.parse(value) or nil
  end,
  bool = function(value)
    return ({ [true] = true, [false] = false, ["true"] = true, ["false"] = false })[value]
  end,
}

local STRING = schema.parse("string")

local WANTED = {
  string = "a string",
  int = "a whole number",
  float = "a number",
  duration = 'a duration such as "5m"',
  bool = "true or false",
  list = "a list",
  map = "a map",
  record = "a block",
}

---@param value any
---@return boolean
local function is_list(value)
  return type(value) == "table" and (value[1] ~= nil or json.is_array(value))
end

--- A block arrives as a list of maps.
---@param value any
---@return table?
local function as_map(value)
  if not is_list(value) then
    return type(value) == "table" and value or nil
  end
  local merged = {}
  for _, part in ipairs(value) do
    if type(part) ~= "table" or is_list(part) then
      return nil
    end
    merged = tables.merge(merged, part)
  end
  return merged
end

local convert

---@param walk drivers.config.Walk
---@param record schema.Record
---@param given table
---@param prefix string
---@return table
local function convert_record(walk, record, given, prefix)
  for name in tables.sorted(given) do
    if not record.by_name[name] then
      local hint = require("hcl.diagnostic").suggest(name, record.by_name)
      table.insert(walk.problems, ('There is no setting named "%s".%s'):format(prefix .. name, hint))
    end
  end
  local result = {}
  for _, field in ipairs(record.fields) do
    local value = given[field.name]
    if value == nil or value == json.null then
      value = type(field.default) == "table" and field.default or nil
    end
    if value ~= nil then
      value = field.or_one and type(value) == "string" and { value } or value
      value = convert(walk, schema.parse(field.type), value, prefix .. field.name)
      if value == "" and (field.default or field.type == "duration") then
        value = field.default
      end
      result[field.name] = value
    elseif field.required then
      table.insert(walk.problems, ('"%s" is required.'):format(prefix .. field.name))
    else
      result[field.name] = field.default
    end
  end
  return result
end

---@param walk drivers.config.Walk
---@param wanted schema.Expression
---@param value any
---@param path string
---@return any
function convert(walk, wanted, value, path)
  if type(value) == "string" and walk.expand then
    local expanded, problem = walk.expand(value)
    if problem then
      table.insert(walk.problems, ("%s: %s"):format(path, problem))
      return nil
    end
    -- What an expression yields is never expanded again.
    value, walk = expanded, { problems = walk.problems }
  end
  local kind, result = wanted.kind, nil
  if SCALARS[kind] and value ~= json.null then
    result = SCALARS[kind](value)
  elseif kind == "list" and is_list(value) then
    result = {}
    for position, item in ipairs(value) do
      result[position] = convert(walk, wanted.element, item, ("%s[%d]"):format(path, position - 1))
    end
  elseif kind == "map" and as_map(value) then
    result = {}
    for key, item in
      tables.sorted(as_map(value) --[[@as table]])
    do
      local name = convert(walk, STRING, key, path) or key
      result[name] = convert(walk, wanted.element, item, path .. "." .. key)
    end
  elseif kind == "record" and as_map(value) then
    result = convert_record(walk, schema.get(wanted.name), as_map(value) --[[@as table]], path .. ".")
  end
  if result == nil then
    table.insert(walk.problems, ('"%s" must be %s.'):format(path, WANTED[kind]))
  end
  return result
end

--- Fields may be strings, ints, floats, durations, bools and records, and lists and maps of those. One that
--- is absent is nil, unless it has a `default` or is `required`. A list with `or_one` may be a lone string.
--- An empty string stands for the default. Every mistake is reported at once.
---@param record string
---@param given table
---@param expand (fun(text: string): any, string?)? applied to each string
---@return table?, string?
function config.decode(record, given, expand)
  local walk = { expand = expand, problems = {} }
  local result = convert_record(walk, schema.get(record), given, "")
  if #walk.problems > 0 then
    return nil, table.concat(walk.problems, " ")
  end
  return result
end

return config
