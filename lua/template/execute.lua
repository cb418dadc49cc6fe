--- Runs a parsed template.
local builtins = require("template.builtins")
local tables = require("util.tables")
local values = require("template.values")

local MAX_CALL_DEPTH, MAX_ARGUMENTS = 100, 10000
local MAX_OUTPUT, MAX_HELD = 64 << 20, 128 << 20

---@class template.Run
---@field parsed template.Parsed
---@field output string[]
---@field size integer
---@field depth integer
---@field most_heap number in KiB

--- Each variable is a box, so that it can hold nil and be assigned from an inner scope.
---@alias template.Scope table<string, { [1]: any }>

---@param node template.Node
---@param format string
---@param ... any
local function fail(node, format, ...)
  error({ at = node.at, message = format:format(...) })
end

---@param run template.Run
---@param node template.Node
---@param value any
---@return any
local function follow_fields(run, node, value)
  for _, name in ipairs(node.fields or {}) do
    local kind = values.kind(value)
    if value ~= nil and kind ~= "map" and kind ~= "struct" then
      fail(
        node,
        kind == "nil" and "nil pointer evaluating .%s" or "can't evaluate field %s in type %s",
        name,
        kind
      )
    end
    local found = value and value[name]
    if found == nil and kind == "struct" then
      fail(node, "can't evaluate field %s in type %s", name, getmetatable(value).__name)
    elseif found == nil and run.parsed.options.strict then
      fail(node, "map has no entry for key %q", name)
    end
    value = found
  end
  return value
end

---@param run template.Run
---@param node template.Node
local function take_step(run, node)
  local step = run.parsed.options.step
  local problem = step and step()
  if problem then
    fail(node, "%s", problem)
  end
end

