--- Functions that look into collections, or pick from them.
local convert = require("hcl.convert")
local number = require("hcl.number")
local tables = require("util.tables")
local types = require("hcl.types")
local value = require("hcl.value")

---@type table<string, hcl.Function>
local collection = {}

local LIST, STRINGS = { kind = "list", element = "any" }, { kind = "list", element = "string" }
local UNORDERED = "a set has no order; make a list of it first"

--- A list if `model` is one, or is a set or a map; otherwise a tuple.
---@param model hcl.Value
---@param elements hcl.Value[]
---@return hcl.Value
local function like(model, elements)
  return model.element and value.list(elements, model.element) or value.tuple(elements)
end

collection.length = {
  "any",
  shallow = true,
  run = function(item)
    local kind = value.kind(item)
    if kind == "map" then
      item.count = item.count or #tables.keys(item.fields)
    elseif not value.is_sequence[kind] then
      local instead = kind == "string" and "; use strlen"
        or kind == "object" and "; use length(keys(...))"
        or ""
      return nil, ("a list, set or map is required, not %s%s"):format(value.describe(item), instead)
    end
    return item.count or #item
  end,
}

collection.element = {
  "sequence",
  "integer",
  shallow = true,
  run = function(list, position)
    if list.kind == "set" or #list == 0 then
      return nil, list.kind == "set" and UNORDERED or "the list is empty"
    end
    return list[position % #list + 1]
  end,
}

collection.index = {
  "any",
  "any",
  shallow = true,
  run = function(item, key)
    local kind = value.kind(item)
    if kind == "map" then
      return item.fields[key], "the map has no such key"
    elseif kind ~= "list" and kind ~= "tuple" then
      return nil, "a list or a map is required, not " .. value.describe(item)
    elseif value.kind(key) ~= "number" then
      return nil, "it gives the element at a position, so the second argument must be a number"
    end
    return item[(number.to_integer(key) or -1) + 1], "the list has no such position"
  end,
}

collection.lookup = {
  "mapping",
  "string",
  "any",
  shallow = true,
  run = function(map, key, default)
    local fallback, why = convert(default, map.element or "any")
    if fallback == nil or map.fields[key] == nil then
      return fallback, why and "the default does not fit the map: " .. why
    end
    return map.fields[key]
  end,
}

collection.contains = {
  "sequence",
  "any",
  run = function(list, wanted)
    for _, item in ipairs(list) do
      if types.equal_values(item, wanted) then
        return true
      end
    end
    return false
  end,
}

collection.keys = {
  "mapping",
  cost = 3,
  run = function(map)
    local keys = tables.keys(map.fields)
    return map.element and value.list(keys, "string") or value.tuple(keys)
  end,
}

collection.values = {
  "mapping",
  cost = 3,
  run = function(map)
    local members = {}
    for _, member in value.each(map) do
      members[#members + 1] = member
    end
    return like(map, members)
  end,
}

collection.coalesce = {
  rest = "nullable",
  run = function(...)
    local unified = types.unify(tables.map({ ... }, types.of))
    if not unified then
      return nil, "all arguments must have the same type"
    end
    for _, item in ipairs({ ... }) do
      if value.kind(item) ~= "null" then
        return convert(item, unified)
      end
    end
    return nil, "every argument is null"
  end,
}

collection.coalescelist = {
  rest = "nullable",
  run = function(...)
    local found
    for _, item in ipairs({ ... }) do
      local kind = value.kind(item)
      local declared = kind == "null" and type(item.type) == "table" and item.type.kind or kind
      if declared ~= "list" and declared ~= "tuple" then
        return nil, "every argument must be a list"
      end
      found = found or #item > 0 and item or nil
    end
    return found, "every list is empty"
  end,
}

collection.compact = {
  STRINGS,
  run = function(list)
    return like(
      list,
      tables.filter(list, function(item)
        return type(item) == "string" and item ~= ""
      end)
    )
  end,
}

collection.distinct = {
  LIST,
  cost = 3,
  run = function(list)
    local seen = {}
    return like(
      list,
      tables.filter(list, function(item)
        local key = value.fingerprint(item)
        local is_new = not seen[key]
        seen[key] = true
        return is_new
      end)
    )
  end,
}

collection.sort = {
  STRINGS,
  cost = 3,
  run = function(list)
    local sorted = tables.filter(list, function(item)
      return type(item) == "string"
    end)
    if #sorted < #list then
      return nil, "an element is null"
    end
    table.sort(sorted)
    return like(list, sorted)
  end,
}

--- Nomad's manual says that this reverses a list, and its binary that it reverses a string. Both work.
collection.reverse = {
  "any",
  cost = 16,
  run = function(item)
    if not value.is_sequence[value.kind(item)] then
      local text, why = convert(item, "string")
      return text and require("hcl.functions.text").strrev.run(text), why
    end
    local reversed = {}
    for i = 1, #item do
      reversed[i] = item[#item + 1 - i]
    end
    return like(item, reversed)
  end,
}

collection.slice = {
  "sequence",
  "integer",
  "integer",
  run = function(list, first, after)
    if list.kind == "set" then
      return nil, UNORDERED
    elseif first < 0 or first > after or after > #list then
      return nil, ("a list of length %d has no part from %d to %d"):format(#list, first, after)
    end
    return like(list, table.move(list, first + 1, after, 1, {}))
  end,
}

collection.chunklist = {
  LIST,
  "integer",
  cost = 3,
  run = function(list, size)
    if size < 0 then
      return nil, "the size is negative"
    end
    local chunks, step = {}, (size == 0 or size > #list) and math.max(#list, 1) or size
    for first = 1, #list, step do
      chunks[#chunks + 1] = like(list, table.move(list, first, math.min(first + step - 1, #list), 1, {}))
    end
    return value.list(chunks, types.of(list))
  end,
}

---@param list hcl.Value
---@param flat hcl.Value[]
---@return hcl.Value[] flat
local function flatten(list, flat)
  for _, item in ipairs(list) do
    if value.is_sequence[value.kind(item)] then
      flatten(item, flat)
    else
      flat[#flat + 1] = item
    end
  end
  return flat
end

collection.flatten = {
  "sequence",
  run = function(list)
    return value.tuple(flatten(list, {}))
  end,
}

collection.zipmap = {
  STRINGS,
  "sequence",
  cost = 2,
  run = function(keys, members)
    if members.kind == "set" then
      return nil, UNORDERED
    elseif #keys ~= #members then
      return nil, ("there are %d keys and %d values"):format(#keys, #members)
    end
    local fields = {}
    for i, key in ipairs(keys) do
      if type(key) ~= "string" then
        return nil, "a key is null"
      end
      fields[key] = members[i]
    end
    return members.element and value.map(fields, members.element) or value.object(fields)
  end,
}

return collection
