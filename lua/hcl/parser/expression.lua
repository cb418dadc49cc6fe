--- Parses one expression. Chains of operators and of steps are lists, so that only real nesting is deep.
local cursor = require("hcl.parser.cursor")
local diagnostic = require("hcl.diagnostic")
local number = require("hcl.number")
local template = require("hcl.parser.template")
local value = require("hcl.value")

local accept, enter, expect, leave, peek =
  cursor.accept, cursor.enter, cursor.expect, cursor.leave, cursor.peek

--- By kind:
---   literal      value
---   variable     name, [steps]
---   path         base, [steps], each { name }, { key } or { splat = "full" | "attribute" }
---   call         name, [arguments], expand
---   tuple        [elements]
---   object       [key, value, key, value ...]
---   for          key_name, value_name, collection, key (objects only), result, grouped, condition
---   unary        operator, operand
---   binary       [operand, operator, operand ...], all of one precedence
---   conditional  condition, if_true, if_false
---   group        inner
---   template     parts: strings, expressions, template_if and template_for
---@class hcl.Expression: hcl.Span
---@field kind string
---@field [string] any
---@field [integer] any

local precedence =
  { ["||"] = 1, ["&&"] = 2, ["=="] = 3, ["!="] = 3, ["+"] = 5, ["-"] = 5, ["*"] = 6, ["/"] = 6, ["%"] = 6 }
for _, operator in ipairs({ "<", "<=", ">", ">=" }) do
  precedence[operator] = 4
end

local constants = { ["true"] = true, ["false"] = false, null = value.null }

---@type hcl.ParseExpression
local expression

