--- HCL's types: finding a value's, comparing them, and choosing one that several can convert to.
local number = require("hcl.number")
local value = require("hcl.value")

local types = {}

--- "string", "number", "bool" or "any", or a table shaped like the values of that type: a list, set or map
--- has `element`, a tuple has its elements' types from 1, and an object has `fields`.
---@alias hcl.Type string|table

---@param item hcl.Value
---@return hcl.Type
function types.of(item)
  local kind = value.kind(item)
  if kind == "null" then
    return item.type
  elseif type(item) ~= "table" or kind == "number" then
    return kind
  elseif not item.type then
    local found = { kind = kind, element = item.element }
    if kind == "tuple" then
      for i = 1, #item do
        found[i] = types.of(item[i])
      end
    elseif kind == "object" then
      found.fields = {}
      for name, field in pairs(item.fields) do
        found.fields[name] = types.of(field)
      end
    end
    item.type = found
  end
  return item.type
end

--- Whether two tuples or objects, be they types or values, have the same keys, with `same` true of each pair.
---@param a table
---@param b table
---@param same fun(a: any, b: any): boolean
---@return boolean
local function same_members(a, b, same)
  for name, field in pairs(a.fields or {}) do
    if b.fields[name] == nil or not same(field, b.fields[name]) then
      return false
    end
  end
  for name in pairs(b.fields or {}) do
    if a.fields[name] == nil then
      return false
    end
  end
  for i = 1, #a == #b and #a or 0 do
    if not same(a[i], b[i]) then
      return false
    end
  end
  return #a == #b
end

---@param a hcl.Type
---@param b hcl.Type
---@return boolean
function types.same(a, b)
  if a == b or type(a) == "string" or type(b) == "string" or a.kind ~= b.kind then
    return a == b
  elseif a.element then
    return types.same(a.element, b.element)
  end
  return same_members(a, b, types.same)
end

--- HCL's `==`: values of different types are never equal, except that all nulls are.
---@param a hcl.Value
---@param b hcl.Value
---@return boolean
function types.equal_values(a, b)
  local kind = value.kind(a)
  if kind ~= value.kind(b) then
    return false
  elseif kind == "number" then
    return number.equal(a, b)
  elseif kind == "null" or type(a) ~= "table" then
    return kind == "null" or a == b
  end
  return (not a.element or types.same(a.element, b.element)) and same_members(a, b, types.equal_values)
end

---@param of hcl.Type
---@return string name  such as "list of string"
function types.name(of)
  if type(of) == "string" then
    return of
  end
  return of.element and of.element ~= "any" and of.kind .. " of " .. types.name(of.element) or of.kind
end

---@param candidates table[]  all tuples, or all objects
---@return hcl.Type? unified  nil unless they have the same keys, and those unify one by one
local function unify_members(candidates)
  local first = candidates[1]
  for i = 2, #candidates do
    if not same_members(first, candidates[i], function()
      return true
    end) then
      return nil
    end
  end
  local unified = { kind = first.kind, fields = first.fields and {} }
  for key in (first.fields and pairs or ipairs)(first.fields or first) do
    local column = {}
    for i, candidate in ipairs(candidates) do
      column[i] = (candidate.fields or candidate)[key]
    end
    local member = types.unify(column)
    if not member then
      return nil
    end
    (unified.fields or unified)[key] = member
  end
  return unified
end

---@param candidates table[]
---@param kind string
---@return hcl.Type? collection  of that kind, able to hold every member of every candidate
local function unify_elements(candidates, kind)
  local members = {}
  for _, candidate in ipairs(candidates) do
    members[#members + 1] = candidate.element
    table.move(candidate, 1, #candidate, #members + 1, members)
    for _, field in pairs(candidate.fields or {}) do
      members[#members + 1] = field
    end
  end
  local element = types.unify(members)
  return element and { kind = kind, element = element }
end

--- Finds a type that all of these can convert to.
---@param candidates hcl.Type[]
---@return hcl.Type?
function types.unify(candidates)
  local known, kinds, sequences, mappings, alike = {}, {}, 0, 0, true
  for _, candidate in ipairs(candidates) do
    if candidate ~= "any" then
      local kind = type(candidate) == "string" and candidate or candidate.kind
      known[#known + 1], kinds[kind] = candidate, (kinds[kind] or 0) + 1
      sequences = sequences + (value.is_sequence[kind] and 1 or 0)
      mappings = mappings + (value.is_mapping[kind] and 1 or 0)
      alike = alike and candidate == known[1]
    end
  end
  if alike then
    return known[1] or "any"
  elseif sequences + mappings == 0 then
    return kinds.string and "string" or nil
  elseif sequences ~= #known and mappings ~= #known then
    return nil
  elseif kinds.tuple == #known or kinds.object == #known then
    local unified = unify_members(known)
    if unified then
      return unified
    end
  elseif kinds.set and kinds.tuple and not kinds.list then
    for _, candidate in ipairs(known) do
      if candidate.kind == "set" then
        return candidate
      end
    end
  end
  return unify_elements(known, mappings > 0 and "map" or kinds.set == #known and "set" or "list")
end

return types
