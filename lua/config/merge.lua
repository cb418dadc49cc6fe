--- Merges one sparse configuration over another, by Nomad's rules: "", 0 and false leave the earlier value
--- alone, unless the field can be null. Maps and blocks are merged key by key.
local layout = require("hcl.layout")
local schema = require("schema")
local tables = require("util.tables")

local ZEROS = { [""] = true, [0] = true, [false] = true }

local merge

---@param field schema.Field
---@param record string
---@param list table[]
---@param blocks table[]
local function merge_named(field, record, list, blocks)
  local unnamed, positions = schema.get(record).by_name[field.key].default or "", {}
  for position, block in ipairs(list) do
    positions[block[field.key] or unnamed] = position
  end
  for _, block in ipairs(blocks) do
    local name = (block[field.key] or "") ~= "" and block[field.key] or unnamed
    local position = positions[name] or #list + 1
    positions[name], list[position] = position, merge(record, field.merge and list[position] or {}, block)
  end
end

---@param field schema.Field
---@param old any
---@param new any
---@return any
local function merge_field(field, old, new)
  local parsed = layout.plain(schema.parse(field.type))
  if parsed.kind == "record" then
    return merge(parsed.name, old or tables.deep_copy(field.default) or {}, new)
  elseif parsed.kind == "map" and not field.whole then
    return tables.merge(old, new)
  elseif field.key then
    local list = old or tables.deep_copy(field.default) or {}
    merge_named(field, parsed.element.name, list, new)
    return list
  elseif field.append then
    return tables.extend(old or {}, new)
  elseif ZEROS[new] and not field.type:find("^%?") then
    return old
  end
  return new
end

---@param record string
---@param into table is changed
---@param from table
---@return table into
function merge(record, into, from)
  local fields = schema.get(record).by_name
  for name, item in pairs(from) do
    local field = fields[name] or error(("%s has no field %s"):format(record, name))
    into[name] = merge_field(field, into[name], item)
  end
  return into
end

return merge
