--- Address templates, as go-sockaddr writes them: text with pipelines such as
--- `{{ GetAllInterfaces | include "network" "10.0.0.0/8" | attr "address" }}`.
local diagnostic = require("hcl.diagnostic")
local functions = require("config.sockaddr.functions")

local sockaddr = {}

local DEEPEST = 20

---@class sockaddr.Reader
---@field text string
---@field at integer
---@field machine sockaddr.Address[]

---@param reader sockaddr.Reader
---@param pattern string with one capture
---@return string?
local function take(reader, pattern)
  local found, after = reader.text:match("^%s*" .. pattern .. "()", reader.at)
  reader.at = after or reader.at
  return found
end

---@param reader sockaddr.Reader
---@return string?
local function take_string(reader)
  if not take(reader, '(")') then
    return take(reader, "`([^`]*)`")
  end
  local parts = {}
  repeat
    local part, stop, following, after = reader.text:match('^([^"\\]*)(["\\])(.?)()', reader.at)
    if not part then
      diagnostic.raise(nil, nil, "a closing quote is missing")
    end
    parts[#parts + 1] = stop == '"' and part or part .. (({ n = "\n", t = "\t" })[following] or following)
    reader.at = stop == '"' and after - #following or after
  until stop == '"'
  return table.concat(parts)
end

---@param reader sockaddr.Reader
---@param name string
---@param arguments any[]
---@return any
local function call(reader, name, arguments)
  local definition = functions[name]
  if not definition then
    diagnostic.raise(nil, nil, "there is no function %s.%s", name, diagnostic.suggest(name, functions))
  end
  for position = 1, math.max(#definition, #arguments) do
    local given = math.type(arguments[position]) and "integer" or type(arguments[position])
    if definition[position] ~= (given == "table" and "addresses" or given) then
      local wanted = #definition > 0 and table.concat(definition, ", ") or "no arguments"
      diagnostic.raise(nil, nil, "%s takes %s", name, wanted)
    end
  end
  return definition.run(reader.machine, table.unpack(arguments))
end

local pipeline

---@param reader sockaddr.Reader
---@param depth integer
---@return any operand nil at the end of a command
local function operand(reader, depth)
  if depth < DEEPEST and take(reader, "(%()") then
    local inner = pipeline(reader, depth + 1)
    return take(reader, "(%))") and inner or diagnostic.raise(nil, nil, 'a ")" is missing')
  end
  local name = take(reader, "(%a%w*)")
  return name and call(reader, name, {}) or take_string(reader) or tonumber(take(reader, "([+-]?%d+)") or "")
end

---@param reader sockaddr.Reader
---@param depth integer
---@return any
function pipeline(reader, depth)
  local result
  repeat
    local name, arguments = take(reader, "(%a%w*)"), {}
    repeat
      local argument = operand(reader, depth)
      arguments[#arguments + 1] = argument
    until not argument
    arguments[#arguments + 1] = result
    if not name and (result or #arguments ~= 1) then
      diagnostic.raise(nil, nil, "a function's name is expected at character %d", reader.at)
    end
    result = name and call(reader, name, arguments) or arguments[1]
  until not take(reader, "(|)")
  return result
end

---@param reader sockaddr.Reader
---@return string
local function expand(reader)
  local text, parts = reader.text, {}
  while true do
    local opening = text:find("{{", reader.at, true)
    parts[#parts + 1] = text:sub(reader.at, (opening or 0) - 1)
    if not opening then
      return table.concat(parts)
    end
    reader.at = opening + 2
    if text:find("^%-%s", reader.at) then
      parts[#parts], reader.at = parts[#parts]:match("^(.*%S)") or "", reader.at + 1
    end
    local result = pipeline(reader, 0)
    if not take(reader, "(%-}})%s*") and not take(reader, "(}})") then
      diagnostic.raise(nil, nil, '"}}" is expected at character %d', reader.at)
    elseif type(result) == "table" then
      diagnostic.raise(nil, nil, 'it gives a list; end it with | attr "address"')
    end
    parts[#parts + 1] = tostring(result)
  end
end

---@param text string
---@param machine sockaddr.Address[]? if not this one
---@return string?, string?
function sockaddr.expand(text, machine)
  machine = machine or require("config.sockaddr.machine").addresses()
  local result, problem = diagnostic.protect(expand, { text = text, at = 1, machine = machine })
  return result, problem and ("invalid template %s: %s"):format(text, problem)
end

return sockaddr
