--- Functions whose arguments are expressions, and not their values.
local convert = require("hcl.convert")
local eval = require("hcl.eval")
local scopes = require("hcl.scope")
local value = require("hcl.value")

---@type table<string, hcl.Function>
local conversion = {}

conversion.can = {
  "any",
  lazy = true,
  run = function(scope, node)
    return (eval.attempt(node, scope))
  end,
}

conversion.try = {
  "any",
  rest = "any",
  lazy = true,
  shallow = true,
  run = function(scope, ...)
    local ok, result
    for _, node in ipairs({ ... }) do
      ok, result = eval.attempt(node, scope)
      if ok then
        return result
      end
    end
    return nil, "no expression succeeded; the last failed with: " .. result.message:gsub("%.$", "")
  end,
}

conversion.convert = {
  "any",
  "any",
  lazy = true,
  run = function(scope, node, type_node)
    local item = eval.expression(node, scope)
    scopes.spend(scope, 2 * value.size(item) + type_node.to - type_node.from)
    return convert(item, require("hcl.type_expression")(type_node, scope.source, true))
  end,
}

return conversion
