--- Decodes HCL 1, or JSON, into a sparse record, as Nomad reads agent configuration and most small files.
---
--- The schema's attributes are those of hcl.decode, but the rules are looser: names match in any case, `a = { }`
--- is a block, a repeated block or list adds to the first, and a number or a bool may be quoted. There are also:
---   on a field    check = function(value) -> problem?    choices = { "a", "b" }    (neither applies to "")
---                 once = true           its block cannot be repeated
---   on a record   lenient = true        an unknown name gets a warning, not an error
---                 misplaced = { name = "where it belongs" }    likewise, for these names
---                 rest = "Field"        a map that takes the names that are not known
local diagnostic = require("hcl.diagnostic")
local layout = require("hcl.layout")
local reports = require("hcl.report")
local sources = require("hcl.source")
local values = require("hcl.legacy.values")

local legacy = {}

---@class hcl.LegacyDecoder
---@field source hcl.Source
---@field report hcl.Report
---@field warnings string[]

local fill_record

---@param decoder hcl.LegacyDecoder
---@param key hcl.Expression
---@param shape hcl.Layout
local function unknown_name(decoder, key, shape)
  local home, name = (shape.record.misplaced or {})[key.value], diagnostic.quote(key.value)
  local ignored = home or shape.record.lenient
  local format = ignored and "%s is not a setting here, and has no effect."
    or "Unsupported argument: %s is not expected here."
  local problem = diagnostic.new(decoder.source, key, format, name)
  problem.misspelt, problem.known = key.value, shape.entries
  problem.message = problem.message .. (home and (" It belongs in %s."):format(home) or "")
  -- The value of a misspelt name may be a secret.
  problem.secret = ignored or shape.has_secret
  if not ignored then
    error(problem, 0)
  elseif #decoder.warnings < require("hcl.limits").errors then
    table.insert(decoder.warnings, tostring(problem))
  end
end

---@param node hcl.Expression
---@return boolean
local function holds_labels(node)
  for i = 2, #node, 2 do
    if node[i].kind ~= "object" and not (node[i][1] and node[i][1].kind == "object") then
      return false
    end
  end
  return #node > 0
end

--- Calls `visit` with each body under a key, and its label if it takes one.
---@param source hcl.Source
---@param node hcl.Expression
---@param labelled boolean
---@param visit fun(body: hcl.Expression, label: string?)
local function each_block(source, node, labelled, visit)
  for _, object in ipairs(values.objects(source, node)) do
    if labelled and holds_labels(object) then
      for i = 1, #object, 2 do
        for _, body in ipairs(values.objects(source, object[i + 1])) do
          visit(body, object[i].value)
        end
      end
    else
      visit(object)
    end
  end
end

---@param decoder hcl.LegacyDecoder
---@param entry hcl.Entry
---@param key hcl.Expression
---@param node hcl.Expression
---@param result table
local function fill_blocks(decoder, entry, key, node, result)
  local name, label_field = entry.field.name, entry.labels[1]
  if result[name] and entry.field.once then
    diagnostic.raise(decoder.source, key, "Duplicate %s block: only one is allowed.", key.value)
  end
  result[name] = result[name] or {}
  each_block(decoder.source, node, label_field ~= nil, function(body, label)
    local target = result[name]
    if entry.type.kind == "list" then
      target = {}
      table.insert(result[name], target)
    end
    if label then
      target[label_field.name] = label
    end
    local block = { name = key.value, labels = { label } }
    decoder.report:try(block, fill_record, decoder, key, body, entry.record, target)
  end)
end

---@param decoder hcl.LegacyDecoder
---@param shape hcl.Layout
---@param key hcl.Expression
---@param node hcl.Expression
---@param result table
local function fill_field(decoder, shape, key, node, result)
  local entry = shape.entries[key.value] or shape.entries[key.value:lower()]
  if values.is_null(node) then
    return
  elseif not entry and shape.record.rest then
    local rest = result[shape.record.rest] or {}
    result[shape.record.rest], rest[key.value] = rest, values.free_form(decoder.source, node)
    require("hcl.value").check_free_form(decoder.source, key, rest[key.value], 2)
  elseif not entry then
    unknown_name(decoder, key, shape)
  elseif entry.record then
    fill_blocks(decoder, entry, key, node, result)
  else
    local name = entry.field.name
    local ok, decoded =
      diagnostic.catch(values.decode, decoder.source, node, entry.type, entry.field, result[name])
    if not ok then
      decoded.secret = entry.field.secret
      decoded.message = ("Invalid value for %s: %s"):format(key.value, decoded.message)
      error(decoded, 0)
    end
    if entry.free_form then
      require("hcl.value").check_free_form(decoder.source, key, decoded)
    end
    result[name] = decoded
  end
end

---@param decoder hcl.LegacyDecoder
---@param place hcl.Span?  of the block's name
---@param body hcl.Expression
---@param record string
---@param result table
---@return table result
function fill_record(decoder, place, body, record, result)
  local shape, before = layout.of(record), #decoder.report.problems
  for i = 1, #body, 2 do
    decoder.report:try(nil, fill_field, decoder, shape, body[i], body[i + 1], result)
  end
  if #decoder.report.problems > before then
    return result
  end
  for _, entry in ipairs(shape.required) do
    if (result[entry.field.name] or "") == "" then
      local message = 'Missing required argument: "%s" must be set.'
      diagnostic.raise(decoder.source, place, message, layout.name(entry.field))
    end
  end
  local refusal = shape.record.hcl_finish and shape.record.hcl_finish(result)
  if refusal then
    diagnostic.raise(decoder.source, place, "%s", refusal)
  end
  return result
end

---@param text string
---@param record string
---@param filename string
---@return table? value
---@return string? errors
---@return string[] warnings
function legacy.load(text, record, filename)
  local warnings = {}
  local result, errors = diagnostic.protect(function()
    local source = sources.new(text, filename)
    local body = sources.is_json(source) and require("hcl.json").parse(source)
      or require("hcl.legacy.parser").file(source)
    local decoder = { source = source, report = reports.new(), warnings = warnings }
    return decoder.report:finish(decoder.report:try(nil, fill_record, decoder, nil, body, record, {}))
  end)
  return result, errors, warnings
end

return legacy
