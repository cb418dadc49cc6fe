--- The schema language: each record is declared once, and its encodings are derived.
---
---     schema.record("RestartPolicy", {
---       { "Attempts", "int", default = 2 },
---       { "Tasks", "[]Task" },
---       { embed = "QueryOptions" },
---     })
---
--- A type is `bool`, `int`, `uint`, `float`, `string`, `bytes`, `duration`, `time`, `any`, a record's
--- name, `[]T`, `map[T]` (with string keys) or `?T` (which may be null, and keeps its zero).
--- Durations and times are integer nanoseconds; time 0 is unset. A `span` is a duration that JSON has as text.
---
--- Declaring is cheap. A record is resolved, and compiled for C, when it is first used.
local codec = require("core.codec")

local schema = {}

--- Other attributes are kept for the modules that read them, such as the HCL decoder.
---@class schema.Field
---@field name string
---@field type string
---@field default any what an absent field becomes when defaults are filled in
---@field json (string|false)? its name in JSON, or false if it has none there
---@field omitempty boolean? JSON leaves out its zero; a record can say this for all its fields
---@field secret boolean? left out of replies, unless the method reveals secrets
---@field snappy boolean? bytes that are compressed in msgpack
---@field [string] any

---@class schema.Record
---@field name string
---@field fields schema.Field[]
---@field by_name table<string, schema.Field>
---@field [string] any

---@class schema.Expression
---@field kind string "list", "map", "optional", "record", or the name of a scalar type
---@field element schema.Expression?
---@field name string? of a record
---@field text string

local SCALARS = {
  bool = "bool",
  int = "int",
  uint = "uint",
  float = "float",
  string = "string",
  bytes = "bytes",
  duration = "int",
  span = "span",
  time = "time",
  any = "any",
}

local declarations, expressions, compiled = {}, {}, {}

---@param name string
---@param declaration table the fields in order, and the record's own attributes
---@return string name
function schema.record(name, declaration)
  if declarations[name] then
    error(("record %s is declared twice"):format(name), 2)
  end
  declarations[name] = declaration
  return name
end

---@param name string
---@return boolean
function schema.is_declared(name)
  return declarations[name] ~= nil
end

---@param name string
---@return schema.Record
function schema.get(name)
  local record = declarations[name] or error(("record %s is not declared"):format(name), 2)
  if record.fields then
    return record
  end
  local fields, by_name = {}, {}
  for _, entry in ipairs(record) do
    for _, field in ipairs(entry.embed and schema.get(entry.embed).fields or { entry }) do
      field.name, field.type = field[1], field[2]
      if by_name[field.name] then
        error(("%s.%s is declared twice"):format(name, field.name))
      end
      fields[#fields + 1], by_name[field.name] = field, field
    end
  end
  record.name, record.fields, record.by_name = name, fields, by_name
  return record
end

---@param text string
---@return schema.Expression
function schema.parse(text)
  local expression = expressions[text]
  if expression then
    return expression
  end
  local list, map, optional = text:match("^%[%](.+)$"), text:match("^map%[(.+)%]$"), text:match("^%?(.+)$")
  if list or map or optional then
    local kind = list and "list" or map and "map" or "optional"
    expression = { kind = kind, element = schema.parse(list or map or optional), text = text }
  elseif SCALARS[text] then
    expression = { kind = text, text = text }
  else
    expression = { kind = "record", name = text, text = text }
  end
  expressions[text] = expression
  return expression
end

---@param name string
---@return core.Type
local function compile_record(name)
  local record, type, fields = schema.get(name), codec.type("record"), {}
  compiled[name] = type
  for position, field in ipairs(record.fields) do
    local field_type = field.snappy and codec.type("snappy") or schema.type(field.type)
    fields[position] = {
      name = field.name,
      json = field.json == nil and field.name or field.json,
      type = field_type,
      default = field.default ~= nil and field_type:pack(field.default, true) or nil,
      omitempty = field.omitempty or (record.omitempty and field.omitempty == nil),
      secret = field.secret,
    }
  end
  type:define(fields)
  return type
end

--- The compiled form of a type expression, which encodes and decodes its values.
---@param text string
---@return core.Type
function schema.type(text)
  local type = compiled[text]
  if type then
    return type
  end
  local expression = schema.parse(text)
  if expression.name then
    return compile_record(text)
  end
  local element = expression.element and schema.type(expression.element.text)
  type = codec.type(SCALARS[expression.kind] or expression.kind, element)
  compiled[text] = type
  return type
end

--- A text field of a packed record, read without the rest. It is empty if either is absent.
---@param packed string?
---@param name string
---@return string
function schema.text_of(packed, name)
  local field = packed and codec.field(packed, name)
  return field and schema.type("string"):unpack(field) or ""
end

return schema
