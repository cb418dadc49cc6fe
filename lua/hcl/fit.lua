--- Fits an HCL value to a schema's type. A misfit is raised with no place, which the caller supplies.
local convert = require("hcl.convert")
local diagnostic = require("hcl.diagnostic")
local duration = require("util.duration")
local layout = require("hcl.layout")
local number = require("hcl.number")
local value = require("hcl.value")

---@param format string
---@param ... any
local function unsuitable(format, ...)
  diagnostic.raise(nil, nil, "Unsuitable value type: " .. format .. ".", ...)
end

---@param item hcl.Value
---@param wanted string
---@return any
local function primitive(item, wanted)
  local converted, why = convert(item, wanted)
  if converted == nil then
    unsuitable("%s", why)
  end
  return converted
end

---@param item hcl.Value
---@param least integer
---@param most integer
---@return integer
local function integer(item, least, most)
  local whole = number.to_integer(primitive(item, "number"))
  if not whole or whole < least or whole > most then
    local unbounded = least == math.mininteger and most == math.maxinteger
    unsuitable(
      "a whole number %s is required",
      unbounded and "of at most 64 bits" or ("from %d to %d"):format(least, most)
    )
  end
  return whole --[[@as integer]]
end

local fit

---@type table<string, fun(item: hcl.Value, parsed: table, field: table): any>
local rules = {}

function rules.string(item)
  return primitive(item, "string")
end
rules.bytes = rules.string

function rules.bool(item)
  return primitive(item, "bool")
end

function rules.int(item, _, field)
  return integer(item, field.min or math.mininteger, field.max or math.maxinteger)
end

function rules.uint(item, _, field)
  return integer(item, field.min or 0, field.max or math.maxinteger)
end

function rules.float(item)
  return value.to_lua(primitive(item, "number")) + 0.0
end

function rules.duration(item)
  if type(item) ~= "string" then
    return integer(item, math.mininteger, math.maxinteger)
  end
  local parsed, why = duration.parse(item:sub(1, 200))
  return parsed or unsuitable('%s; write it like "30s" or "1h30m"', why)
end

function rules.list(item, parsed, field)
  if not value.is_sequence[value.kind(item)] then
    unsuitable("a list is required, not %s", value.describe(item))
  end
  local result = {}
  for i = 1, #item do
    result[i] = fit(item[i], parsed.element, field)
  end
  return result
end

function rules.map(item, parsed, field)
  if not value.is_mapping[value.kind(item)] then
    unsuitable("a map is required, not %s", value.describe(item))
  end
  local result = {}
  for name, member in pairs(item.fields) do
    result[name] = fit(member, parsed.element, field)
  end
  return result
end

function rules.record(item, parsed)
  if not value.is_mapping[value.kind(item)] then
    unsuitable("an object is required, not %s", value.describe(item))
  end
  local entries, result = layout.of(parsed.name).entries, {}
  for name, member in value.each(item) do
    local entry = entries[name]
    if not entry then
      local message = "Unsupported argument: %s is not expected here.%s"
      diagnostic.raise(nil, nil, message, diagnostic.quote(name), diagnostic.suggest(name, entries))
    elseif value.kind(member) ~= "null" then
      result[entry.field.name] = fit(member, entry.type, entry.field)
    end
  end
  return result
end

---@param item hcl.Value
---@param parsed table  from `schema.parse`
---@param field table   for its `min` and `max`
---@return any
function fit(item, parsed, field)
  parsed = layout.plain(parsed)
  if parsed.kind == "any" then
    return value.to_lua(item)
  elseif value.kind(item) == "null" then
    unsuitable("null is not allowed here")
  end
  return rules[parsed.kind](item, parsed, field)
end

return fit
