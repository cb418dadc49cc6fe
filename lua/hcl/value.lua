--- HCL's values, which never change once made.
---
--- Strings and bools are Lua's own, and numbers are described in hcl.number. The rest are tables with a `kind`:
---   null               `type` is what it stands in for
---   tuple, list, set   elements from 1; a list or set also has the `element` type
---   object, map        `fields`; a map also has the `element` type
--- A collection knows its `size` and `depth`, so that one built from shared parts cannot outgrow the limits unseen.
local diagnostic = require("hcl.diagnostic")
local limits = require("hcl.limits")
local number = require("hcl.number")
local tables = require("util.tables")

local value = {}

---@alias hcl.Value any

local BYTES = limits.bytes_per_element
local LONG_NUMBER = 100 -- what it costs to write one out, in elements

value.null = { kind = "null", type = "any" }

value.is_sequence = { tuple = true, list = true, set = true }
value.is_mapping = { object = true, map = true }

local primitives = { string = "string", number = "number", boolean = "bool" }

---@param item hcl.Value
---@return string kind  string, number, bool, null, tuple, list, set, object or map
local function kind_of(item)
  return primitives[type(item)] or item.kind
end
value.kind = kind_of

---@param item hcl.Value
---@return integer elements  nested ones included, and long strings counted as several
local function size_of(item)
  local lua_type = type(item)
  if lua_type == "table" then
    return item.size or item.kind == "number" and LONG_NUMBER + item.exponent * item.exponent // 20000 or 1
  end
  return lua_type == "string" and #item // BYTES + 1 or math.type(item) == "float" and LONG_NUMBER or 1
end
value.size = size_of

