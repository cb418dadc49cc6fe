--- Reads a body's items the same way in either syntax, and expands `dynamic` blocks.
local convert = require("hcl.convert")
local diagnostic = require("hcl.diagnostic")
local eval = require("hcl.eval")
local scopes = require("hcl.scope")
local tables = require("util.tables")
local value = require("hcl.value")

local content = {}

--- What a body may hold, by name. hcl.Entry is one such.
---@alias hcl.Expected table<string, { attribute: boolean?, block: boolean?, label_count: integer? }>

local BLOCK_STEPS = 30

--- JSON does not say which properties are blocks, so `expected` does.
---@param body hcl.Body
---@param expected hcl.Expected
---@param source hcl.Source
---@return hcl.Item[]
function content.items(body, expected, source)
  return body.json and require("hcl.json").items(body.json, expected, source) or body
end

--- The items of a body that holds only attributes, of any name. Raises if it holds a block.
---@param body hcl.Body
---@param source hcl.Source
---@return hcl.Item[]
function content.attributes(body, source)
  local items = content.items(body, {}, source)
  for _, item in ipairs(items) do
    if item.body then
      local problem =
        diagnostic.new(source, item, "Unexpected block: only `name = value` lines can stand here.")
      problem.hint = require("hcl.rewrite").block_as_attribute(source, item)
      error(problem, 0)
    end
  end
  return items
end

---@param item hcl.Item
---@param expected hcl.Expected
---@param source hcl.Source
local function refuse_form(item, expected, source)
  local summary = item.body and "Unsupported block type" or "Unsupported argument"
  local name, rewrite = diagnostic.quote(item.name), require("hcl.rewrite")
  if not expected[item.name] then
    local problem = diagnostic.new(source, item, "%s: %s is not expected here.", summary, name)
    problem.misspelt, problem.known = item.name, expected
    error(problem, 0)
  end
  local problem = diagnostic.new(
    source,
    item,
    "%s: %s is %s.",
    summary,
    name,
    item.body and "an argument, not a block" or "a block, not an argument"
  )
  problem.hint = item.body and rewrite.block_as_attribute(source, item)
    or rewrite.attribute_as_block(source, item)
  error(problem, 0)
end

--- Raises unless the item is expected, in the form that it has and with as many labels.
---@param item hcl.Item
---@param expected hcl.Expected
---@param source hcl.Source
function content.check(item, expected, source)
  local entry = expected[item.name]
  if not entry or not entry[item.body and "block" or "attribute"] then
    refuse_form(item, expected, source)
  end
  local wanted = entry.label_count or 0
  if item.body and #item.labels ~= wanted then
    local summary = #item.labels > wanted and "Extraneous label" or "Missing name"
    local count = wanted == 0 and "no label" or wanted == 1 and "one label" or wanted .. " labels"
    diagnostic.raise(source, item, "%s for %s: this block takes %s.", summary, item.name, count)
  end
end

--- Reads a body whose few names are fixed, and raises at the first mistake.
---@param owner hcl.Item  the block
---@param expected table<string, { attribute: boolean?, block: boolean?, label_count: integer?, required: boolean? }>
---@param source hcl.Source
---@return table<string, any> found  an attribute's expression, or a list of blocks
function content.pick(owner, expected, source)
  local found = {}
  for _, item in ipairs(content.items(owner.body, expected, source)) do
    content.check(item, expected, source)
    found[item.name] = item.expression or found[item.name] or {}
    if item.body then
      table.insert(found[item.name], item)
    end
  end
  for _, name in ipairs(tables.keys(expected)) do
    if expected[name].required and not found[name] then
      diagnostic.raise(
        source,
        owner,
        'Missing required %s: "%s" must be set.',
        expected[name].block and "block" or "argument",
        name
      )
    end
  end
  return found
end

local dynamic_body = {
  for_each = { attribute = true, required = true },
  iterator = { attribute = true },
  labels = { attribute = true },
  content = { block = true, required = true },
}

---@param node hcl.Expression
---@param source hcl.Source
---@return string
local function iterator_name(node, source)
  if node.kind == "json_string" then
    return node.value
  elseif node.kind ~= "variable" or node[1] then
    diagnostic.raise(source, node, "Invalid dynamic iterator name: it must be one bare name, without quotes.")
  end
  return node.name
end

---@param node? hcl.Expression
---@param scope hcl.Scope
---@return string[]
local function dynamic_labels(node, scope)
  if not node then
    return {}
  end
  local labels, why = convert(eval.expression(node, scope), { kind = "list", element = "string" })
  for _, label in ipairs(labels or {}) do
    why = why or type(label) ~= "string" and "a label cannot be null" or nil
  end
  if why then
    diagnostic.raise(scope.source, node, "Invalid dynamic block label: %s.", why)
  end
  return labels
end

--- Calls `visit` with each block that a `dynamic` block makes, and the scope to read it in, until it returns false.
---@param dynamic hcl.Item
---@param expected hcl.Expected
---@param scope hcl.Scope
---@param visit fun(block: hcl.Item, scope: hcl.Scope): boolean
function content.expand(dynamic, expected, scope, visit)
  local source, name = scope.source, dynamic.labels[1]
  content.check(dynamic, { dynamic = { block = true, label_count = 1 } }, source)
  if not (expected[name] and expected[name].block) then
    local problem = diagnostic.new(
      source,
      dynamic,
      "Unsupported block type: there is no block %s here.",
      diagnostic.quote(name)
    )
    problem.misspelt, problem.known = name, expected
    error(problem, 0)
  end
  local parts = content.pick(dynamic, dynamic_body, source)
  if parts.content[2] then
    diagnostic.raise(source, parts.content[2], "Extraneous dynamic content block: only one is allowed.")
  end
  local collection = eval.expression(parts.for_each, scope)
  if type(collection) ~= "table" or not collection.size then
    local message = "Invalid dynamic for_each value: a collection is required, not %s."
    diagnostic.raise(source, parts.for_each, message, value.describe(collection))
  end
  local iterator = parts.iterator and iterator_name(parts.iterator, source) or name
  scopes.spend(scope, BLOCK_STEPS, dynamic)
  for key, item in value.each(collection) do
    scopes.spend(scope, BLOCK_STEPS, dynamic)
    local inner =
      scopes.child(scope, { [iterator] = eval.at(scope, dynamic, value.object, { key = key, value = item }) })
    local labels = dynamic_labels(parts.labels, inner)
    if
      not visit(
        { name = name, from = dynamic.from, to = dynamic.to, labels = labels, body = parts.content[1].body },
        inner
      )
    then
      break
    end
  end
end

return content
