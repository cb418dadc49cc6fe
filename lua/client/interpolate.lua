--- The strings of a driver's `config` are HCL templates, evaluated when the task starts.
local tables = require("util.tables")

local interpolate = {}

--- Turns dotted names into nested objects. Where one name is the start of another, the longer wins.
---@param flat table<string, string>
---@return table<string, hcl.Value>
local function nest(flat)
  local value, root = require("hcl.value"), {}
  for name, text in pairs(flat) do
    local holder, last = root, nil
    for part in name:gmatch("[^.]+") do
      if last then
        holder[last] = type(holder[last]) == "table" and holder[last] or {}
        holder = holder[last]
      end
      last = part
    end
    if last then
      holder[last] = holder[last] or text
    end
  end
  local function seal(fields, depth)
    for name, field in pairs(fields) do
      if type(field) == "table" then
        fields[name] = depth < 16 and value.object(seal(field, depth + 1)) or nil
      end
    end
    return fields
  end
  seal(root, 1).env = value.object(flat)
  return root
end

---@param text string
---@param flat table<string, string>
---@return any value, string? problem
local function evaluate(text, flat)
  local ok, result = require("hcl.diagnostic").catch(function()
    local source = require("hcl.source").new(text, "config", true)
    local scope = require("hcl.scope").new(source, { variables = nest(flat), functions = true })
    return require("hcl.value").to_lua(
      require("hcl.eval").expression(require("hcl.parser").template(source), scope)
    )
  end)
  if not ok then
    local unknown = result.message:find("^Variables not allowed") and (result.hint or ""):match('".*"')
    return nil, unknown and ("There is no variable named %s."):format(unknown) or result.message
  end
  return result
end

--- A function from a template to its value, or to `nil, message`.
---@param env table<string, string>
---@param node table<string, string>
---@return fun(text: string): any, string?
function interpolate.with(env, node)
  return function(text)
    -- Nearly every template holds only plain, known names, and those need no HCL to be loaded.
    local plain = not (text:find("%{", 1, true) or text:find("$${", 1, true))
    local result = text:gsub("%${([%w_.-]*)(}?)", function(name, closed)
      local value = closed ~= "" and (node[name] or env[name]) or nil
      plain = plain and value ~= nil
      return value
    end)
    if plain then
      return result
    end
    return evaluate(text, tables.merge(env, node))
  end
end

return interpolate
