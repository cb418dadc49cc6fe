--- Sprig's functions of lists and dictionaries.
local json = require("json")
local tables = require("util.tables")
local values = require("template.values")

---@type table<string, fun(...: any): any>
local sprig = {}

function sprig.deepCopy(value)
  return tables.deep_copy(values.bounded(value))
end

function sprig.deepEqual(one, other)
  return tables.deep_equal(values.bounded(one), other)
end

---@param value any
---@return any[]
local function list(value)
  return values.expect("list", value)
end

---@param value any
---@return table<string, any>
local function map(value)
  return values.expect("map", value)
end

---@param items any[]
---@param from integer
---@param to integer
---@return any[]
local function part(items, from, to)
  return table.move(items, from, to, 1, json.array())
end

function sprig.concat(...)
  local all = json.array()
  for _, items in ipairs({ ... }) do
    tables.extend(all, list(items))
  end
  return all
end

function sprig.append(items, item)
  return sprig.concat(items, json.array({ item }))
end
sprig.push = sprig.append

function sprig.prepend(items, item)
  return sprig.concat(json.array({ item }), items)
end

function sprig.rest(items)
  return part(list(items), 2, #items)
end

function sprig.initial(items)
  return part(list(items), 1, #items - 1)
end

function sprig.slice(items, from, to)
  from, to = values.int(from or 0), values.int(to or #list(items))
  return values.must(
    from >= 0 and from <= to and to <= #list(items) and part(items, from + 1, to) or nil,
    "slice index out of bounds"
  )
end

function sprig.chunk(size, items)
  local chunks = json.array()
  for first = 1, #list(items), math.max(values.int(size), 1) do
    chunks[#chunks + 1] = part(items, first, math.min(first + size - 1, #items))
  end
  return chunks
end

function sprig.reverse(items)
  local reversed = json.array()
  for position = #list(items), 1, -1 do
    reversed[#reversed + 1] = items[position]
  end
  return reversed
end

function sprig.has(wanted, items)
  values.bounded(wanted)
  for _, item in ipairs(items and list(items) or {}) do
    if tables.deep_equal(item, wanted) then
      return true
    end
  end
  return false
end

function sprig.uniq(items)
  local seen = {}
  return json.array(tables.filter(values.bounded(list(items)), function(item)
    local key = values.kind(item) .. values.show(item)
    local first = not seen[key]
    seen[key] = true
    return first
  end))
end

function sprig.without(items, ...)
  local unwanted = json.array({ ... })
  return json.array(tables.filter(list(items), function(item)
    return not sprig.has(item, unwanted)
  end))
end

function sprig.compact(items)
  return json.array(tables.filter(list(items), values.truth))
end

function sprig.coalesce(...)
  for position = 1, select("#", ...) do
    if values.truth((select(position, ...))) then
      return (select(position, ...))
    end
  end
end

function sprig.any(...)
  return sprig.coalesce(...) ~= nil
end

function sprig.all(...)
  for position = 1, select("#", ...) do
    if not values.truth((select(position, ...))) then
      return false
    end
  end
  return true
end

function sprig.dict(...)
  local made, arguments = {}, table.pack(...)
  for position = 1, arguments.n, 2 do
    made[values.show(arguments[position])] = position == arguments.n and "" or arguments[position + 1]
  end
  return made
end

function sprig.get(entries, key)
  return map(entries)[key] == nil and "" or entries[key]
end

function sprig.set(entries, key, item)
  map(entries)[values.text(key)] = values.must(item ~= entries or nil, "a dictionary cannot hold itself")
    and item
  return entries
end

function sprig.unset(entries, key)
  map(entries)[values.text(key)] = nil
  return entries
end

function sprig.pluck(key, ...)
  local found = json.array()
  for _, entries in ipairs({ ... }) do
    found[#found + 1] = map(entries)[key]
  end
  return found
end

--- The keys, then a default, then the dictionary.
function sprig.dig(...)
  local arguments = table.pack(...)
  local found = arguments[arguments.n]
  for position = 1, arguments.n - 2 do
    found = map(found)[arguments[position]]
    if found == nil then
      return arguments[arguments.n - 1]
    end
  end
  return found
end

function sprig.pick(entries, ...)
  local picked = {}
  for _, key in ipairs({ ... }) do
    picked[key] = map(entries)[key]
  end
  return picked
end

function sprig.omit(entries, ...)
  local kept = tables.merge(map(entries))
  for _, key in ipairs({ ... }) do
    kept[key] = nil
  end
  return kept
end

function sprig.values(entries)
  local found = json.array()
  for _, item in tables.sorted(map(entries)) do
    found[#found + 1] = item
  end
  return found
end

---@param overwrite boolean
---@return fun(into: table, ...: table): table
local function merging(overwrite)
  local function merge(into, ...)
    for _, source in ipairs({ ... }) do
      for key, item in pairs(values.bounded(map(source))) do
        if values.kind(item) == "map" and values.kind(map(into)[key]) == "map" then
          merge(into[key], item)
        elseif overwrite or not values.truth(into[key]) then
          into[key] = item
        end
      end
    end
    return into
  end
  return merge
end

sprig.merge, sprig.mergeOverwrite = merging(false), merging(true)

local KINDS = { list = "slice", ["nil"] = "invalid" }

function sprig.kindOf(value)
  return KINDS[values.kind(value)] or values.kind(value)
end

function sprig.kindIs(kind, value)
  return sprig.kindOf(value) == kind
end

local TYPES = { list = "[]interface {}", map = "map[string]interface {}", ["nil"] = "<nil>" }

function sprig.typeOf(value)
  local kind = values.kind(value)
  return kind == "struct" and getmetatable(value).__name or TYPES[kind] or kind
end

function sprig.typeIs(name, value)
  return sprig.typeOf(value) == name
end

return sprig
