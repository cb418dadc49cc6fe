--- How a record is written in HCL, worked out from its schema. hcl.decode lists the attributes that count.
local schema = require("schema")

local layout = {}

---@class hcl.Entry
---@field field table          the schema's
---@field type table           parsed, with an outer `?` removed
---@field nullable boolean
---@field record? string       the record that each block fills
---@field free_form boolean  it holds values of any shape
---@field attribute boolean    may be written as `name = value`
---@field block boolean        may be written as `name { }`
---@field labels table[]       the fields that a block's labels fill
---@field label_count integer

---@class hcl.Layout
---@field record table
---@field entries table<string, hcl.Entry>  by every accepted spelling
---@field required hcl.Entry[]
---@field has_secret? boolean

---@type table<string, hcl.Layout>
local known = {}

---@param parsed table
---@return table
local function plain(parsed)
  return parsed.kind == "optional" and parsed.element or parsed
end
layout.plain = plain

---@param record table
---@return table[] fields
local function fields_of(record)
  local fields = table.move(record.fields, 1, #record.fields, 1, {})
  for _, extra in ipairs(record.hcl_fields or {}) do
    fields[#fields + 1] = setmetatable({ name = extra[1], type = extra[2] }, { __index = extra })
  end
  return fields
end

---@param field table
---@param record table  that the field's blocks fill
---@return table[] fields
local function label_fields(field, record)
  local found = {}
  for _, inner in ipairs(fields_of(record)) do
    for position, name in ipairs(field.labels or {}) do
      found[position] = name == inner.name and inner or found[position]
    end
    if inner.label and not field.labels then
      found[inner.label == true and 1 or inner.label] = inner
    end
  end
  return found
end

---@param field table
---@return hcl.Entry
local function new_entry(field)
  local declared = schema.parse(field.hcl_type or field.type)
  local parsed = plain(declared)
  local inner = parsed.element and plain(parsed.element) or parsed
  local record = inner.kind == "record" and inner.name or nil
  local free_form = inner.kind == "any" and parsed.kind ~= "list"
    or inner.kind == "map" and parsed.kind == "list"
  local labels = record and label_fields(field, schema.get(record)) or {}
  return {
    field = field,
    type = parsed,
    nullable = declared.kind == "optional" or parsed.element ~= nil or parsed.kind == "any",
    record = record,
    free_form = free_form,
    attribute = field.form == "attribute"
      or field.form == "either"
      or not (field.form or record or free_form),
    block = field.form ~= "attribute" and (record ~= nil or free_form or parsed.kind == "map"),
    labels = labels,
    label_count = math.max(#labels, record and parsed.kind == "map" and 1 or 0),
  }
end

---@param name string  of a record
---@return hcl.Layout
function layout.of(name)
  if not known[name] then
    local record = assert(schema.get(name), name)
    local result = { record = record, entries = {}, required = {} }
    for _, field in ipairs(fields_of(record)) do
      if field.hcl then
        local entry = new_entry(field)
        for _, spelling in ipairs(type(field.hcl) == "table" and field.hcl or { field.hcl }) do
          result.entries[spelling] = entry
        end
        result.required[#result.required + 1] = field.required and entry or nil
        result.has_secret = result.has_secret or field.secret
      end
    end
    known[name] = result
  end
  return known[name]
end

---@param field table
---@return string name  the main spelling
function layout.name(field)
  return type(field.hcl) == "table" and field.hcl[1] or field.hcl
end

return layout