--- Parses expressions with commas between them into `node`, up to `closer` or an ellipsis.
---@param tokens hcl.Cursor
---@param node hcl.Expression
---@param closer string
local function parse_list(tokens, node, closer)
  while peek(tokens) ~= closer do
    node[#node + 1] = expression(tokens)
    if not accept(tokens, ",") then
      break
    end
  end
end

---@param tokens hcl.Cursor  after the "for"
---@param from integer
---@param closer string
---@return hcl.Expression
local function parse_for(tokens, from, closer)
  local summary = "Invalid 'for' expression"
  local node = { kind = "for", from = from, to = from, value_name = cursor.name(tokens, summary) }
  if accept(tokens, ",") then
    node.key_name, node.value_name = node.value_name, cursor.name(tokens, summary)
  end
  if not cursor.keyword(tokens, "in") then
    cursor.fail(tokens, summary, '"in"')
  end
  node.collection = expression(tokens)
  expect(tokens, ":", summary)
  if closer == "}" then
    node.key = expression(tokens)
    expect(tokens, "=>", summary)
  end
  node.result = expression(tokens)
  node.grouped = closer == "}" and accept(tokens, "...")
  if cursor.keyword(tokens, "if") then
    node.condition = expression(tokens)
  end
  expect(tokens, closer, summary)
  return node
end

---@param tokens hcl.Cursor
---@param from integer
---@return hcl.Expression
local function parse_tuple(tokens, from)
  if cursor.keyword(tokens, "for") then
    return parse_for(tokens, from, "]")
  end
  local node = { kind = "tuple", from = from, to = from }
  parse_list(tokens, node, "]")
  expect(tokens, "]", "Missing item separator", 'a comma or "]"')
  return node
end

---@param tokens hcl.Cursor
---@return hcl.Expression key  a bare word stands for itself
local function parse_key(tokens)
  local word = tokens.kind == "name" and tokens:token()
  local key = expression(tokens)
  if word and key.to - key.from + 1 == #word then
    return { kind = "literal", from = key.from, to = key.to, value = value.normalize(word) }
  elseif word and key.kind == "variable" then
    -- Not a mistake of syntax: `fmt` takes such a file.
    return { kind = "ambiguous_key", from = key.from, to = key.to }
  end
  return key
end

---@param tokens hcl.Cursor
---@param from integer
---@return hcl.Expression
local function parse_object(tokens, from)
  if cursor.keyword(tokens, "for") then
    return parse_for(tokens, from, "}")
  end
  local node = { kind = "object", from = from, to = from }
  while peek(tokens) ~= "}" do
    tokens.multiline = false
    local key = parse_key(tokens)
    if not accept(tokens, "=") and not accept(tokens, ":") then
      local problem = cursor.mismatch(tokens, "Missing key/value separator", '"="')
      problem.hint = tokens.kind == "{" and require("hcl.rewrite").block_in_object(tokens.source, key) or nil
      error(problem, 0)
    end
    node[#node + 1] = key
    node[#node + 1] = expression(tokens)
    if tokens.kind ~= "}" and not accept(tokens, ",") then
      expect(tokens, "newline", "Missing attribute separator", 'a comma, a new line or "}"')
    end
    tokens.multiline = true
  end
  tokens:advance()
  return node
end

---@param tokens hcl.Cursor
---@param from integer
---@return hcl.Expression
local function parse_group(tokens, from)
  local node = { kind = "group", from = from, to = from, inner = expression(tokens) }
  expect(tokens, ")", "Unbalanced parentheses")
  return node
end

---@param tokens hcl.Cursor
---@param from integer
---@return hcl.Expression
local function parse_arguments(tokens, from)
  local node = { kind = "call", from = from, to = from }
  parse_list(tokens, node, ")")
  node.expand = #node > 0 and accept(tokens, "...") or nil
  expect(tokens, ")", "Missing argument separator", node.expand and '")"' or 'a comma or ")"')
  return node
end

---@param tokens hcl.Cursor
---@param from integer
---@return hcl.Expression step
local function parse_index(tokens, from)
  local step = accept(tokens, "*") and { splat = "full" } or { key = expression(tokens) }
  step.from = from
  expect(tokens, "]", "Missing close bracket on index")
  return step
end

--- Parses what an opening bracket starts. Inside it, newlines mean nothing.
---@param tokens hcl.Cursor  on the bracket
---@param parse fun(tokens: hcl.Cursor, from: integer): hcl.Expression
---@param from integer
---@return hcl.Expression
local function bracketed(tokens, parse, from)
  local outer = enter(tokens, true)
  tokens:advance()
  local node = parse(tokens, from)
  leave(tokens, outer)
  node.to = tokens.last
  return node
end

---@param tokens hcl.Cursor
---@return hcl.Expression
local function parse_number(tokens)
  local parsed, why = number.parse(tokens:token())
  if not parsed then
    local problem = diagnostic.new(tokens.source, tokens, "Invalid number literal: %s.", why)
    problem.hint = ("If it is text, write %s."):format(diagnostic.quote(tokens:token()))
    error(problem, 0)
  end
  local node = { kind = "literal", from = tokens.from, to = tokens.to, value = parsed }
  tokens:advance()
  return node
end

---@param tokens hcl.Cursor
---@return hcl.Expression
local function parse_name(tokens)
  local from, to, name = tokens.from, tokens.to, tokens:token()
  tokens:advance()
  while accept(tokens, "::") do
    name = name:sub(1, 200) .. "::" .. cursor.name(tokens, "Missing function name")
    if peek(tokens) ~= "::" and tokens.kind ~= "(" then
      cursor.fail(tokens, "Missing open parenthesis", '"("')
    end
  end
  if tokens.kind == "(" then
    local node = bracketed(tokens, parse_arguments, from)
    node.name = name
    return node
  elseif constants[name] ~= nil then
    return { kind = "literal", from = from, to = to, value = constants[name] }
  end
  return { kind = "variable", from = from, to = to, name = name }
end

local brackets = { ["("] = parse_group, ["["] = parse_tuple, ["{"] = parse_object }

---@param tokens hcl.Cursor
---@return hcl.Expression
local function parse_term(tokens)
  local kind, from = tokens.kind, tokens.from
  if kind == "string" then
    local to = tokens.to
    tokens:advance()
    return {
      kind = "literal",
      from = from,
      to = to,
      value = value.normalize(tokens.text:sub(from + 1, to - 1)),
    }
  elseif kind == "number" then
    return parse_number(tokens)
  elseif kind == "name" then
    return parse_name(tokens)
  elseif kind == "open_quote" or kind == "open_heredoc" then
    return template.parse(tokens, expression)
  elseif brackets[kind] then
    return bracketed(tokens, brackets[kind], from)
  end
  local problem = cursor.mismatch(tokens, "Invalid expression", "a value")
  local fraction = tokens.text:match("^%.%d+", from)
  problem.hint = fraction and ("Write 0%s, with a digit before the point."):format(fraction:sub(1, 40))
  error(problem, 0)
end

---@param tokens hcl.Cursor  on the dot
---@return hcl.Expression step
local function parse_dot(tokens)
  local step = { from = tokens.from }
  tokens:advance()
  if accept(tokens, "*") then
    step.splat = "attribute"
  elseif tokens.kind ~= "number" then
    step.name = value.normalize(cursor.name(tokens, "Invalid attribute name"))
  elseif tokens:token():find(".", 1, true) then
    diagnostic.raise(
      tokens.source,
      tokens,
      "Invalid legacy index syntax: write two indexes in a row as [0][1]."
    )
  else
    step.key, step.dotted = parse_number(tokens), true
  end
  step.to = tokens.last
  return step
end

--- A variable keeps the steps after it that are fixed in the source, as in `meta["rack"].id`: if it is not
--- defined, all of that passes through as text.
---@param tokens hcl.Cursor
---@param base hcl.Expression
---@return hcl.Expression
local function parse_steps(tokens, base)
  local node = base
  while peek(tokens) == "." or tokens.kind == "[" do
    local step = tokens.kind == "." and parse_dot(tokens) or bracketed(tokens, parse_index, tokens.from)
    local fixed = step.name or (step.key and step.key.kind == "literal")
    if node == base and not (fixed and base.kind == "variable") then
      node = { kind = "path", from = base.from, to = base.to, base = base }
    end
    node[#node + 1], node.to = step, step.to
  end
  return node
end

---@param tokens hcl.Cursor
---@return hcl.Expression
local function parse_operand(tokens)
  local operator = peek(tokens)
  if operator ~= "-" and operator ~= "!" then
    return parse_steps(tokens, parse_term(tokens))
  end
  local from, outer = tokens.from, enter(tokens, tokens.multiline)
  tokens:advance()
  local operand = parse_operand(tokens)
  leave(tokens, outer)
  return { kind = "unary", from = from, to = operand.to, operator = operator, operand = operand }
end

---@param tokens hcl.Cursor
---@param weakest integer  operators that bind less tightly are left to the caller
---@return hcl.Expression
local function parse_binary(tokens, weakest)
  local node = parse_operand(tokens)
  local level = precedence[peek(tokens)]
  while level and level >= weakest do
    node = { kind = "binary", from = node.from, to = node.to, node }
    while precedence[peek(tokens)] == level do
      node[#node + 1] = tokens.kind
      tokens:advance()
      node[#node + 1] = parse_binary(tokens, level + 1)
    end
    node.to, level = node[#node].to, precedence[tokens.kind]
  end
  return node
end

---@param tokens hcl.Cursor
---@return hcl.Expression
function expression(tokens)
  local condition = parse_binary(tokens, 1)
  if not accept(tokens, "?") then
    return condition
  end
  local outer = enter(tokens, tokens.multiline)
  local if_true = expression(tokens)
  expect(tokens, ":", "Missing false expression in conditional")
  local if_false = expression(tokens)
  leave(tokens, outer)
  local from, to = condition.from, if_false.to
  return {
    kind = "conditional",
    from = from,
    to = to,
    condition = condition,
    if_true = if_true,
    if_false = if_false,
  }
end

return expression