---@param call function
---@param ... any
---@return any
local function call_within_limits(call, ...)
  local given = 0
  for _, argument in pairs({ ... }) do
    given = given + values.size(argument)
  end
  values.check_size(given // 3) -- many join their arguments, and none needs more than three large ones
  local result = call(...)
  values.check_size(values.size(result))
  return result
end

--- Functions do not check each argument, so Lua may be the one to complain. Its words would mean nothing to a user.
---@param problem string
---@param arguments any[]
---@param count integer
---@return string
local function in_plain_words(problem, arguments, count)
  local cause = problem:match("^[^\n ]+%.lua:%d+: (.*)")
  if not cause or cause:find("not UTF-8", 1, true) then
    return cause and "the text is not UTF-8" or problem
  end
  local kinds = {}
  for position = 1, count do
    kinds[position] = values.kind(arguments[position])
  end
  return ("wrong number, type or value of arguments; got (%s)"):format(table.concat(kinds, ", "))
end

---@param run template.Run
---@param node template.Node
---@param name string
---@param call function
---@param arguments any[]
---@param count integer
---@return any
local function invoke(run, node, name, call, arguments, count)
  if count > MAX_ARGUMENTS then
    fail(node, "a function takes at most %d arguments", MAX_ARGUMENTS)
  end
  local ok, result = pcall(call_within_limits, call, table.unpack(arguments, 1, count))
  if not ok and type(result) ~= "string" then
    error(result, 0)
  elseif not ok then
    fail(node, "error calling %s: %s", name, in_plain_words(result, arguments, count))
  elseif
    collectgarbage("count") > run.most_heap
    and collectgarbage()
    and collectgarbage("count") > run.most_heap
  then
    fail(node, "its values take over %d MiB", MAX_HELD >> 20)
  end
  return result
end

---@param node template.Node
---@param value any
---@return string
local function printed(node, value)
  local ok, text = pcall(values.show, value)
  if not ok then
    fail(node, "%s", text)
  end
  return text --[[@as string]]
end

local pipeline, command

---@param run template.Run
---@param node template.Node
---@param dot any
---@param scope template.Scope
---@return any
local function operand(run, node, dot, scope)
  local value = node.value
  if node.kind == "dot" then
    value = dot
  elseif node.kind == "variable" then
    value = scope[node.name][1]
  elseif node.kind == "pipeline" then
    value = pipeline(run, node, dot, scope)
  elseif node.kind == "function" then
    return command(run, { node }, dot, scope)
  end
  return follow_fields(run, node, value)
end

---@param run template.Run
---@param operands template.Node[]
---@param dot any
---@param scope template.Scope
---@param piped { [1]: any }? the result of the command before
---@return any
function command(run, operands, dot, scope, piped)
  local head = operands[1]
  local call, name = head.call, head.name
  if head.kind ~= "function" or head.fields and head.fields[1] then
    -- Fields are looked up before arguments are given, since one may be a method.
    if head.kind == "function" then
      call = follow_fields(run, head, command(run, { tables.merge(head, { fields = {} }) }, dot, scope))
    else
      call = operand(run, head, dot, scope)
    end
    if type(call) ~= "function" or not head.fields or not head.fields[1] then
      return (operands[2] or piped) and fail(head, "can't give an argument to what is not a function") or call
    end
    name = head.fields[#head.fields]
  end
  local arguments, count = {}, #operands - 1
  local stops = head.call == builtins["and"] or head.call == builtins["or"]
  for position = 1, count do
    arguments[position] = operand(run, operands[position + 1], dot, scope)
    if stops and values.truth(arguments[position]) == (head.name == "or") then
      return arguments[position]
    end
  end
  arguments[count + 1] = piped and piped[1]
  return invoke(run, head, name, call, arguments, piped and count + 1 or count)
end

---@param node template.Node a pipeline
---@param scope template.Scope
---@param ... any
local function bind(node, scope, ...)
  for position, name in ipairs(node.targets or {}) do
    local box = node.declares and {} or scope[name]
    scope[name], box[1] = box, (select(position, ...))
  end
end

---@param run template.Run
---@param node template.Node
---@param dot any
---@param scope template.Scope
---@return any
function pipeline(run, node, dot, scope)
  local piped
  for _, operands in ipairs(node) do
    piped = { (command(run, operands, dot, scope, piped)) }
  end
  bind(node, scope, piped[1])
  return piped[1]
end

---@param outer template.Scope
---@return template.Scope
local function inside(outer)
  return setmetatable({}, { __index = outer })
end

---@alias template.Statement fun(run: template.Run, node: template.Node, dot: any, scope: template.Scope): string?

--- A statement returns "break" or "continue" to leave the body of a range.
---@type table<string, template.Statement>
local statements = {}

---@param run template.Run
---@param nodes template.Node[]?
---@param dot any
---@param scope template.Scope
---@return string? jump
local function list(run, nodes, dot, scope)
  for _, node in ipairs(nodes or {}) do
    take_step(run, node)
    local jump = statements[node.kind](run, node, dot, scope)
    if jump then
      return jump
    end
  end
end

---@param run template.Run
---@param node template.Node
---@param text string
local function emit(run, node, text)
  run.output[#run.output + 1], run.size = text, run.size + #text
  if run.size > MAX_OUTPUT then
    fail(node, "the output is over %d MiB", MAX_OUTPUT >> 20)
  end
end

function statements.text(run, node)
  emit(run, node, node.value)
end

function statements.print(run, node, dot, scope)
  local value = pipeline(run, node.pipeline, dot, scope)
  if not node.pipeline.targets then
    emit(run, node, value == nil and "<no value>" or printed(node, value))
  end
end

function statements.with(run, node, dot, scope)
  scope = inside(scope)
  local value = pipeline(run, node.pipeline, dot, scope)
  if not values.truth(value) then
    return list(run, node.otherwise, dot, scope)
  elseif node.kind == "with" then
    dot = value
  end
  return list(run, node.body, dot, scope)
end
statements["if"] = statements.with

function statements.range(run, node, dot, scope)
  scope = inside(scope)
  local subject = pipeline(run, node.pipeline, dot, scope)
  local kind = values.kind(subject)
  local keys = kind == "map" and tables.keys(subject)
  local count = keys and #keys
    or kind == "list" and #subject
    or kind == "int" and subject
    or kind == "nil" and 0
  if not count then
    fail(node, "range can't iterate over %s", printed(node, subject))
  elseif count <= 0 then
    return list(run, node.otherwise, dot, scope)
  end
  for position = 1, count do
    local key, item = keys and keys[position] or position - 1, position - 1
    if kind ~= "int" then
      item = subject[keys and key or position]
    end
    take_step(run, node)
    local own = inside(scope)
    bind(node.pipeline, own, select(#(node.pipeline.targets or {}) == 2 and 1 or 2, key, item))
    if list(run, node.body, item, own) == "break" then
      break
    end
  end
end

function statements.continue(_, node)
  return node.kind
end
statements["break"] = statements.continue

function statements.template(run, node, dot, scope)
  local body = run.parsed.defined[node.name] or fail(node, "no such template %q", node.name)
  local value = node.pipeline and pipeline(run, node.pipeline, dot, scope)
  run.depth = run.depth + 1
  if run.depth > MAX_CALL_DEPTH then
    fail(node, "templates call each other more than %d deep", MAX_CALL_DEPTH)
  end
  list(run, body, value, { ["$"] = { value } })
  run.depth = run.depth - 1
end

---@param parsed template.Parsed
---@param data any
---@return string
return function(parsed, data)
  local run = { parsed = parsed, output = {}, size = 0, depth = 0 }
  run.most_heap = collectgarbage("count") + (MAX_HELD >> 10)
  list(run, parsed.body, data, { ["$"] = { data } })
  return table.concat(run.output)
end
