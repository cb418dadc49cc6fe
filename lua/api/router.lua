--- Finds the method for an HTTP request. A path parameter may hold slashes, as a job's ID can, so
--- of the routes that match, the one with the most fixed text wins: at its start, and then in all.
local api = require("api")
local tables = require("util.tables")
local url = require("net.url")

local router = {}

local NONE = {}

---@class api.Path
---@field pattern string
---@field lead integer the length of the fixed text at its start
---@field ending string its last segment; "" unless that is fixed text
---@field fixed integer how much of it is fixed text
---@field fields string[]
---@field verbs table<string, { method: api.Method, set: table?, fields: string[] }> by verb, and by "VERB?flag"
---@field flags string[]

--- The paths with parameters, by stem and then by the last segment of a target that may fit them.
---@alias api.Stems table<string, table<string, api.Path[]>>

---@type table<string, api.Path>, api.Stems?
local exact, by_stem = {}, nil

---@param path string
---@return string
local function stem_of(path)
  return path:match("^/[^/]*/[^/]*") or ""
end

---@param template string
---@return api.Path
local function compile(template)
  local fields = {}
  local pattern = template:gsub("[.%-]", "%%%0"):gsub("{(%w+)}", function(field)
    fields[#fields + 1] = field
    return "(.+)"
  end)
  return {
    pattern = "^" .. pattern .. "$",
    lead = #template:match("^[^{]*"),
    ending = template:match("/([^/}]*)$") or "",
    fixed = #template:gsub("%b{}", ""),
    fields = fields,
    verbs = {},
    flags = {},
  }
end

---@return api.Stems
local function build()
  local paths, stems = {}, {}
  for name, method in tables.sorted(api.all()) do
    for _, route in ipairs(method.routes) do
      -- Methods may share a path and give its parameters different names.
      local shape, own = route.path:gsub("%b{}", "{}"), compile(route.path)
      local path = paths[shape] or own
      local verbs, flag = path.verbs, route.flag and "?" .. route.flag or ""
      assert(not verbs[route.verb .. flag], name .. " repeats a route")
      paths[shape], verbs[route.verb .. flag] =
        path, { method = method, set = route.set, fields = own.fields }
      local writes = verbs["PUT" .. flag] or verbs["POST" .. flag]
      verbs["PUT" .. flag], verbs["POST" .. flag] = writes, writes
      path.flags[#path.flags + 1] = not tables.set(path.flags)[route.flag or false] and route.flag or nil
    end
  end
  for template, path in tables.sorted(paths) do
    if path.fields[1] then
      local stem = stem_of(template)
      stems[stem] = tables.extend(stems[stem] or {}, { path })
    else
      exact[template] = path
    end
  end
  for stem, list in pairs(stems) do
    table.sort(list, function(a, b)
      return a.lead > b.lead or a.lead == b.lead and a.fixed > b.fixed
    end)
    stems[stem] = {}
    for _, path in ipairs(list) do
      stems[stem][path.ending] = tables.filter(list, function(other)
        return other.ending == path.ending or other.ending == ""
      end)
    end
  end
  return stems
end

---@param target string the path as it was sent
---@return api.Path?, string[]?
local function match(target)
  by_stem = by_stem or build()
  if exact[target] then
    return exact[target], NONE
  end
  local endings = by_stem[stem_of(target)] or NONE
  local paths = endings[target:match("^.*/(.*)")] or endings[""] or NONE
  for position = 1, #paths do
    local path = paths[position]
    local values = { target:match(path.pattern) }
    if values[1] then
      return path, values
    end
  end
end

---@param verb string
---@param target string the path as it was sent
---@param query table<string, string>?
---@return api.Method? method
---@return any fields that the route gives; or what is wrong
---@return integer? status
function router.find(verb, target, query)
  local path, values = match(target)
  if not path or not values then
    return nil, "", 404
  end
  local route, flagged = path.verbs[verb], nil
  for position = 1, query and next(query) and #path.flags or 0 do
    local flag = path.flags[position]
    local name, value = flag:match("^([^=]*)=?(.*)$")
    local given = query and query[name]
    local picked = given and (value == "" or given == value) and path.verbs[verb .. "?" .. flag]
    if picked and flagged then
      return nil, ("%s and %s cannot be used together"):format(flagged, flag), 400
    elseif picked then
      route, flagged = picked, flag
    end
  end
  if not route then
    return nil, "Invalid method", 405
  end
  -- It becomes the request, so it is made with room for what every request is given.
  local fields = { Namespace = nil, AuthToken = nil, Secrets = nil, Region = nil, caller = nil }
  for field, value in next, route.set or NONE do
    fields[field] = value
  end
  for position = 1, #route.fields do
    local value, problem = url.unescape(values[position])
    if not value then
      return nil, problem, 400
    end
    fields[route.fields[position]] = value
  end
  return route.method, fields
end

return router
