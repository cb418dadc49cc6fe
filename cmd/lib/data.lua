--- Output for programs: `-json` and `-t`.
local duration = require("util.duration")
local json = require("json")
local schema = require("schema")

local data = {}

--- JSON with its keys in order, and with nothing in it that a terminal would act on.
---@param value any plain data
---@return string
function data.json(value)
  return (
    json.encode(value, true):gsub("\xc2([\x80-\x9f])", function(byte)
      return ("\\u%04x"):format(byte:byte())
    end)
  )
end

local plain

--- As in Nomad's CLI, a record shows the empty fields that the API leaves out to save space. A template
--- sees every field, by its name in the schema.
---@param record schema.Record
---@param value table
---@param for_template boolean
---@return table
local function plain_record(record, value, for_template)
  local fields = setmetatable({}, { __name = record.name })
  for _, field in ipairs(record.fields) do
    local held = value[field.name]
    local empty = not held or held == "" or held == 0
    if field.json ~= false and (for_template or not (field.omitempty and empty)) then
      fields[not for_template and field.json or field.name] =
        plain(schema.parse(field.type), held, for_template)
    end
  end
  return fields
end

---@param expression schema.Expression
---@param value any
---@param for_template boolean
---@return any
function plain(expression, value, for_template)
  local kind, element = expression.kind, expression.element
  if value == nil or value == json.null or kind == "time" and value == 0 then
    return for_template and (kind == "list" and json.array() or kind == "map" and {}) or json.null
  elseif kind == "record" then
    return plain_record(schema.get(expression.text), value, for_template)
  elseif kind == "time" or kind == "bytes" or kind == "span" then
    return (json.decode(schema.type(kind):to_json(value)))
  elseif not element then
    return kind == "duration" and for_template and duration.format(value) or value
  elseif kind == "optional" then
    return plain(element, value, for_template)
  end
  local items = kind == "list" and json.array() or {}
  for key, item in pairs(value) do
    items[key] = plain(element, item, for_template)
  end
  return items
end

--- A typed value as plain data.
---@param type_name string?
---@param value any
---@param for_template boolean?
---@return any
function data.plain(type_name, value, for_template)
  return type_name and plain(schema.parse(type_name), value or nil, for_template == true) or value
end

---@param cli cmd.Session
---@param source string
---@param value any
---@return string
local function render(cli, source, value)
  local template, functions = require("template"), {}
  for name, call in pairs(require("template.sprig")) do
    functions["sprig_" .. name] = call
  end
  local parsed = cli:must("Error formatting the data", template.parse(source, { functions = functions }))
  return (cli:must("Error formatting the data", template.render(parsed, value)))
end

---@param cli cmd.Session
---@param type_name string?
---@param value any
---@param template string?
function data.print(cli, type_name, value, template)
  if template and cli.options.json then
    cli:fail("Both json and template formatting are not allowed")
  elseif not template then
    return cli:write(data.json(data.plain(type_name, value)) .. "\n")
  end
  cli:write_text(render(cli, template, data.plain(type_name, value, true)) .. "\n")
end

return data
