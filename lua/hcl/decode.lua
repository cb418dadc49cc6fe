--- Decodes a body into a sparse record: only what the file sets is there, and no default is filled in.
---
--- A field's type decides how it is written:
---   scalars and lists of them    an attribute; a duration is "30s" or nanoseconds; null leaves `?T` and lists unset
---   Record, ?Record              one block
---   []Record, map[Record]        any number of blocks, `dynamic` ones too; a map's key is the first label
---   map[T], T not any            `meta { a = 1 }` or `meta = { a = 1 }`
---   map[any], any, []map[any]    a free-form block. In it, nested blocks and `name = { }` become lists of maps,
---                                a label adds one more level, and `dynamic` means nothing
---
--- A field's attributes:
---   hcl = "name" | { "name", "other" }   its spellings. Without it, the field cannot be set in a body.
---   label = true | 1 | 2 ...             takes that label of its block. With `hcl` too, the attribute wins.
---   labels = { "Field", ... }            on the field that holds the blocks: replaces the record's `label`s ({} for none)
---   required = true
---   form = "attribute" | "block" | "either"    where the type's usual form is not the one wanted
---   hcl_type = "[]Port"                  decode as this type instead of the field's own
---   min =, max =                         bounds of an integer
---   secret = true                        errors do not show its source line
---
--- A record's attributes:
---   hcl_fields = { { "Name", "type", hcl = ... }, ... }   more fields, that exist only in HCL
---   hcl_finish = function(value) -> nil | message         runs on each decoded block, inner ones first. It may
---                                                         change `value`; a message is an error at the block.
local content = require("hcl.content")
local diagnostic = require("hcl.diagnostic")
local eval = require("hcl.eval")
local fit = require("hcl.fit")
local layout = require("hcl.layout")
local reports = require("hcl.report")
local scopes = require("hcl.scope")
local value = require("hcl.value")

local decode = {}

---@class hcl.DecodeOptions
---@field finish? table<string, fun(value: table): string?>  by record name; runs after the record's `hcl_finish`

---@class hcl.Decoder: hcl.DecodeOptions
---@field report hcl.Report

local ANY, ITEM_STEPS = { kind = "any" }, 4

---@param node hcl.Expression
---@param parsed table
---@param field table
---@param scope hcl.Scope
---@param nullable? boolean  a null gives nil
---@return any
local function attribute_value(node, parsed, field, scope, nullable)
  local item = eval.expression(node, scope)
  scopes.spend(scope, ITEM_STEPS + value.size(item), node)
  if type(item) == "string" and parsed.kind == "string" then
    return item
  elseif nullable and value.kind(item) == "null" then
    return nil
  end
  return eval.at(scope, node, fit, item, parsed, field)
end

