--- Calls the functions that expressions may use. Each family is loaded when one of its members is first called.
local convert = require("hcl.convert")
local diagnostic = require("hcl.diagnostic")
local eval = require("hcl.eval")
local scopes = require("hcl.scope")
local value = require("hcl.value")

local functions = {}

--- The parameters' types, from 1, and what to run on the converted arguments. Besides HCL's types there are
--- "integer", "sequence", "mapping", and "nullable", which is "any" that may be null too.
--- `run` refuses with `nil, why`.
---@class hcl.Function
---@field [integer] hcl.Type
---@field rest? hcl.Type     the type of any further arguments
---@field most? integer      arguments in all
---@field run fun(...): hcl.Value?, string?
---@field scoped? boolean    `run` gets the scope first
---@field lazy? boolean      `run` gets the scope, and expressions rather than values
---@field shallow? boolean   its work does not grow with the size of its arguments
---@field cost? integer      steps for each element that it takes or gives, if more than one

local families = {
  numeric = "abs ceil floor log max min parseint pow signum",
  text = "chomp indent join lower regex_replace replace split strlen strrev substr title trim trimprefix "
    .. "trimspace trimsuffix upper",
  format = "format formatlist",
  collection = "chunklist coalesce coalescelist compact contains distinct element flatten index keys length "
    .. "lookup reverse slice sort values zipmap",
  combine = "concat merge range setintersection setproduct setunion",
  conversion = "can convert try",
  encoding = "base64decode base64encode csvdecode jsondecode jsonencode urlencode",
  yaml = "yamldecode yamlencode",
  file = "abspath basename dirname file filebase64 fileexists fileset pathexpand",
  time = "formatdate timeadd",
  crypto = "bcrypt md5 rsadecrypt sha1 sha256 sha512 uuidv4 uuidv5",
  network = "cidrhost cidrnetmask cidrsubnet cidrsubnets",
}

--- Each function's family.
---@type table<string, string>
functions.family = {}
for family, names in pairs(families) do
  for name in names:gmatch("%S+") do
    functions.family[name] = family
  end
end

local CALL_STEPS, MOST_ARGUMENTS = 14, 100000

---@param item hcl.Value
---@param wanted hcl.Type
---@return hcl.Value? converted
---@return string? why
local function fit_argument(item, wanted)
  local kind = value.kind(item)
  if wanted == "nullable" then
    return item
  elseif kind == "null" then
    return nil, "it must not be null"
  elseif wanted == "sequence" or wanted == "mapping" then
    if not value["is_" .. wanted][kind] then
      return nil,
        ("a %s is required, not %s"):format(wanted == "sequence" and "list" or "map", value.describe(item))
    end
    return item
  elseif wanted ~= "integer" then
    return convert(item, wanted)
  end
  local converted, why = convert(item, "number")
  return converted and require("hcl.number").to_integer(converted),
    why or "a whole number of at most 64 bits is required"
end

---@param node hcl.Expression
---@param scope hcl.Scope
---@param evaluate fun(node: hcl.Expression, scope: hcl.Scope): hcl.Value
---@param lazy? boolean
---@return any[]
local function gather_arguments(node, scope, evaluate, lazy)
  local arguments = {}
  for i = 1, node.expand and #node - 1 or #node do
    if lazy then
      arguments[i] = node[i]
    else
      arguments[i] = evaluate(node[i], scope)
    end
  end
  if node.expand then
    local last = node[#node]
    local spread = evaluate(last, scope)
    if not value.is_sequence[value.kind(spread)] then
      diagnostic.raise(
        scope.source,
        last,
        "Invalid expanding argument value: a list is required, not %s.",
        value.describe(spread)
      )
    end
    scopes.spend(scope, 8 * #spread, node)
    for _, item in ipairs(spread) do
      arguments[#arguments + 1] = lazy and { kind = "literal", from = last.from, to = last.to, value = item }
        or item
    end
  end
  return arguments
end

---@param node hcl.Expression
---@param scope hcl.Scope
---@param definition hcl.Function
---@param count integer
local function check_count(node, scope, definition, count)
  local least, most = #definition, definition.most or definition.rest and math.maxinteger or #definition
  if count < least or count > most then
    local wanted = least == most and least or count < least and "at least " .. least or "at most " .. most
    local summary = count < least and "Not enough function arguments" or "Too many function arguments"
    diagnostic.raise(scope.source, node, "%s: %s takes %s, not %d.", summary, node.name, wanted, count)
  end
end

---@param node hcl.Expression
---@param scope hcl.Scope
---@param evaluate fun(node: hcl.Expression, scope: hcl.Scope): hcl.Value
---@return hcl.Value
function functions.call(node, scope, evaluate)
  local family = functions.family[node.name]
  if not family then
    local name = { from = node.from, to = node.from + #node.name - 1 }
    local problem = diagnostic.new(
      scope.source,
      name,
      "Call to unknown function: there is no %s.",
      diagnostic.quote(node.name)
    )
    problem.misspelt, problem.known = node.name, functions.family
    error(problem, 0)
  end
  local definition = require("hcl.functions." .. family)[node.name]
  local arguments = gather_arguments(node, scope, evaluate, definition.lazy)
  local cost = definition.shallow and 0 or definition.cost or 1
  check_count(node, scope, definition, #arguments)
  scopes.spend(scope, CALL_STEPS + #arguments, node)
  for i = 1, definition.lazy and 0 or #arguments do
    scopes.spend(scope, cost * value.size(arguments[i]), node)
    local converted, why = fit_argument(arguments[i], definition[i] or definition.rest)
    if converted == nil then
      diagnostic.raise(
        scope.source,
        node[math.min(i, #node)],
        "Invalid function argument for %s: %s.",
        node.name,
        why
      )
    end
    arguments[i] = converted
  end
  if #arguments > MOST_ARGUMENTS then
    diagnostic.past_limit(scope.source, node, "a function takes at most %d arguments.", MOST_ARGUMENTS)
  elseif definition.scoped or definition.lazy then
    table.insert(arguments, 1, scope)
  end
  return eval.at(scope, node, function()
    local result, why = definition.run(table.unpack(arguments))
    if result == nil then
      diagnostic.raise(nil, nil, "Error in function call: %s: %s.", node.name, why)
    end
    scopes.spend(scope, cost * value.size(result))
    return type(result) == "string" and value.normalize(result) or result
  end)
end

return functions
