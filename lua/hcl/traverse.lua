--- Steps into values: attributes, indexes and splats.
local convert = require("hcl.convert")
local diagnostic = require("hcl.diagnostic")
local number = require("hcl.number")
local scopes = require("hcl.scope")
local types = require("hcl.types")
local value = require("hcl.value")

local traverse = {}

---@param item hcl.Value
---@param name string
---@param scope hcl.Scope
---@param span hcl.Span
---@param summary string
---@return hcl.Value
local function field(item, name, scope, span, summary)
  local found = item.fields[name]
  if found == nil then
    local problem =
      diagnostic.new(scope.source, span, "%s: there is no %s here.", summary, diagnostic.quote(name))
    problem.misspelt, problem.known = name, item.fields
    error(problem, 0)
  end
  return found
end

---@param item hcl.Value
---@param key hcl.Value
---@param scope hcl.Scope
---@param span hcl.Span
---@return hcl.Value
local function index(item, key, scope, span)
  local kind = value.kind(item)
  if not value.is_mapping[kind] and kind ~= "tuple" and kind ~= "list" then
    diagnostic.raise(scope.source, span, "Invalid index: %s has no indexes.", value.describe(item))
  end
  local converted, why = convert(key, item.fields and "string" or "number")
  if converted == nil or value.kind(key) == "null" then
    diagnostic.raise(scope.source, span, "Invalid index: %s.", why or "the key is null")
  elseif item.fields then
    return field(item, converted, scope, span, "Invalid index")
  end
  local position = number.to_integer(converted)
  if not position or position < 0 or position >= #item then
    local message = "Invalid index: a %s of length %d has no element %s."
    diagnostic.raise(scope.source, span, message, kind, #item, number.format(converted):sub(1, 24))
  end
  return item[position + 1]
end

--- Applies `steps[first]` to `steps[last]`.
---@param item hcl.Value
---@param steps hcl.Expression
---@param first integer
---@param last integer
---@param scope hcl.Scope
---@param evaluate fun(node: hcl.Expression, scope: hcl.Scope): hcl.Value
---@param depth integer  of splats
---@return hcl.Value
local function walk(item, steps, first, last, scope, evaluate, depth)
  local at = first
  scopes.spend(scope, last - first + 2, steps)
  while at <= last do
    local step, kind = steps[at], value.kind(item)
    if step.key then
      item = index(item, evaluate(step.key, scope), scope, step)
    elseif step.name then
      if not value.is_mapping[kind] then
        diagnostic.raise(
          scope.source,
          step,
          "Unsupported attribute: %s has no attributes.",
          value.describe(item)
        )
      end
      item = field(item, step.name, scope, step, "Unsupported attribute")
    else
      value.check_depth(depth)
      -- [*] applies all the later steps to each element, .* only those written with a dot.
      local stop = step.splat == "full" and last or at
      while stop < last and (steps[stop + 1].name or steps[stop + 1].dotted) do
        stop = stop + 1
      end
      local elements, results = value.is_sequence[kind] and item or kind == "null" and {} or { item }, {}
      for i = 1, #elements do
        results[i] = walk(elements[i], steps, at + 1, stop, scope, evaluate, depth + 1)
      end
      local is_list = kind == "list" or kind == "set"
      item = is_list and value.list(results, #results > 0 and types.of(results[1]) or "any")
        or value.tuple(results)
      at = stop
    end
    at = at + 1
  end
  return item
end

---@param item hcl.Value
---@param steps hcl.Expression
---@param scope hcl.Scope
---@param evaluate fun(node: hcl.Expression, scope: hcl.Scope): hcl.Value
---@return hcl.Value
function traverse.steps(item, steps, scope, evaluate)
  return walk(item, steps, 1, #steps, scope, evaluate, 0)
end

return traverse
