--- How a template sees Lua's values. A struct is a table whose metatable has a `__name`; there, `__tostring` and
--- `__json` may give what stands for it in print and in JSON.
local json = require("json")
local tables = require("util.tables")

local values = {}

local MOST_BYTES, MOST_DEPTH, BYTES_PER_ITEM = 16 << 20, 100, 16
local SIMPLE_KINDS = { string = "string", boolean = "bool", ["function"] = "func" }

---@param value any
---@return "nil"|"bool"|"int"|"float64"|"string"|"list"|"map"|"struct"|"func"
function values.kind(value)
  local kind = type(value)
  if kind == "number" then
    return math.type(value) == "integer" and "int" or "float64"
  elseif kind == "table" then
    return json.is_array(value) and "list" or (getmetatable(value) or {}).__name and "struct" or "map"
  end
  return SIMPLE_KINDS[kind] or "nil"
end

--- Whether a value is neither a zero nor empty.
---@param value any
---@return boolean
function values.truth(value)
  if type(value) == "table" then
    return next(value) ~= nil or values.kind(value) == "struct"
  end
  return value ~= nil and value ~= false and value ~= 0 and value ~= "" and value ~= json.null
end

--- Raises if a value would be too large.
---@param bytes number
function values.check_size(bytes)
  if bytes > MOST_BYTES then
    error(("the result is over %d MiB"):format(MOST_BYTES >> 20), 0)
  end
end

--- About how many bytes a value takes, without what its items hold.
---@param value any
---@return integer
function values.size(value)
  return type(value) == "string" and #value or type(value) == "table" and #value * BYTES_PER_ITEM or 0
end

---@param value any
---@param bytes integer so far
---@param depth integer
---@return integer bytes
local function measure(value, bytes, depth)
  if type(value) ~= "table" then
    return bytes + values.size(value)
  elseif depth > MOST_DEPTH then
    error(("a value holds itself, or is nested more than %d deep"):format(MOST_DEPTH), 0)
  end
  for key, item in pairs(value) do
    bytes = measure(item, bytes + BYTES_PER_ITEM + values.size(key), depth + 1)
    values.check_size(bytes)
  end
  return bytes
end

--- For whatever walks a value whole. Collections share their items, so a small one can stand for a huge or an
--- endless one; this raises if it does.
---@generic T
---@param value T
---@return T
function values.bounded(value)
  measure(value, 0, 1)
  return value
end

--- As `gsub` with a plain replacement, but it raises before it makes too large a result.
---@param subject string
---@param pattern string
---@param replacement string
---@return string
function values.replace(subject, pattern, replacement)
  if #subject * #replacement > MOST_BYTES then
    values.check_size(select(2, subject:gsub(pattern, "")) * #replacement)
  end
  return (subject:gsub(pattern, replacement))
end

--- The shortest text that reads back as the same number.
---@param number number
---@param exponent_from integer the power of ten from which it is written with an exponent
---@return string
function values.float(number, exponent_from)
  if number ~= number or math.abs(number) == math.huge then
    return number ~= number and "NaN" or number > 0 and "+Inf" or "-Inf"
  end
  local digits = -1
  local text
  repeat
    digits = digits + 1
    text = ("%." .. digits .. "e"):format(number)
  until tonumber(text) == number
  local exponent = tonumber(text:match("e(.*)"))
  local plain = exponent >= -4 and exponent < exponent_from
  return plain and ("%." .. math.max(digits - exponent, 0) .. "f"):format(number) or text
end

---@param value any
---@param show_item fun(item: any): string for what a collection holds
---@return string
function values.show_with(value, show_item)
  local kind, parts = values.kind(value), {}
  if kind == "struct" and getmetatable(value).__tostring then
    return show_item(tostring(value))
  elseif kind == "list" then
    return "[" .. table.concat(tables.map(value, show_item), " ") .. "]"
  elseif kind == "map" or kind == "struct" then
    for key, item in tables.sorted(value) do
      parts[#parts + 1] = key .. ":" .. show_item(item)
    end
    return (kind == "map" and "map[%s]" or "{%s}"):format(table.concat(parts, " "))
  end
  return kind == "nil" and "<nil>" or kind == "float64" and values.float(value, 21) or tostring(value)
end

---@param value any
---@return string
local function show(value)
  return values.show_with(value, show)
end

--- As Go's `%v`.
---@param value any
---@return string
function values.show(value)
  return show(values.bounded(value))
end

--- Raises unless an argument is of a kind.
---@generic T
---@param kind string
---@param value T
---@return T
function values.expect(kind, value)
  if values.kind(value) ~= kind then
    error(("wrong type for value; expected %s; got %s"):format(kind, values.kind(value)), 0)
  end
  return value
end

---@param value any
---@return string
function values.text(value)
  return values.expect("string", value)
end

---@param value any
---@return integer
function values.int(value)
  return values.expect("int", value)
end

--- Raises the problem, as a template function does, if there is no result.
---@generic T
---@param result T?
---@param problem any
---@return T
function values.must(result, problem)
  if result == nil then
    error(tostring(problem), 0)
  end
  return result
end

--- As Go encodes JSON: a whole float has no fraction.
---@param value any
---@return any
function values.for_json(value)
  if type(value) ~= "table" then
    return math.type(value) == "float" and math.tointeger(value) or value
  elseif (getmetatable(value) or {}).__json then
    return getmetatable(value).__json(value)
  end
  local copy = json.is_array(value) and json.array() or {}
  for key, item in pairs(value) do
    copy[key] = values.for_json(item)
  end
  return copy
end

--- As Go decodes JSON: every number is a float.
---@param value any
---@return any
function values.from_json(value)
  for key, item in pairs(type(value) == "table" and value or {}) do
    value[key] = values.from_json(item)
  end
  return math.type(value) and value + 0.0 or value
end

return values
