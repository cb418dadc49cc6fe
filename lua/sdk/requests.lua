--- What a script may put in a request, and the checks on it. The fields are those that the method's HTTP
--- route carries: any other would be dropped on the way, so it is refused.
local OPTIONS = require("api.options")
local duration = require("util.duration")
local json = require("json")
local schema = require("schema")
local tables = require("util.tables")

local requests = {}

local SUPERSEDED = tables.set({ "InPath", "NameInPath", "Forwarded", "CallingNode" })

--- Where the wire has a field only for the route's sake, scripts get the natural one.
---@class sdk.Adapter
---@field fields table[]? added
---@field hides string[]?
---@field adapt fun(request: table)

---@param field string
---@return sdk.Adapter
local function named_by(field)
  return {
    fields = { { field, "string" } },
    adapt = function(request)
      request.InPath = request[field]
    end,
  }
end

--- As `job run` does, it goes where the job says, and not where the client happens to point.
---@type sdk.Adapter
local WITH_JOB = {
  adapt = function(request)
    local job = type(request.Job) == "table" and request.Job or {}
    for _, name in ipairs({ "Namespace", "Region" }) do
      request[name] = request[name] or type(job[name]) == "string" and job[name] ~= "" and job[name] or nil
    end
  end,
}

---@type table<string, sdk.Adapter>
local ADAPTERS = {
  ["ACL.DeleteAuthMethods"] = named_by("Name"),
  ["ACL.DeleteBindingRules"] = named_by("ID"),
  ["ACL.DeletePolicies"] = named_by("Name"),
  ["ACL.DeleteRolesByID"] = named_by("ID"),
  ["ACL.DeleteTokens"] = named_by("AccessorID"),
  ["ACL.UpsertBindingRules"] = named_by("ID"),
  ["ACL.UpsertPolicies"] = named_by("Name"),
  ["ACL.UpsertRoles"] = named_by("ID"),
  ["ACL.UpsertTokens"] = named_by("AccessorID"),
  ["Allocations.Exec"] = {
    fields = { { "Cmd", "[]string", doc = "The program and its arguments." } },
    hides = { "Command" },
    adapt = function(request)
      request.Command = request.Cmd and json.encode(json.array(request.Cmd))
    end,
  },
  ["Job.Plan"] = {
    hides = { "JobID" },
    adapt = function(request)
      WITH_JOB.adapt(request)
      request.JobID = type(request.Job) == "table" and request.Job.ID or nil
    end,
  },
  ["Job.Register"] = WITH_JOB,
  ["Job.Validate"] = WITH_JOB,
  ["Variables.Apply"] = {
    fields = {
      { "Op", "string", doc = "set, which is the default; delete, lock-acquire or lock-release." },
      { "Items", "map[string]" },
      { "Lock", "?VariableLock" },
    },
    hides = { "Text" },
    adapt = function(request)
      request.Op, request.Text =
        request.Op or "set", json.encode({ Items = request.Items, Lock = request.Lock })
    end,
  },
  ["Variables.RenewLock"] = {
    fields = { { "LockID", "string" } },
    hides = { "Text" },
    adapt = function(request)
      request.Text = json.encode({ Lock = { ID = request.LockID } })
    end,
  },
}

local UPLOAD = { "Upload", "any", doc = "A string, or a function that gives its pieces and then nil." }

--- The names of the fields that some route of the method carries.
---@param method api.Method
---@return table<string, true>
local function carried(method)
  local names = {}
  for _, path in pairs(method.query or {}) do
    names[path:match("^[^.]+")] = true
  end
  for _, route in ipairs(method.routes) do
    for name in route.path:gmatch("{(%w+)}") do
      names[name] = true
    end
    for name in pairs(route.set or {}) do
      names[name] = true
    end
    local has_body = route.verb == "PUT" or route.verb == "POST" or route.verb == "DELETE" and method.body
    if has_body and method.raw_body then
      names[method.raw_body] = true
    elseif has_body and not method.uploads then
      for _, field in ipairs(schema.get(method.body_record).fields) do
        names[field.name] = names[field.name] or field.json ~= false or nil
      end
    end
  end
  return names
end

--- The options that every method takes.
requests.OPTIONS = tables.set({ "AuthToken" })
for _, name in pairs(OPTIONS) do
  requests.OPTIONS[name] = true
end