---@param elements number
local function check_size(elements)
  if elements > limits.elements then
    local message = "a value would have more than %d elements or %d MB of text."
    diagnostic.past_limit(nil, nil, message, limits.elements, limits.elements * BYTES // 1000000)
  end
end
value.check_size = check_size

--- Raises if a string this long would be too long. Call it before making the string.
---@param bytes number
function value.check_length(bytes)
  check_size(bytes / BYTES)
end

--- Strings are kept in Unicode's composed form, so that those that look alike compare equal.
---@param text string
---@return string
function value.normalize(text)
  -- Nothing below U+0300 changes. Counting characters is the quickest test for ASCII.
  if utf8.len(text) == #text or not text:find("[\204-\255]") then
    return text
  end
  return require("core.unicode").compose(text)
end

--- Raises if what a free-form field has been given is deeper than the codecs carry.
---@param source hcl.Source
---@param span hcl.Span
---@param plain any  as `to_lua` gives it
---@param depth? integer
function value.check_free_form(source, span, plain, depth)
  if type(plain) ~= "table" then
    return
  elseif (depth or 1) > limits.free_form then
    local message = "this holds more than %d levels of lists and maps; a block or a label makes two."
    diagnostic.past_limit(source, span, message, limits.free_form)
  end
  for _, inner in pairs(plain) do
    value.check_free_form(source, span, inner, (depth or 1) + 1)
  end
end

--- Raises if a collection with members this deep would be too deep.
---@param depth integer
function value.check_depth(depth)
  if depth >= limits.nesting then
    diagnostic.past_limit(nil, nil, "a value would be nested deeper than %d levels.", limits.nesting)
  end
end

---@param collection table
---@param size integer
---@param depth integer
---@return hcl.Value
local function seal(collection, size, depth)
  check_size(size)
  value.check_depth(depth)
  collection.size, collection.depth = size, depth + 1
  return collection
end

---@param kind string
---@param elements table  becomes the value
---@param element? hcl.Type
---@return hcl.Value
local function sequence(kind, elements, element)
  local size, depth = 1, 0
  for i = 1, #elements do
    local item = elements[i]
    size = size + size_of(item)
    depth = type(item) == "table" and item.depth and item.depth > depth and item.depth or depth
  end
  elements.kind, elements.element = kind, element
  return seal(elements, size, depth)
end

---@param kind string
---@param fields table<string, hcl.Value>
---@param element? hcl.Type
---@return hcl.Value
local function mapping(kind, fields, element)
  local size, depth = 1, 0
  for name, item in pairs(fields) do
    size = size + size_of(item) + #name // BYTES
    depth = type(item) == "table" and item.depth and item.depth > depth and item.depth or depth
  end
  return seal({ kind = kind, fields = fields, element = element }, size, depth)
end

---@param elements hcl.Value[]  becomes the value
---@return hcl.Value
function value.tuple(elements)
  return sequence("tuple", elements)
end

---@param elements hcl.Value[]  becomes the value
---@param element hcl.Type      which they all have
---@return hcl.Value
function value.list(elements, element)
  return sequence("list", elements, element)
end

---@param fields table<string, hcl.Value>
---@return hcl.Value
function value.object(fields)
  return mapping("object", fields)
end

---@param fields table<string, hcl.Value>
---@param element hcl.Type  which they all have
---@return hcl.Value
function value.map(fields, element)
  return mapping("map", fields, element)
end

--- Text that two values of one type share only if they are equal. Sets of collections are ordered by it.
---@param item hcl.Value
---@return string
local function fingerprint(item)
  local kind, parts = kind_of(item), {}
  if kind == "string" then
    return '"' .. item:gsub('["\\]', "\\%0") .. '"'
  elseif kind == "number" then
    return number.format(item)
  elseif kind == "bool" or kind == "null" then
    return kind == "null" and "~" or item and "T" or "F"
  elseif item.fields then
    for i, name in ipairs(tables.keys(item.fields)) do
      parts[i] = fingerprint(name) .. ":" .. fingerprint(item.fields[name]) .. ";"
    end
  else
    for i = 1, #item do
      parts[i] = fingerprint(item[i]) .. ";"
    end
  end
  return "[" .. table.concat(parts) .. "]"
end
value.fingerprint = fingerprint

---@param elements hcl.Value[]
---@param element hcl.Type  which they all have
---@return hcl.Value set    ordered, with a null last
function value.set(elements, element)
  local by_key, keys, null = {}, {}, nil
  for i = 1, #elements do
    local item = elements[i]
    local key = type(item) == "string" and item or fingerprint(item)
    if kind_of(item) == "null" then
      null = item
    elseif by_key[key] == nil then
      by_key[key], keys[#keys + 1] = item, key
    end
  end
  table.sort(keys, element == "number" and function(a, b)
    return number.compare(by_key[a], by_key[b]) < 0
  end or nil)
  for i, key in ipairs(keys) do
    keys[i] = by_key[key]
  end
  keys[#keys + 1] = null
  return sequence("set", keys, element)
end

--- Iterates in HCL's order. Keys are indexes from 0, names, or for a set the elements themselves.
---@param collection hcl.Value
---@return fun(): hcl.Value?, hcl.Value?
function value.each(collection)
  local names, i = collection.fields and tables.keys(collection.fields), 0
  return function()
    i = i + 1
    if names then
      return names[i], collection.fields[names[i]]
    elseif i <= #collection then
      if collection.kind == "set" then
        return collection[i], collection[i]
      end
      return i - 1, collection[i]
    end
  end
end

---@param item hcl.Value
---@return string words  such as "a string" or "an object"
function value.describe(item)
  local kind = kind_of(item)
  return kind == "null" and kind or (kind == "object" and "an " or "a ") .. kind
end

--- Converts to what a schema's `any` holds.
---@param item hcl.Value
---@return any
function value.to_lua(item)
  local kind = kind_of(item)
  if kind == "number" then
    local plain = number.to_integer(item) or number.to_float(item)
    if number.is_infinite(plain) then
      diagnostic.raise(nil, nil, "Unsuitable value: the number is infinite or too large.")
    end
    return plain
  elseif kind == "string" or kind == "bool" then
    return item
  elseif kind == "null" then
    return require("json").null
  end
  local result = {}
  if item.fields then
    for name, field in pairs(item.fields) do
      result[name] = value.to_lua(field)
    end
    return result
  end
  for i = 1, #item do
    result[i] = value.to_lua(item[i])
  end
  return #item == 0 and require("json").array(result) or result
end

return value
