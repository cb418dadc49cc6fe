--- The modules that a sandbox is given.
local api = require("scripting.declaration")
local tables = require("util.tables")

local libraries = {}

local compiled = {}

--- One of the product's own modules, compiled. No script's bytecode is ever loaded.
---@param name string
---@return string
function libraries.bytecode(name)
  for _, search in ipairs(compiled[name] and {} or package.searchers) do
    local loader = search(name)
    compiled[name] = compiled[name] or type(loader) == "function" and string.dump(loader) or nil
  end
  return compiled[name]
end

--- What `require` needs inside a sandbox.
---@param name any
---@return string|{ functions: string[], values: table }
function libraries.describe(name)
  local library = tables.find(api.libraries, "name", name)
  if not library then
    local names = tables.map(api.libraries, function(each)
      return each.name
    end)
    error(("a script cannot require %q, only %s"):format(tostring(name), table.concat(names, ", ")), 0)
  elseif not library.outside then
    return libraries.bytecode(name)
  end
  local description = { functions = {}, values = {} }
  for _, member in ipairs(library.members) do
    local value = require(name)[member[1]]
    if type(value) == "function" then
      table.insert(description.functions, member[1])
    else
      description.values[member[1]] = value
    end
  end
  return description
end

---@param name string
---@param ok boolean
---@param ... any
---@return any ...
local function named_errors(name, ok, ...)
  if not ok then
    error(("%s: %s"):format(name, (tostring((...)):gsub("^[%w_./-]+%.lua:%d+: ", ""))), 0)
  end
  return ...
end

---@param name string
---@param member string
---@param ... any
---@return any ...
function libraries.call(name, member, ...)
  assert(tables.find(tables.find(api.libraries, "name", name).members, 1, member))
  return named_errors(name .. "." .. member, pcall(require(name)[member], ...))
end

return libraries
