--- Address templates, as go-sockaddr writes them: Go templates with functions of their own, such as
--- `{{ GetAllInterfaces | include "network" "10.0.0.0/8" | attr "address" }}`.
local diagnostic = require("hcl.diagnostic")
local functions = require("config.sockaddr.functions")
local json = require("json")
local template = require("template")

local sockaddr = {}

---@param name string
---@param machine sockaddr.Address[]
---@param ... any
---@return any
local function call(name, machine, ...)
  local definition, arguments = functions[name], table.pack(...)
  for position = 1, math.max(#definition, arguments.n) do
    local argument = arguments[position]
    local given = math.type(argument) or type(argument)
    if definition[position] ~= (given == "table" and "addresses" or given) then
      error(("it takes %s"):format(#definition > 0 and table.concat(definition, ", ") or "no arguments"), 0)
    elseif given == "table" and argument.bytes then
      arguments[position] = { argument }
    end
  end
  local result, problem = diagnostic.protect(definition.run, machine, table.unpack(arguments))
  return type(result) == "table" and json.array(result) or result or error(problem, 0)
end

---@param text string
---@param machine sockaddr.Address[]
---@return string?, string?
local function expand(text, machine)
  local bound = {}
  for name in pairs(functions) do
    bound[name] = function(...)
      return call(name, machine, ...)
    end
  end
  local parsed, problem = template.parse(text, { functions = bound, strict = true })
  if not parsed then
    local unknown = assert(problem):match('function "(.*)" not defined')
    return nil, unknown and problem .. "." .. diagnostic.suggest(unknown, functions) or problem
  end
  local result, failure = template.render(parsed, machine)
  -- An address that is printed whole comes out as a map.
  if result and (result == "[]" or result:find("map[", 1, true)) then
    return nil, 'it gives a list; end it with | attr "address"'
  end
  return result, failure
end

---@param text string
---@param machine sockaddr.Address[]? if not this one
---@return string?, string?
function sockaddr.expand(text, machine)
  local result, problem = expand(text, machine or require("config.sockaddr.machine").addresses())
  return result, problem and ("invalid template %s: %s"):format(text, (problem:gsub("^template: :", "")))
end

return sockaddr
