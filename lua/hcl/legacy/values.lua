--- Turns the nodes of an HCL 1 or JSON file into values of a schema's types, records aside.
local diagnostic = require("hcl.diagnostic")
local layout = require("hcl.layout")
local number = require("hcl.number")

local values = {}

local BOOLS = { ["true"] = true, ["1"] = true, t = true, ["false"] = false, ["0"] = false, f = false }

---@param node hcl.Expression
---@return boolean
function values.is_null(node)
  return type(node.value) == "table" and node.value.kind == "null"
end

---@param source hcl.Source
---@param node hcl.Expression
---@param wanted string
---@return any nothing
local function mismatch(source, node, wanted)
  return diagnostic.raise(source, node, "%s is required.", wanted)
end

--- One block, or a list of them as JSON writes it.
---@param source hcl.Source
---@param node hcl.Expression
---@return hcl.Expression[]
function values.objects(source, node)
  local objects = node.kind == "tuple" and node or { node }
  for _, object in ipairs(objects) do
    if object.kind ~= "object" then
      diagnostic.raise(source, object, "Unsuitable value type: a block in braces is required.")
    end
  end
  return objects
end

---@param source hcl.Source
---@param node hcl.Expression
---@param into table
---@return table into
local function free_map(source, node, into)
  for i = 1, #node, 2 do
    local name, item = node[i].value, values.free_form(source, node[i + 1])
    if node[i + 1].kind == "object" and type(into[name]) == "table" and into[name][1] then
      table.insert(into[name], item[1])
    else
      into[name] = item
    end
  end
  return into
end

--- A block becomes a list of maps, as it does in a job's `config`.
---@param source hcl.Source
---@param node hcl.Expression
---@return any
function values.free_form(source, node)
  if node.kind == "object" then
    return { free_map(source, node, {}) }
  elseif node.kind ~= "tuple" then
    return require("hcl.value").to_lua(node.value)
  end
  local list = require("json").array()
  for i, item in ipairs(node) do
    list[i] = item.kind == "object" and free_map(source, item, {}) or values.free_form(source, item)
  end
  return list
end

--- By kind: the value of a scalar's text, or nil and what is wanted.
---@type table<string, fun(text: string, node: hcl.Expression): any, string?>
local scalars = {
  string = function(text)
    return text
  end,
  bool = function(text)
    return BOOLS[text:lower()], "true or false"
  end,
  int = function(text, node)
    local parsed = type(node.value) == "string" and number.parse(text) or node.value
    return number.to_integer(parsed), "a whole number"
  end,
  float = function(text)
    local parsed = number.parse(text)
    return parsed and not number.is_infinite(parsed) and number.to_float(parsed) or nil, "a number"
  end,
  duration = function(text)
    return text == "" and 0 or require("util.duration").parse(text:sub(1, 200)), 'a duration such as "30s"'
  end,
}
scalars.uint = scalars.int

--- Tests a scalar against its field's `min`, `max`, `choices` and `check`.
---@param field table
---@param item any
---@return string? problem
function values.check(field, item)
  if item == "" then
    return nil
  elseif field.min and item < field.min then
    return ("it must be at least %s"):format(field.min)
  elseif field.max and item > field.max then
    return ("it must be at most %s"):format(field.max)
  elseif field.choices and not require("util.tables").set(field.choices)[item] then
    return ('it must be one of "%s"'):format(table.concat(field.choices, '", "'))
  end
  return field.check and field.check(item)
end

---@param source hcl.Source
---@param node hcl.Expression
---@param parsed table  from `schema.parse`
---@param field table
---@param earlier any   a list or map that this adds to
---@return any
function values.decode(source, node, parsed, field, earlier)
  parsed = layout.plain(parsed)
  if parsed.kind == "any" then
    return values.free_form(source, node)
  elseif parsed.kind == "list" then
    local list = earlier or {}
    for _, item in ipairs(node.kind == "tuple" and node or mismatch(source, node, "a list in brackets")) do
      list[#list + 1] = values.decode(source, item, parsed.element, field)
    end
    return list
  elseif parsed.kind == "map" then
    local map = earlier or {}
    for _, object in ipairs(values.objects(source, node)) do
      if parsed.element.kind == "any" then
        free_map(source, object, map)
      end
      for i = 1, parsed.element.kind == "any" and 0 or #object, 2 do
        map[object[i].value] = values.decode(source, object[i + 1], parsed.element, field)
      end
    end
    return map
  elseif node.value == nil then
    mismatch(source, node, "a single value, not a block or a list,")
  end
  local text = type(node.value) == "string" and node.value
    or values.is_null(node) and ""
    or source:slice(node)
  local item, wanted = scalars[parsed.kind](text, node)
  if item == nil then
    mismatch(source, node, wanted --[[@as string]])
  end
  local problem = values.check(field, item)
  if problem then
    diagnostic.raise(source, node, "%s.", problem)
  end
  return item
end

return values
