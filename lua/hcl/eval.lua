--- Evaluates expressions.
local convert = require("hcl.convert")
local diagnostic = require("hcl.diagnostic")
local limits = require("hcl.limits")
local number = require("hcl.number")
local scopes = require("hcl.scope")
local traverse = require("hcl.traverse")
local types = require("hcl.types")
local value = require("hcl.value")

local spend = scopes.spend

local eval = {}

-- What the dearer operations take from the budget; a plain one takes one step.
local COLLECTION_STEPS, ERROR_STEPS = 6, 20

---@type table<string, fun(node: hcl.Expression, scope: hcl.Scope): hcl.Value>
local rules = {}

---@param node hcl.Expression
---@param scope hcl.Scope
---@return hcl.Value
local function evaluate(node, scope)
  local context = scope.context
  context.steps = context.steps - 1
  if context.steps < 0 then
    spend(scope, 0, node)
  end
  return rules[node.kind](node, scope)
end

--- Converts the value of `node`, which may not be null, to a primitive type.
---@param item hcl.Value
---@param wanted string
---@param node hcl.Span
---@param scope hcl.Scope
---@param summary string
---@return hcl.Value
local function require_type(item, wanted, node, scope, summary)
  local kind = value.kind(item)
  if kind == wanted then
    return item
  elseif kind == "null" then
    diagnostic.raise(scope.source, node, "%s: a %s is required, not null.", summary, wanted)
  end
  local converted, why = convert(item, wanted)
  if converted == nil then
    diagnostic.raise(scope.source, node, "%s: %s.", summary, why)
  end
  spend(scope, value.size(item) + value.size(converted), node)
  return converted
end

---@param node hcl.Expression
---@param wanted string
---@param scope hcl.Scope
---@param summary string
---@return hcl.Value
local function evaluate_as(node, wanted, scope, summary)
  return require_type(evaluate(node, scope), wanted, node, scope, summary)
end

--- Evaluates where an error is an answer. Limits still raise.
---@param node hcl.Expression
---@param scope hcl.Scope
---@return boolean ok
---@return hcl.Value|hcl.Diagnostic result
function eval.attempt(node, scope)
  local ok, result = diagnostic.attempt(evaluate, node, scope)
  spend(scope, ok and 1 or ERROR_STEPS, node)
  return ok, result
end

function rules.literal(node)
  return node.value
end

function rules.group(node, scope)
  return evaluate(node.inner, scope)
end

---@param node hcl.Expression  a reference
---@param text string          of its file
---@return string interpolation  with the spaces that it had inside its braces, if it had braces
local function as_written(node, text)
  local before = text:sub(math.max(node.from - 32, 1), node.from - 1):match("%${( *)$")
  local after = before and text:sub(node.to + 1, node.to + 32):match("^( *)}")
  return "${" .. (before or "") .. text:sub(node.from, node.to) .. (after or "") .. "}"
end

