--- Query parameters: the request field that each one sets, and its text form.
local OPTIONS = require("api.options")
local duration = require("util.duration")
local schema = require("schema")
local tables = require("util.tables")
local url = require("net.url")

local parameters = {}

---@class api.Parameter
---@field field string
---@field inner string? the field inside `field`, for a dotted path
---@field kind string
---@field list boolean it may be given several times

local BOOLEANS = { ["1"] = true, t = true, ["true"] = true, ["0"] = false, f = false, ["false"] = false }

--- Programs match on these.
local COMPLAINTS = { index = "Invalid index", wait = "Invalid wait time" }

---@type table<api.Method, table<string, api.Parameter>>
local of_method = setmetatable({}, {
  __index = function(known, method)
    local found = {}
    for name, path in pairs(tables.merge(OPTIONS, method.query)) do
      local field, inner = path:match("^([^.]+)%.?(.*)$")
      local declared = schema.get(method.body_record).by_name[field]
        or schema.get(method.request_record).by_name[field]
      local expression = schema.parse(declared.type)
      if inner ~= "" then
        expression = schema.parse(schema.get((expression.element or expression).text).by_name[inner].type)
      end
      found[name] = { field = field, inner = inner ~= "" and inner or nil }
      found[name].kind = (expression.element or expression).kind
      found[name].list = expression.kind == "list"
    end
    known[method] = found
    return found
  end,
})

---@param name string
---@param kind string
---@param text string
---@return any value, string? problem
local function parse(name, kind, text)
  if kind == "bool" then
    local value = text == "" and name == "stale" or BOOLEANS[text:lower()]
    return value, ("Expect `true` or `false` for `%s` query string parameter"):format(name)
  elseif kind == "duration" then
    return duration.parse(text), ("Expect a duration for `%s` query string parameter"):format(name)
  elseif kind == "string" then
    return text
  end
  local value = math.tointeger(tonumber(text:match(kind == "uint" and "^%d+$" or "^%-?%d+$") or ""))
  return value, ("Expect a number for `%s` query string parameter"):format(name)
end

--- Sets the fields of a request from a query string's values.
---@param method api.Method
---@param query table<string, string>
---@param request table
---@return true?, string?
function parameters.read(method, query, request)
  local known = of_method[method]
  for name, text in pairs(query) do
    local parameter = known[name]
    if parameter and (text ~= "" or name == "stale") then
      local value, problem = parse(name, parameter.kind, text)
      if value == nil then
        return nil, COMPLAINTS[name] or problem
      elseif parameter.list then
        value = url.values(query, name)
      elseif parameter.inner then
        value = tables.merge(request[parameter.field], { [parameter.inner] = value })
      end
      request[parameter.field] = value
    end
  end
  return true
end

--- The query string's values for a request.
---@param method api.Method
---@param request table
---@return table<string, any>
function parameters.write(method, request)
  local query = {}
  for name, parameter in pairs(of_method[method]) do
    local value = request[parameter.field]
    if value and parameter.inner then
      value = value[parameter.inner]
    end
    if value ~= nil and value ~= "" then
      query[name] = parameter.kind == "duration" and duration.format(value) or value
    end
  end
  return query
end

return parameters
