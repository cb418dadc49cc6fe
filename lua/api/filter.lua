--- Filter expressions for lists, such as `Status == "running" and "web" in Name`. Selectors are
--- checked against the record's schema when the expression is compiled.
local json = require("json")
local lpeg = require("lpeg")
local schema = require("schema")

local filter = {}

local MOST_LENGTH = 8192

local C, Cc, Ct, P, R, S, V = lpeg.C, lpeg.Cc, lpeg.Ct, lpeg.P, lpeg.R, lpeg.S, lpeg.V
local space, letter, digit = S(" \t\r\n") ^ 0, R("az", "AZ"), R("09")
local inner = letter + digit + S("_/")

---@param text string
---@return any
local function word(text)
  return P(text) * -inner * space
end

local quoted = C('"' * ("\\" * P(1) + (1 - P('"'))) ^ 0 * '"')
    / function(text)
      return json.decode(text) or text:sub(2, -2)
    end
  + "`" * C((1 - P("`")) ^ 0) * "`"
local step = "." * C(inner ^ 1) + "[" * space * quoted * space * "]"
local selector = Ct(C(letter * inner ^ 0) * step ^ 0) * space
local value = (quoted + C(P("-") ^ -1 * digit ^ 1 * ("." * digit ^ 1) ^ -1) + C(letter * (inner + ".") ^ 0))
  * space
local negated = word("not") * Cc(true) + Cc(false)

-- Each test is { operator, selector, negated, value }.
local comparison = Ct(Cc("equals") * selector * (P("==") * Cc(false) + P("!=") * Cc(true)) * space * value)
  + Ct(Cc("empty") * selector * word("is") * negated * word("empty"))
  + Ct(Cc("null") * selector * word("is") * negated * word("nil"))
  + Ct(Cc("contains") * selector * negated * word("contains") * value)
  + Ct(Cc("matches") * selector * negated * word("matches") * value)
  + value
    * negated
    * word("in")
    * selector
    / function(item, is_negated, path)
      return { "contains", path, is_negated, item }
    end

local GRAMMAR = space
  * P({
    "any",
    any = Ct(Cc("any") * V("all") * (word("or") * V("all")) ^ 0),
    all = Ct(Cc("all") * V("one") * (word("and") * V("one")) ^ 0),
    one = Ct(Cc("not") * word("not") * V("one")) + "(" * space * V("any") * ")" * space + comparison,
  })
  * lpeg.Cp()

--- The type that a selector ends at; its names become the keys that Lua tables have.
---@param record string
---@param path any[]
---@return string? kind, string? problem
local function resolve(record, path)
  local expression, shown = schema.parse(record), table.concat(path, ".")
  for position, name in ipairs(path) do
    local field = expression.name and schema.get(expression.name).by_name[name]
    if field and not field.secret then
      expression = schema.parse(field.type)
    elseif expression.kind == "list" and math.tointeger(tonumber(name)) then
      expression, path[position] = assert(expression.element), tonumber(name) + 1
    elseif expression.kind == "map" then
      expression = assert(expression.element)
    elseif expression.kind ~= "any" then
      return nil, ("%s has no %s"):format(record, shown)
    end
    expression = expression.kind == "optional" and assert(expression.element) or expression
  end
  return expression.kind
end

---@param found any
---@param text string
---@return boolean
local function equals(found, text)
  if type(found) == "number" then
    return found == tonumber(text)
  end
  return type(found) ~= "table" and found ~= nil and tostring(found) == text
end

---@type table<string, fun(found: any, operand: any): boolean>
local TESTS = { equals = equals }

function TESTS.empty(found)
  return found == nil or found == "" or found == json.null or type(found) == "table" and not next(found)
end

function TESTS.null(found)
  return found == nil or found == json.null
end

function TESTS.contains(found, text)
  if type(found) ~= "table" then
    return type(found) == "string" and found:find(text, 1, true) ~= nil
  end
  for _, item in ipairs(found) do
    if equals(item, text) then
      return true
    end
  end
  return found[text] ~= nil
end

function TESTS.matches(found, pattern)
  return type(found) == "string" and pattern:match(found) and true or false
end

--- The kinds of field that a test makes no sense for.
local UNFIT = {
  equals = { list = true, map = true, record = true },
  contains = { bool = true, int = true, uint = true, float = true, record = true },
  matches = { bool = true, int = true, uint = true, float = true, record = true, list = true, map = true },
  empty = {},
  null = {},
}

---@param node table
---@param record string
---@return (fun(subject: table): boolean)?, string?
local function compile_test(node, record)
  ---@type string, any[], boolean, any
  local operator, path, is_negated, operand = table.unpack(node)
  local shown = table.concat(path, ".")
  local kind, problem = resolve(record, path)
  if kind and UNFIT[operator][kind] then
    problem = ("%s is a %s, which cannot be tested in that way"):format(shown, kind)
  elseif operator == "matches" and not problem then
    operand, problem = require("core.regex").compile(operand)
  end
  return not problem and function(found)
    for _, key in ipairs(path) do
      if type(found) ~= "table" then
        found = nil
        break
      end
      found = found[key]
    end
    return TESTS[operator](found, operand) ~= is_negated
  end or nil,
    problem
end

---@param node table
---@param record string
---@return (fun(subject: table): boolean)?, string?
local function compile(node, record)
  local operator, parts = node[1], {}
  if TESTS[operator] then
    return compile_test(node, record)
  end
  for position = 2, #node do
    local part, problem = compile(node[position], record)
    if not part then
      return nil, problem
    end
    parts[position - 1] = part
  end
  local decisive = operator ~= "all"
  return function(subject)
    for _, part in ipairs(parts) do
      if part(subject) == decisive then
        return operator == "any"
      end
    end
    return operator ~= "any"
  end
end

---@param text string
---@param record string what the selectors refer to
---@return (fun(subject: table): boolean)?, string?
function filter.compile(text, record)
  if #text > MOST_LENGTH then
    return nil, ("it is longer than %d bytes"):format(MOST_LENGTH)
  end
  local parsed, tree, stop = pcall(lpeg.match, GRAMMAR, text)
  if not parsed then
    return nil, "it is nested too deeply"
  elseif not tree or stop <= #text then
    return nil, ("cannot understand it from column %d"):format(stop or 1)
  end
  return compile(tree, record)
end

return filter
