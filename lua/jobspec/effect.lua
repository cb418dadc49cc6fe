--- What a change to a job does to its running allocations, by the schema's `update` attributes.
--- Null and empty are always the same here.
local fields = require("jobspec.fields")
local json = require("json")
local schema = require("schema")
local tables = require("util.tables")

local effect = { NONE = 0, IN_PLACE = 1, DESTRUCTIVE = 2 }

local NONE, IN_PLACE, DESTRUCTIVE = effect.NONE, effect.IN_PLACE, effect.DESTRUCTIVE
local LEVELS = { none = NONE, ["in-place"] = IN_PLACE, destructive = DESTRUCTIVE }
local EMPTY = {}

---@param a any
---@param b any
---@return boolean
local function same(a, b)
  if a == b then
    return true
  end
  a, b = (a == nil or a == json.null) and EMPTY or a, (b == nil or b == json.null) and EMPTY or b
  if type(a) ~= "table" or type(b) ~= "table" or #a ~= #b then
    return false
  end
  for key, item in pairs(a) do
    if not same(item, b[key]) then
      return false
    end
  end
  for key, item in pairs(b) do
    if a[key] == nil and not same(nil, item) then
      return false
    end
  end
  return true
end

--- Pairs the elements of two lists or maps of records: those that are equal, and then those with the
--- same key. What is left over is paired with `false`.
---@param field jobspec.Field
---@param old table?
---@param new table?
---@return { [1]: table|false, [2]: table|false, equal: boolean? }[]
function effect.pair(field, old, new)
  old, new = old or EMPTY, new or EMPTY
  local pairs_found = {}
  if field.container == "map" then
    for key in tables.sorted(tables.merge(old, new)) do
      pairs_found[#pairs_found + 1] = { old[key] or false, new[key] or false }
    end
    return pairs_found
  end
  local key, type = schema.get(field.record).key, schema.type(field.record)
  local partners, taken = {}, {}
  ---@param identify fun(item: table): any
  local function match_by(identify)
    local waiting = {}
    for position = #old, 1, -1 do
      if not taken[position] then
        local id = identify(old[position])
        waiting[id] = waiting[id] or {}
        table.insert(waiting[id], position)
      end
    end
    for position, item in ipairs(new) do
      local partner = not partners[position] and table.remove(waiting[identify(item)] or {})
      if partner then
        partners[position], taken[partner] = partner, true
      end
    end
  end
  match_by(function(item)
    return type:pack(item)
  end)
  local equal = tables.merge(partners)
  if key then
    match_by(function(item)
      return item[key]
    end)
  end
  for position = 1, schema.get(field.record).renamable and math.min(#old, #new) or 0 do
    if not (partners[position] or taken[position]) then
      partners[position], taken[position] = position, true
    end
  end
  for position, item in ipairs(new) do
    pairs_found[position] = { old[partners[position]] or false, item, equal = equal[position] ~= nil }
  end
  for position, item in ipairs(old) do
    pairs_found[#pairs_found + 1] = not taken[position] and { item, false } or nil
  end
  return pairs_found
end

local of_record

---@param field jobspec.Field
---@param old table
---@param new table
---@param level integer
---@return integer
local function of_collection(field, old, new, level)
  local as_ordered = (field.container == "map" and not same(old, new) or #old ~= #new) and DESTRUCTIVE or NONE
  for position = 1, #old == #new and #new or 0 do
    as_ordered = math.max(as_ordered, of_record(field.record, old[position], new[position], level))
  end
  if as_ordered < DESTRUCTIVE then
    return as_ordered
  end
  local worst = NONE
  for _, pair in ipairs(effect.pair(field, old, new)) do
    worst =
      math.max(worst, pair.equal and NONE or of_record(field.record, pair[1] or nil, pair[2] or nil, level))
  end
  if worst == NONE and field.container == "list" then
    return field.declared.unordered and IN_PLACE or level
  end
  return worst
end

---@param record string
---@param old table?
---@param new table?
---@param outer integer the level of the field that holds the record
---@return integer
function of_record(record, old, new, outer)
  if old == new then
    return NONE
  end
  local worst = (old and new) and NONE or outer
  for _, field in ipairs(fields[record]) do
    local a, b = (old or EMPTY)[field.name], (new or EMPTY)[field.name]
    local level = LEVELS[field.declared.update] or outer
    if a ~= b and level > NONE then
      if not field.record then
        -- The zeros of a block that is added or removed are no change of their own.
        local unset = not (old and new) and (a or b or 0)
        level = (unset == 0 or unset == "" or same(a, b)) and NONE or level
      elseif field.container == "one" then
        level = of_record(field.record, a, b, level)
      else
        level = of_collection(field, a or EMPTY, b or EMPTY, level)
      end
      if level == DESTRUCTIVE then
        return level
      end
      worst = math.max(worst, level)
    end
  end
  return worst
end

--- The strongest effect of any difference between two stored records.
---@param record "Job"|"TaskGroup"|"Task"
---@param old table?
---@param new table?
---@return integer level
function effect.of(record, old, new)
  return of_record(record, old, new, DESTRUCTIVE)
end

return effect
