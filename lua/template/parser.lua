--- Builds a template's tree. Names of functions and variables are checked here, before anything runs.
local builtins = require("template.builtins")
local scan = require("template.scanner")

local MAX_NESTING = 60

--- A statement ("text", "print", "if", "with", "range", "template", "break", "continue") or an operand
--- ("literal", "dot", "variable", "function", "pipeline"), which may be followed by `fields`.
---@class template.Node
---@field kind string
---@field at integer
---@field [any] any

---@class template.Parser
---@field tokens template.Token[]
---@field position integer
---@field variables string[] those in scope
---@field functions table<string, function>
---@field defined table<string, template.Node[]>
---@field depth integer
---@field in_loop boolean
local Parser = {}
Parser.__index = Parser

local CONSTANTS = { ["true"] = { true }, ["false"] = { false }, ["nil"] = {} }
local ENDS_COMMAND = { ["|"] = true, [")"] = true, close = true }

---@param ahead integer?
---@return template.Token
function Parser:peek(ahead)
  return self.tokens[math.min(self.position + (ahead or 0), #self.tokens)]
end

---@param message string
---@param token template.Token?
function Parser:fail(message, token)
  error({ at = (token or self:peek()).at, message = message })
end

---@param kind string
---@param value any
---@return template.Token?
function Parser:accept(kind, value)
  local token = self:peek()
  if token.kind == kind and (value == nil or token.value == value) then
    self.position = self.position + 1
    return token
  end
end

---@param kind string
---@param wanted string
---@return template.Token
function Parser:expect(kind, wanted)
  return self:accept(kind) or self:fail("expected " .. wanted) --[[@as template.Token]]
end

---@param change integer
function Parser:nest(change)
  self.depth = self.depth + change
  if self.depth > MAX_NESTING then
    self:fail(("nested more than %d deep"):format(MAX_NESTING))
  end
end

---@param token template.Token
function Parser:check_variable(token)
  for _, name in ipairs(self.variables) do
    if name == token.value then
      return
    end
  end
  self:fail(("undefined variable %q"):format(token.value), token)
end

---@return template.Node
function Parser:term()
  local token = self:peek()
  local kind, value, at = token.kind, token.value, token.at
  self.position = self.position + 1
  if kind == "literal" then
    return { kind = "literal", value = value, at = at }
  elseif kind == "." or kind == "field" then
    return { kind = "dot", fields = kind == "field" and { value } or nil, at = at }
  elseif kind == "variable" then
    self:check_variable(token)
    return { kind = "variable", name = value, at = at }
  elseif kind == "(" then
    local inner = self:pipeline()
    self:expect(")", "a closing parenthesis")
    return inner
  elseif kind ~= "word" then
    self:fail(ENDS_COMMAND[kind] and "missing value" or ("unexpected %q"):format(value), token)
  elseif CONSTANTS[value] then
    return { kind = "literal", value = CONSTANTS[value][1], at = at }
  end
  local call = self.functions[value]
    or builtins[value]
    or self:fail(("function %q not defined"):format(value), token)
  return { kind = "function", name = value, call = call, at = at }
end

---@return template.Node[] operands
function Parser:command()
  local operands = {}
  repeat
    local operand = self:term()
    while self:peek().kind == "field" and not self:peek().spaced do
      operand.fields = operand.fields or {}
      table.insert(operand.fields, self:expect("field", "a field").value)
    end
    operands[#operands + 1] = operand
  until ENDS_COMMAND[self:peek().kind]
  return operands
end

---@param in_range boolean? it may declare two variables
---@return template.Node
function Parser:pipeline(in_range)
  self:nest(1)
  local node, targets = { kind = "pipeline", at = self:peek().at }, {}
  local after = self:peek().kind == "variable" and self:peek(1).kind
  if after == ":=" or after == "=" or after == "," and in_range then
    targets[1] = self:expect("variable", "a variable")
    targets[2] = self:accept(",") and self:expect("variable", "a variable")
    node.declares = not self:accept("=") and self:expect(":=", ":=") ~= nil
  end
  repeat
    node[#node + 1] = self:command()
  until not self:accept("|")
  for position, target in ipairs(targets) do
    node.targets = node.targets or {}
    node.targets[position] = target.value
    self.variables[#self.variables + 1] = node.declares and target.value or nil
    self:check_variable(target)
  end
  self:nest(-1)
  return node
end

--- Reads the rest of an `if`, `with` or `range`.
---@param keyword template.Token
---@return template.Node
function Parser:control(keyword)
  local kind, in_scope, in_loop = keyword.value, #self.variables, self.in_loop
  local node = { kind = kind, at = keyword.at, pipeline = self:pipeline(kind == "range") }
  self:expect("close", "the end of the action")
  self.in_loop = in_loop or kind == "range"
  local ending
  node.body, ending = self:list()
  self.in_loop = in_loop
  local chained = ending == "else" and kind ~= "range" and self:accept("word", kind)
  if chained then
    node.otherwise = { self:control(chained) }
  else
    if ending == "else" then
      self:expect("close", "the end of the action")
      node.otherwise, ending = self:list()
    end
    self:finish(ending, keyword)
  end
  self.variables = { table.unpack(self.variables, 1, in_scope) }
  return node
end

---@param ending string?
---@param keyword template.Token
function Parser:finish(ending, keyword)
  if ending ~= "end" then
    self:fail(("this %s has no {{end}}"):format(keyword.value), keyword)
  end
  self:expect("close", "the end of the action")
end

--- Reads the rest of a `template`, `block` or `define`.
---@param keyword template.Token
---@return template.Node?
function Parser:named(keyword)
  local node = { kind = "template", at = keyword.at, name = self:expect("literal", "a name in quotes").value }
  node.pipeline = keyword.value ~= "define" and self:peek().kind ~= "close" and self:pipeline() or nil
  self:expect("close", "the end of the action")
  if keyword.value ~= "template" then
    local variables, in_loop = self.variables, self.in_loop
    self.variables, self.in_loop = { "$" }, false
    local body, ending = self:list()
    self:finish(ending, keyword)
    self.defined[node.name], self.variables, self.in_loop = body, variables, in_loop
  end
  return keyword.value ~= "define" and node or nil
end

---@param keyword template.Token
---@return template.Node
function Parser:jump(keyword)
  if not self.in_loop then
    self:fail(("{{%s}} outside {{range}}"):format(keyword.value), keyword)
  end
  self:expect("close", "the end of the action")
  return { kind = keyword.value, at = keyword.at }
end

local STATEMENTS = {
  ["if"] = Parser.control,
  with = Parser.control,
  range = Parser.control,
  template = Parser.named,
  block = Parser.named,
  define = Parser.named,
  ["break"] = Parser.jump,
  continue = Parser.jump,
}

---@return template.Node[]
---@return "end"|"else"|nil ending the keyword at which it stopped
function Parser:list()
  self:nest(1)
  local nodes, ending = {}, nil
  while not ending and self:peek().kind ~= "eof" do
    local text = self:accept("text")
    local token = not text and self:expect("open", "an action") and self:peek()
    local word = token and token.kind == "word" and token.value
    if text then
      nodes[#nodes + 1] = text
    elseif word == "end" or word == "else" then
      ending = self:expect("word", word).value
    elseif STATEMENTS[word] then
      nodes[#nodes + 1] = STATEMENTS[word](self, self:expect("word", "a keyword"))
    else
      nodes[#nodes + 1] = { kind = "print", at = self:peek().at, pipeline = self:pipeline() }
      self:expect("close", "the end of the action")
    end
  end
  self:nest(-1)
  return nodes, ending
end

---@param source string
---@param options template.Options
---@return template.Parsed
return function(source, options)
  local parser = setmetatable({
    tokens = scan(source, options.left or "{{", options.right or "}}"),
    position = 1,
    variables = { "$" },
    functions = options.functions or {},
    defined = {},
    depth = 0,
    in_loop = false,
  }, Parser)
  local body, ending = parser:list()
  if ending then
    parser:fail(("unexpected {{%s}}"):format(ending), parser:peek(-1))
  end
  return { source = source, options = options, body = body, defined = parser.defined }
end