---@param body hcl.Body
---@param scope hcl.Scope
---@param nested? boolean
---@return table<string, any>
local function free_form(body, scope, nested)
  local result, from_blocks = {}, {}
  for _, item in ipairs(content.items(body, {}, scope.source)) do
    local name = item.name
    if item.body then
      local block = free_form(item.body, scope, true)
      for i = #item.labels, 1, -1 do
        value.check_depth(i)
        block = { [item.labels[i]] = { block } }
      end
      scopes.spend(scope, ITEM_STEPS * (1 + #item.labels), item)
      from_blocks[name] = from_blocks[name] or {}
      table.insert(from_blocks[name], block)
      result[name] = from_blocks[name]
    elseif not from_blocks[name] then
      local plain = attribute_value(item.expression, ANY, ANY, scope, not nested)
      result[name] = item.expression.kind == "object" and not body.json and { plain } or plain
    end
  end
  return result
end

---@param decoder hcl.Decoder
---@param block hcl.Item
---@param entry hcl.Entry
---@param scope hcl.Scope
---@return table<string, any>
local function map_block(decoder, block, entry, scope)
  local result = {}
  for _, item in ipairs(content.attributes(block.body, scope.source)) do
    result[item.name] =
      decoder.report:try(nil, attribute_value, item.expression, entry.type.element, entry.field, scope)
  end
  return result
end

local decode_record

---@param decoder hcl.Decoder
---@param block hcl.Item
---@param entry hcl.Entry
---@param scope hcl.Scope
---@return table
local function block_value(decoder, block, entry, scope)
  if entry.record then
    local result = {}
    for i, field in ipairs(entry.labels) do
      result[field.name] = block.labels[i]
    end
    return decode_record(decoder, block, entry.record, scope, result)
  elseif entry.type.kind == "map" and entry.type.element.kind ~= "any" then
    return map_block(decoder, block, entry, scope)
  end
  local plain = free_form(block.body, scope)
  value.check_free_form(scope.source, block, plain)
  return plain
end

--- One record being filled.
---@class hcl.Target
---@field entries table<string, hcl.Entry>
---@field result table
---@field seen table<hcl.Entry, hcl.Item>

---@param decoder hcl.Decoder
---@param target hcl.Target
---@param item hcl.Item
---@param scope hcl.Scope
local function decode_item(decoder, target, item, scope)
  content.check(item, target.entries, scope.source)
  local entry, result = target.entries[item.name], target.result
  local name, earlier = entry.field.name, target.seen[entry]
  local repeats = item.body and (entry.type.kind == "list" or entry.type.kind == "map" and entry.record)
  if earlier and not (repeats and earlier.body) then
    local message = "Duplicate %s %s: only one is allowed, and there is another on line %d."
    local line = scope.source:position(earlier.from)
    diagnostic.raise(scope.source, item, message, item.name, item.body and "block" or "argument", line)
  end
  target.seen[entry] = item
  if item.expression then
    local decoded = attribute_value(
      item.expression,
      entry.type,
      entry.field,
      scope,
      entry.nullable and entry.type.kind ~= "duration"
    )
    value.check_free_form(scope.source, item, entry.free_form and decoded)
    if decoded ~= nil then
      result[name] = decoded
    end
    return
  end
  scopes.spend(scope, ITEM_STEPS, item)
  local decoded = decoder.report:try(item, block_value, decoder, item, entry, scope)
  if repeats then
    result[name] = result[name] or {}
    result[name][entry.type.kind == "list" and #result[name] + 1 or item.labels[1]] = decoded
  else
    result[name] = decoded
  end
end

---@param decoder hcl.Decoder
---@param target hcl.Target
---@param item hcl.Item
---@param scope hcl.Scope
local function decode_any_item(decoder, target, item, scope)
  local report = decoder.report
  local before = #report.problems
  if item.name == "dynamic" and item.body and not target.entries.dynamic then
    report:try(item, content.expand, item, target.entries, scope, function(block, inner)
      local open = table.remove(report.blocks)
      report:try(nil, decode_item, decoder, target, block, inner)
      table.insert(report.blocks, open)
      return #report.problems == before
    end)
    return
  end
  report:try(nil, decode_item, decoder, target, item, scope)
  local entry = #report.problems > before and target.entries[item.name]
  for i = before + 1, entry and entry.field.secret and #report.problems or 0 do
    report.problems[i].secret = true
  end
end

---@param decoder hcl.Decoder
---@param owner hcl.Item  the block, or the whole file
---@param record string
---@param scope hcl.Scope
---@param result table
---@return table result
function decode_record(decoder, owner, record, scope, result)
  local shape, before = layout.of(record), #decoder.report.problems
  local target = { entries = shape.entries, result = result, seen = {} }
  for _, item in ipairs(content.items(owner.body, shape.entries, scope.source)) do
    decode_any_item(decoder, target, item, scope)
  end
  if #decoder.report.problems > before then
    return result
  end
  for _, entry in ipairs(shape.required) do
    if not target.seen[entry] then
      local message = 'Missing required %s: "%s" must be set.'
      diagnostic.raise(
        scope.source,
        owner,
        message,
        entry.attribute and "argument" or "block",
        layout.name(entry.field)
      )
    end
  end
  local own, extra = shape.record.hcl_finish, decoder.finish and decoder.finish[record]
  local refusal = own and own(result) or extra and extra(result)
  if refusal then
    diagnostic.raise(scope.source, owner, "%s", refusal)
  end
  return result
end

--- Reports all the errors that it can find, up to a limit.
---@param body hcl.Body
---@param record string
---@param scope hcl.Scope
---@param options? hcl.DecodeOptions
---@return table? value
---@return string? errors
function decode.body(body, record, scope, options)
  local decoder = { report = reports.new(), finish = options and options.finish }
  return decoder.report:finish(
    decoder.report:try(nil, decode_record, decoder, { body = body }, record, scope, {})
  )
end

return decode
