--- Definition files for the Lua language server, written from the declarations that the product runs on.
local client = require("sdk.client")
local layout = require("hcl.layout")
local library = require("sdk.library")
local reference = require("sdk.reference")
local requests = require("sdk.requests")
local schema = require("schema")
local tables = require("util.tables")

local luals = {}

local HEADING = "---@meta %s\n-- Written by `drover types`, version %s.\n"
-- stylua: ignore
local SCALARS = {
  bool = "boolean", int = "integer", uint = "integer", float = "number", string = "string", bytes = "string",
  duration = "integer", span = "integer", time = "integer", any = "any",
}

--- The classes that types have named so far, and a function that writes each.
---@class sdk.Wanted
---@field [integer] fun(): string
---@field known table<string, true>

---@param name string
---@param doc string?
---@param fields sdk.Parameter[]
---@return string
local function class(name, doc, fields)
  local lines = { doc and "--- " .. doc:gsub("%s+", " ") }
  lines[#lines + 1] = "---@class " .. name
  for _, field in ipairs(fields) do
    local key = field[1]:find("^[%a_[][%w_%]]*$") and field[1] or ("[%q]"):format(field[1])
    local note = (field[3] or "") ~= "" and " # " .. field[3]:gsub("%s+", " ") or ""
    lines[#lines + 1] = ("---@field %s %s%s"):format(key, field[2], note)
  end
  return table.concat(lines, "\n")
end

---@alias sdk.Use "result"|"request"|"block"

local record_class

--- A record has a class for each use: in results all is filled in, and in requests all may be left out.
---@param wanted sdk.Wanted
---@param parsed schema.Expression
---@param use sdk.Use
---@return string
local function type_of(wanted, parsed, use)
  local inner = parsed.element and type_of(wanted, parsed.element, use)
  if inner then
    return parsed.kind == "list" and (inner:find("|") and "(%s)[]" or "%s[]"):format(inner)
      or parsed.kind == "map" and ("table<string, %s>"):format(inner)
      or inner
  elseif not parsed.name then
    return use ~= "result" and (parsed.kind == "duration" or parsed.kind == "span") and "drover.Duration"
      or SCALARS[parsed.kind]
  end
  local record = assert(parsed.name)
  local name = use == "block" and "drover.block." .. record:gsub("Spec$", "")
    or use == "request" and "drover.request." .. record:gsub("Call$", "")
    or "drover." .. record
  if not wanted.known[name] then
    wanted.known[name], wanted[#wanted + 1] =
      true, function()
        return record_class(wanted, record, name, use)
      end
  end
  return name
end

---@param wanted sdk.Wanted
---@param record string
---@param name string
---@param use sdk.Use
---@return string
function record_class(wanted, record, name, use)
  local declared, fields = schema.get(record), {}
  for spelling, entry in tables.sorted(use == "block" and layout.of(record).entries or {}) do
    local one = entry.record and type_of(wanted, schema.parse(entry.record), use)
    local type = one
      and (
        entry.type.kind == "record" and one
        or ("%s|(%s%s)[]"):format(one, one, entry.label_count > 0 and "|string" or "")
      )
    fields[#fields + 1] =
      { spelling, ("(%s)?"):format(type or type_of(wanted, entry.type, use)), entry.field.doc }
  end
  for _, field in ipairs(use ~= "block" and declared.fields or {}) do
    local parsed = schema.parse(field.type)
    local optional = use == "request" or parsed.element ~= nil
    fields[#fields + 1] = { field.name, type_of(wanted, parsed, use) .. (optional and "?" or ""), field.doc }
  end
  return class(name, declared.doc, fields)
end

---@param parameter sdk.Parameter
---@return string
local function parameter_type(parameter)
  local fields = tables.map(parameter.fields, function(field)
    return ("%s: %s"):format(field[1], field[2])
  end)
  return fields[1] and ("{ %s }%s"):format(table.concat(fields, ", "), parameter[2]:match("%??$"))
    or parameter[2]
end

---@param declared sdk.Function
---@param owner string
---@param substitutes table<string, string>?
---@return string
local function stub(declared, owner, substitutes)
  local lines = { "--- " .. declared.doc }
  for _, each in ipairs(declared.params) do
    lines[#lines + 1] = ("---@param %s %s # %s"):format(each[1], parameter_type(each), each[3] or "")
  end
  for _, each in ipairs(declared.returns or {}) do
    lines[#lines + 1] = ("---@return %s %s # %s"):format(
      each[2]:find("^fun") and "(" .. each[2] .. ")" or each[2],
      each[1],
      each[3] or ""
    )
  end
  lines[#lines + 1] = ("function %s%s(%s) end"):format(
    owner,
    declared.name,
    reference.names_of(declared.params)
  )
  return (table.concat(lines, "\n"):gsub(" # \n", "\n"):gsub("%u%u+", substitutes or {}))
end

---@param wanted sdk.Wanted
---@param method api.Method
---@return string
local function method_class(wanted, method)
  local request = type_of(wanted, schema.parse(requests.record(method).name), "request")
  local result = reference.result_of(method)
  result = reference.classes[result] and "drover." .. result
    or result == "true" and result
    or type_of(wanted, schema.parse(result), "result")
  local parts = {
    ("do\n--- %s\n---@class drover.method.%s\n"):format(method.doc, method.name)
      .. ("---@overload fun(request: %s?): %s?, drover.Meta|string, integer?\nlocal method = {}"):format(
        request,
        result
      ),
  }
  for _, declared in ipairs(reference.functions_of(method)) do
    parts[#parts + 1] =
      stub(declared, "method:", { REQUEST = request, RESULT = result, ITEM = result:match("^(.*)%[%]$") })
  end
  return table.concat(parts, "\n") .. "\nend"
end

---@param wanted sdk.Wanted
---@return string[]
local function client_parts(wanted)
  local parts, services = {}, {}
  for service, methods in tables.sorted(client.services()) do
    local fields = {}
    for name, method in tables.sorted(methods) do
      parts[#parts + 1] = method_class(wanted, method)
      fields[#fields + 1] = { name, "drover.method." .. method.name, method.doc }
    end
    parts[#parts + 1] = class("drover.service." .. service, nil, fields)
    services[#services + 1] = { service, "drover.service." .. service }
  end
  for name in tables.sorted(client.SETTINGS) do
    services[#services + 1] = { name, "string?" }
  end
  parts[#parts + 1] = class("drover.Client", "A connection to an agent.", services) .. "\nclient = {}"
  for name, declared in tables.sorted(reference.classes) do
    parts[#parts + 1] = ("%s\nlocal %s = {}"):format(class("drover." .. name, declared.doc, {}), name)
    for _, each in ipairs(declared) do
      parts[#parts + 1] = stub(each, name .. ":")
    end
  end
  return parts
end

---@param wanted sdk.Wanted
---@return string[]
local function library_parts(wanted)
  require("schema.job.spec")
  local parts = {
    '--- Text such as "1m30s", or nanoseconds.\n---@alias drover.Duration string|integer',
    "drover = { json = {}, time = {} }",
  }
  type_of(wanted, schema.parse("JobSpec"), "block")
  type_of(wanted, schema.parse("JobSpec"), "request")
  for _, constant in ipairs(library.constants) do
    parts[#parts + 1] = ("--- %s\n---@type %s\ndrover.%s = nil"):format(constant[3], constant[2], constant[1])
  end
  for _, declared in ipairs(library.functions) do
    parts[#parts + 1] = stub(declared, "")
  end
  return parts
end

---@param classes { name: string, doc: string, fields: sdk.Parameter[] }[]
---@return string[]
local function class_parts(classes)
  return tables.map(classes, function(each)
    return class(each.name, each.doc, each.fields)
  end)
end

---@param name string of the module; "_" if it cannot be required
---@param parts string[]
---@return string
local function file(name, parts)
  return HEADING:format(name, library.drover.version) .. "\n" .. table.concat(parts, "\n\n") .. "\n"
end

--- Adds what cluster scripts see: their tables, and a file for each module that they can require.
---@param files table<string, string>
---@param wanted sdk.Wanted
local function add_scripting(files, wanted)
  local declared = require("scripting.declaration")
  local hooks = tables.map(declared.hooks, function(hook)
    local results = hook.returns and ": " .. hook.returns or ""
    local signature = "(fun(%s: %s, ctx: drover.Context)%s)?"
    return { hook.name, signature:format(hook.subject[1], hook.subject[2], results), hook.doc }
  end)
  local classes = tables.extend({
    { name = "drover.Script", doc = "What a cluster script returns.", fields = declared.script },
    { name = "drover.Hooks", doc = "A script has any of these.", fields = hooks },
    { name = "drover.Context", doc = "Each hook has some of these.", fields = declared.context },
  }, declared.classes)
  files["scripts.lua"] = file("_", class_parts(classes))
  for _, module in ipairs(declared.libraries) do
    local name = module.name:gsub("%.", ".module.")
    local text = class(name, module.doc, module.members) .. "\nlocal module = {}\n\nreturn module"
    files[module.name:gsub("%.", "/") .. ".lua"] = file(module.name, { text })
  end
  require("schema.plan")
  local named = {}
  for record in files["scripts.lua"]:gmatch("drover%.(%u%w*)") do
    named[record] = not tables.find(classes, "name", "drover." .. record) or nil
  end
  for record in tables.sorted(named) do
    type_of(wanted, schema.parse(record), "result")
  end
end

--- Every file's text, by its path.
---@return table<string, string>
function luals.files()
  local wanted, records = { known = {} }, {}
  local files = {
    ["client.lua"] = file("_", client_parts(wanted)),
    ["library.lua"] = file("_", library_parts(wanted)),
    ["forms.lua"] = file("_", class_parts(require("sdk.forms"))),
  }
  add_scripting(files, wanted)
  while wanted[#records + 1] do
    records[#records + 1] = wanted[#records + 1]()
  end
  files["records.lua"] = file("_", records)
  return files
end

return luals