--- The record of what a script may ask of a method.
---@param method api.Method
---@return schema.Record
function requests.record(method)
  local name, adapter = method.name .. "Call", ADAPTERS[method.name] or {}
  if schema.is_declared(name) then
    return schema.get(name)
  end
  local body, whole = schema.get(method.body_record), schema.get(method.request_record)
  local fields, hidden = {}, tables.set(adapter.hides)
  for key in pairs(tables.merge(carried(method), requests.OPTIONS)) do
    if not hidden[key] and not SUPERSEDED[key] then
      fields[key] = body.by_name[key] or whole.by_name[key] or { key, "string" }
    end
  end
  for _, field in ipairs(tables.extend({ method.uploads and UPLOAD or nil }, adapter.fields)) do
    fields[field[1]] = field
  end
  local declaration = { doc = method.doc }
  for _, field in tables.sorted(fields) do
    declaration[#declaration + 1] = { field[1], field[2], doc = field.doc }
  end
  return schema.get(schema.record(name, declaration))
end

--- The record that each table of a result was read as. It may be sent back whole, with fields that
--- only replies have.
---@type table<table, schema.Record>
local origins = setmetatable({}, { __mode = "k" })

---@param method api.Method
---@param result any
function requests.note_result(method, result)
  local parsed = schema.parse(method.result_type)
  local name = (parsed.element or parsed).name
  for _, item in
    ipairs(name and type(result) == "table" and (parsed.kind == "list" and result or { result }) or {})
  do
    origins[item] = schema.get(assert(name))
  end
end

---@param value any
---@return schema.Record? record if the value came from the agent
function requests.record_of(value)
  return origins[value]
end

---@param path string
---@param problem string
local function refuse(path, problem)
  error({ message = ("%s: %s"):format(path, problem) })
end

---@param wanted string a Lua type
---@return fun(value: any): any
local function only(wanted)
  return function(value)
    if type(value) == wanted then
      return value
    end
  end
end

---@param value any
---@return integer?
local function whole(value)
  return type(value) == "number" and math.tointeger(value) or nil
end

---@param value any
---@return integer?
local function span(value)
  return type(value) == "string" and duration.parse(value) or whole(value)
end

--- By kind: what it is called, and what reads it.
local SCALARS = {
  bool = { "true or false", only("boolean") },
  int = { "a whole number", whole },
  uint = {
    "a whole number, 0 or more",
    function(value)
      return (whole(value) or -1) >= 0 and whole(value) or nil
    end,
  },
  float = { "a number", only("number") },
  string = { "a string", only("string") },
  bytes = { "a string", only("string") },
  duration = { 'a duration such as "30s"', span },
  span = { 'a duration such as "30s"', span },
  time = { "a time in nanoseconds", whole },
}

---@param value any
---@return string
local function describe(value)
  return type(value) == "string" and ("%q"):format(value:sub(1, 40))
    or (type(value) == "table" or type(value) == "function") and "a " .. type(value)
    or value == json.null and "null"
    or tostring(value)
end

local fit

---@param record schema.Record
---@param given table
---@param path string
---@return table
local function fit_record(record, given, path)
  local stored = record.name:match("^(.+)Spec$")
  local read_as = stored and schema.is_declared(stored) and schema.get(stored) or origins[given]
  local result = {}
  for key, value in pairs(given) do
    local field = record.by_name[key]
    if field and value == json.null then
      result[key] = nil
    elseif field then
      result[key] = fit(schema.parse(field.type), value, ("%s.%s"):format(path, key))
    elseif not (read_as and read_as.by_name[key]) then
      local hint = require("hcl.diagnostic").suggest(tostring(key), record.by_name)
      refuse(path, ("there is no field %s.%s"):format(describe(key), hint))
    end
  end
  return result
end

---@param wanted schema.Expression
---@param value any
---@param path string
---@return any copy
function fit(wanted, value, path)
  local kind, scalar = wanted.kind, SCALARS[wanted.kind]
  if kind == "any" or kind == "optional" and value == json.null then
    return value
  elseif kind == "optional" then
    return fit(wanted.element, value, path)
  elseif scalar then
    local read = scalar[2](value)
    return read == nil and refuse(path, ("expected %s, got %s"):format(scalar[1], describe(value))) or read
  elseif type(value) ~= "table" then
    refuse(path, ("expected a %s, got %s"):format(kind == "list" and kind or "table", describe(value)))
  elseif kind == "record" then
    return fit_record(schema.get(wanted.name), value, path)
  end
  local result = {}
  for key, item in pairs(value) do
    if kind == "list" and not (math.type(key) == "integer" and key >= 1 and key <= #value) then
      refuse(path, ("expected a list, got a table with the key %s"):format(describe(key)))
    elseif kind == "map" and type(key) ~= "string" then
      refuse(path, ("expected keys that are strings, got %s"):format(describe(key)))
    end
    result[key] = fit(wanted.element, item, (kind == "list" and "%s[%d]" or "%s.%s"):format(path, key))
  end
  return result
end

--- For other walks over a script's tables: `fit` and `refuse` raise what `attempt` catches.
requests.fit, requests.refuse, requests.describe = fit, refuse, describe

---@param body function
---@param ... any
---@return any value, string? problem
function requests.attempt(body, ...)
  local ok, result = pcall(body, ...)
  if ok then
    return result
  end
  return nil, type(result) == "table" and result.message or error(result, 0)
end

--- A checked copy of a script's request, as the wire wants it.
---@param method api.Method
---@param given any
---@return table? request, string? problem
function requests.prepare(method, given)
  local record = requests.record(method)
  local request, problem = requests.attempt(fit, schema.parse(record.name), given or {}, method.name)
  if not request then
    return nil, problem
  elseif request.Filter and not method.filters then
    -- Nomad would give everything, and the script would act on all of it.
    return nil, method.name .. ": it takes no Filter"
  end
  request.upload, request.Upload = request.Upload, nil
  local adapter = ADAPTERS[method.name]
  if adapter then
    adapter.adapt(request)
  end
  return request
end

return requests
