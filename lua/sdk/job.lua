--- Jobs as Lua tables, with the names of a job file. A block is a table, its labels are that table's
--- first items, and several blocks of one name are a list of such tables. No string is a template.
local json = require("json")
local layout = require("hcl.layout")
local requests = require("sdk.requests")
local shorthand = require("jobspec.shorthand")
require("schema.job.spec")

local refuse, describe = requests.refuse, requests.describe
local MOST_DEPTH = 32

--- An empty table could be a list or a map, and a driver takes either as not set.
---@param value any
---@param path string
---@param depth integer
---@return any
local function free_form(value, path, depth)
  if type(value) == "function" or depth > MOST_DEPTH then
    refuse(path, "expected plain data")
  elseif type(value) ~= "table" then
    return value
  end
  local copy = json.is_array(value) and json.array() or {}
  for key, item in pairs(value) do
    if type(key) ~= "string" or type(item) ~= "table" or next(item) or json.is_array(item) then
      copy[key] = free_form(item, ("%s.%s"):format(path, key), depth + 1)
    end
  end
  return copy
end

local read_block

---@param entry hcl.Entry
---@param given table
---@param path string
---@return any
local function read_blocks(entry, given, path)
  local kind, blocks = entry.type.kind, type(given[1]) == "table" and given or { given }
  for key in pairs(blocks) do
    if math.type(key) ~= "integer" or key > 1 and kind == "record" then
      refuse(
        path,
        kind == "record" and "there can be only one" or "a list of blocks cannot have named fields"
      )
    end
  end
  local result = {}
  for position, block in ipairs(blocks) do
    local label = type(block) == "table" and block[1]
    local place = type(label) == "string" and ("%s[%q]"):format(path, label)
      or blocks[2] and ("%s[%d]"):format(path, position)
      or path
    result[kind == "map" and label or position] = read_block(entry, block, place)
  end
  return kind == "record" and result[1] or result
end

---@param entry hcl.Entry
---@param value any
---@param path string
---@return any
local function read_entry(entry, value, path)
  local parsed = entry.type
  if entry.record and type(value) ~= "table" then
    refuse(path, "expected a table, got " .. describe(value))
  elseif entry.record then
    local is_empty_list = not next(value) and parsed.kind ~= "record" and entry.label_count > 0
    return not is_empty_list and read_blocks(entry, value, path) or nil
  end
  local fitted = requests.fit(parsed, value, path)
  local least, most = entry.field.min or math.mininteger, entry.field.max or math.maxinteger
  if math.type(fitted) == "integer" and (fitted < least or fitted > most) then
    refuse(path, ("expected a number from %d to %d, got %d"):format(least, most, fitted))
  end
  return parsed.text:find("any") and free_form(fitted, path, 0) or fitted
end

---@param entry hcl.Entry
---@param block any
---@param path string
---@return table
function read_block(entry, block, path)
  local shape, result = layout.of(assert(entry.record)), {}
  if type(block) ~= "table" then
    refuse(path, "expected a table, got " .. describe(block))
  end
  for position = 1, entry.label_count do
    if type(block[position]) ~= "string" then
      refuse(path, 'its first item must be its name, as in { "web", ... }')
    elseif entry.labels[position] then
      result[entry.labels[position].name] = block[position]
    end
  end
  for key, value in pairs(block) do
    local inner = shape.entries[key]
    if inner then
      result[inner.field.name] = read_entry(inner, value, ("%s.%s"):format(path, key))
    elseif type(key) == "string" then
      refuse(
        path,
        ("there is no field %q.%s"):format(key, require("hcl.diagnostic").suggest(key, shape.entries))
      )
    elseif math.type(key) ~= "integer" or key > entry.label_count then
      refuse(path, ("the item %s has no name"):format(describe(value)))
    end
  end
  for _, required in ipairs(shape.required) do
    if result[required.field.name] == nil then
      refuse(path, ("%q must be set"):format(layout.name(required.field)))
    end
  end
  local problem = shorthand[entry.record] and shorthand[entry.record](result)
  return problem and refuse(path, problem) or result
end

---@param block table
---@return table? spec a JobSpec
---@return string? problem
return function(block)
  return requests.attempt(read_block, layout.of("JobFile").entries.job, block, "job")
end