function rules.variable(node, scope)
  local holder = scope
  while holder and holder.variables[node.name] == nil do
    holder = holder.parent
  end
  if not holder then
    if not scope.context.pass_undefined then
      local problem =
        diagnostic.new(scope.source, node, "Variables not allowed: only a constant can stand here.")
      problem.hint = ("If it is text, write %s."):format(diagnostic.quote(scope.source:slice(node)))
      error(problem, 0)
    end
    spend(scope, (node.to - node.from) // limits.bytes_per_element, node)
    return as_written(node, scope.source.text)
  end
  local item = holder.variables[node.name]
  if node[1] then
    return traverse.steps(item, node, scope, evaluate)
  elseif type(item) == "table" and item.growing then
    -- `local`, while its members are still being evaluated.
    local copy = {}
    for name, field in pairs(item.fields) do
      copy[name] = field
      spend(scope, 1, node)
    end
    return value.object(copy)
  end
  return item
end

function rules.path(node, scope)
  return traverse.steps(evaluate(node.base, scope), node, scope, evaluate)
end

function rules.call(node, scope)
  if not scope.context.functions then
    diagnostic.raise(scope.source, node, "Function calls not allowed: only a constant can stand here.")
  end
  return require("hcl.functions").call(node, scope, evaluate)
end

function rules.json_string(node, scope)
  return require("hcl.json").evaluate_string(node, scope, evaluate)
end

function rules.tuple(node, scope)
  local elements = {}
  spend(scope, COLLECTION_STEPS, node)
  for i = 1, #node do
    elements[i] = evaluate(node[i], scope)
  end
  return value.tuple(elements)
end

function rules.ambiguous_key(node, scope)
  local problem =
    diagnostic.new(scope.source, node, "Ambiguous attribute key: this could be a name or a reference.")
  local text = scope.source:slice(node)
  problem.hint = ('For the name, write "%s". For the value it refers to, write (%s).'):format(text, text)
  error(problem, 0)
end

function rules.object(node, scope)
  local fields = {}
  spend(scope, COLLECTION_STEPS + #node, node)
  for i = 1, #node, 2 do
    local name = evaluate_as(node[i], "string", scope, "Incorrect key type")
    if node.unique and fields[name] ~= nil then
      diagnostic.raise(
        scope.source,
        node[i],
        "Duplicate object attribute: %s is already set.",
        diagnostic.quote(name)
      )
    end
    fields[name] = evaluate(node[i + 1], scope)
  end
  return value.object(fields)
end

--- Calls `visit` for each element of a loop's collection, with a scope that holds the loop's variables.
---@param node hcl.Expression
---@param scope hcl.Scope
---@param visit fun(inner: hcl.Scope)
local function loop(node, scope, visit)
  local collection = evaluate(node.collection, scope)
  if type(collection) ~= "table" or not collection.size then
    local message = "Iteration over non-iterable value: a collection is required, not %s."
    diagnostic.raise(scope.source, node.collection, message, value.describe(collection))
  end
  local variables = {}
  local inner = scopes.child(scope, variables)
  spend(scope, 2 * COLLECTION_STEPS, node)
  for key, item in value.each(collection) do
    spend(scope, collection.fields and 4 or 1, node)
    if node.key_name then
      variables[node.key_name] = key
    end
    variables[node.value_name] = item
    if not node.condition or evaluate_as(node.condition, "bool", inner, "Invalid 'for' condition") then
      visit(inner)
    end
  end
end

rules["for"] = function(node, scope)
  local results = {}
  loop(node, scope, function(inner)
    if not node.key then
      results[#results + 1] = evaluate(node.result, inner)
      return
    end
    local name = evaluate_as(node.key, "string", inner, "Invalid object key")
    local earlier = results[name]
    spend(scope, node.grouped and COLLECTION_STEPS or 2, node)
    if node.grouped then
      results[name] = earlier or {}
      table.insert(results[name], evaluate(node.result, inner))
    elseif earlier ~= nil then
      local message =
        'Duplicate object key: %s is made twice. To gather the values in a list, put "..." after the value.'
      diagnostic.raise(scope.source, node.key, message, diagnostic.quote(name))
    else
      results[name] = evaluate(node.result, inner)
    end
  end)
  for name, group in pairs(node.grouped and results or {}) do
    results[name] = value.tuple(group)
  end
  return node.key and value.object(results) or value.tuple(results)
end

function rules.unary(node, scope)
  if node.operator == "!" then
    return not evaluate_as(node.operand, "bool", scope, "Invalid operand")
  end
  local operand = evaluate_as(node.operand, "number", scope, "Invalid operand")
  spend(scope, value.size(operand), node)
  return number.negate(operand)
end

---@type table<string, table<integer, boolean>>
local orders = {
  ["<"] = { [-1] = true },
  ["<="] = { [-1] = true, [0] = true },
  [">"] = { [1] = true },
  [">="] = { [0] = true, [1] = true },
}

function rules.binary(node, scope)
  local result = evaluate(node[1], scope)
  for i = 2, #node, 2 do
    local operator, operand = node[i], node[i + 1]
    if operator == "==" or operator == "!=" then
      local right = evaluate(operand, scope)
      spend(scope, math.min(value.size(result), value.size(right)), node)
      result = types.equal_values(result, right) == (operator == "==")
    elseif operator == "&&" or operator == "||" then
      -- Both sides are evaluated, and an error in either counts.
      local left = require_type(result, "bool", node[i - 1], scope, "Invalid operand")
      local right = evaluate_as(operand, "bool", scope, "Invalid operand")
      result = operator == "&&" and left and right or operator == "||" and (left or right)
    else
      local left = require_type(result, "number", node[i - 1], scope, "Invalid operand")
      local right = evaluate_as(operand, "number", scope, "Invalid operand")
      if orders[operator] then
        result = orders[operator][number.compare(left, right)] == true
      else
        local why
        result, why = number.apply(operator, left, right)
        if not result then
          diagnostic.raise(scope.source, node, "Operation failed: %s.", why)
        end
      end
      spend(scope, value.size(left) + value.size(right) + value.size(result) - 2, node)
    end
  end
  return result
end

--- The branch that is not taken may fail. If it does not, it has a say in the type of the result.
function rules.conditional(node, scope)
  local taken, other = node.if_true, node.if_false
  if not evaluate_as(node.condition, "bool", scope, "Incorrect condition type") then
    taken, other = other, taken
  end
  local result = evaluate(taken, scope)
  local ok, alternative = eval.attempt(other, scope)
  if not ok or (type(result) ~= "table" and type(result) == type(alternative)) then
    return result
  end
  spend(scope, 3 * (value.size(result) + value.size(alternative)), node)
  local unified = types.unify({ types.of(result), types.of(alternative) })
  local converted, why = nil, nil
  if unified then
    converted, why = convert(result, unified)
  end
  if converted == nil then
    why = why or ("no type fits both %s and %s"):format(value.describe(result), value.describe(alternative))
    diagnostic.raise(scope.source, node, "Inconsistent conditional result types: %s.", why)
  end
  return converted
end

---@param parts (string|hcl.Expression)[]
---@param scope hcl.Scope
---@param output { bytes: integer, [integer]: string }
local function expand(parts, scope, output)
  for _, part in ipairs(parts) do
    local kind = type(part) == "table" and part.kind
    if kind == "template_if" then
      local holds = evaluate_as(part.condition, "bool", scope, "Incorrect condition type")
      expand(holds and part.parts or part.otherwise or {}, scope, output)
    elseif kind == "template_for" then
      loop(part --[[@as hcl.Expression]], scope, function(inner)
        expand(part.parts, inner, output)
      end)
    else
      local text = kind
          and evaluate_as(
            part --[[@as hcl.Expression]],
            "string",
            scope,
            "Invalid template interpolation value"
          )
        or part
      output[#output + 1], output.bytes = text, output.bytes + #text
      value.check_length(output.bytes)
      spend(scope, 1 + #text // limits.bytes_per_element)
    end
  end
end

function rules.template(node, scope)
  local output = { bytes = 0 }
  expand(node.parts, scope, output)
  return value.normalize(table.concat(output))
end

--- Calls `action`. An error that it raises with no place of its own gets that of `span`.
---@param scope hcl.Scope
---@param span hcl.Span
---@param action function
---@param ... any
---@return any result
function eval.at(scope, span, action, ...)
  local ok, result = diagnostic.catch(action, ...)
  if not ok then
    if not result.from then
      result.source, result.from, result.to = scope.source, span.from, span.to
    end
    error(result, 0)
  end
  return result
end

--- Raises a diagnostic if the expression has no value.
---@param node hcl.Expression
---@param scope hcl.Scope
---@return hcl.Value
function eval.expression(node, scope)
  if node.kind == "literal" then
    return node.value
  end
  return eval.at(scope, node, evaluate, node, scope)
end

--- Raises unless the expression's value converts to a string, number or bool, as wanted.
---@param node hcl.Expression
---@param wanted string
---@param scope hcl.Scope
---@return hcl.Value
function eval.primitive(node, wanted, scope)
  return require_type(eval.expression(node, scope), wanted, node, scope, "Unsuitable value type")
end

return eval
