--- Evaluates local values, each after those that it refers to.
local diagnostic = require("hcl.diagnostic")
local eval = require("hcl.eval")

local locals = {}

---@param node table
---@param root string
---@param source hcl.Source
---@param found string[]
local function collect(node, root, source, found)
  if node.kind == "literal" then
    return
  elseif node.kind == "json_string" then
    if node.value:find("[$%%]{") then
      require("hcl.json").within_string(node, source, "template", function(inner)
        collect(inner, root, source, found)
      end)
    end
    return
  elseif node.kind == "variable" and node.name == root and node[1] then
    found[#found + 1] = node[1].name or node[1].key.value
  end
  for _, child in pairs(node) do
    if type(child) == "table" then
      collect(child, root, source, found)
    end
  end
end

--- The names that follow `root.` in an expression.
---@param node hcl.Expression
---@param root string
---@param source hcl.Source
---@return string[]
function locals.references(node, root, source)
  local found = {}
  collect(node, root, source, found)
  return found
end

---@param definition hcl.Item
---@param scope hcl.Scope
---@param waiting table<string, any>  the locals whose evaluation has begun and not ended
---@return hcl.Value
local function evaluate(definition, scope, waiting)
  local ok, result = diagnostic.catch(eval.expression, definition.expression, scope)
  if ok then
    return result
  elseif result.known == scope.variables["local"].fields and waiting[result.misspelt] then
    result.message, result.known =
      ("Cycle in local values: local.%s depends on itself."):format(result.misspelt), nil
  end
  error(result, 0)
end

--- Sets `local` in the scope. Raises at the first error, since later ones would only repeat it.
---@param definitions hcl.Item[]  of two with one name, the later counts
---@param scope hcl.Scope
function locals.define(definitions, scope)
  local by_name, values, waiting = {}, {}, {}
  scope.variables["local"] = { kind = "object", fields = values, growing = true }
  for _, definition in ipairs(definitions) do
    by_name[definition.name] = definition
  end
  -- The stack is explicit because a chain of locals may be as long as the file allows.
  for _, definition in ipairs(definitions) do
    local stack = { definition.name }
    while #stack > 0 and values[definition.name] == nil do
      local name = stack[#stack]
      waiting[name] = waiting[name] or locals.references(by_name[name].expression, "local", scope.source)
      local needed = table.remove(waiting[name])
      if needed == nil then
        values[name] = evaluate(by_name[name], scope, waiting)
        waiting[name], stack[#stack] = nil, nil
      elseif by_name[needed] and values[needed] == nil and not waiting[needed] then
        stack[#stack + 1] = needed
      end
    end
  end
end

return locals
