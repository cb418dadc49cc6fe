--- The REPL's `help(x)`.
local client = require("sdk.client")
local format = require("cmd.lib.format")
local library = require("sdk.library")
local reference = require("sdk.reference")
local requests = require("sdk.requests")
local schema = require("schema")
local tables = require("util.tables")

local OVERVIEW = [[
Type Lua. The value of an expression is printed, and kept in _.

  client.Job.List()                      call a method; a list is shown as a table
  client.Job.GetJob { JobID = "web" }    Tab completes methods, fields and names
  print(drover.inspect(_))               show all of the last value
  help(client), help(client.Job), help(client.Job.List), help(drover), help("Job")

Ctrl-C stops what is running. Ctrl-D leaves.]]

---@param rows any[][]
---@return string
local function listing(rows)
  return rows[1] and "\n\n" .. format.indent(format.columns(rows, ""), "  "):gsub(" +%f[\n%z]", "") or ""
end

---@param fields schema.Field[]
---@return string
local function field_listing(fields)
  return listing(tables.map(fields, function(field)
    return { field.name, field.type, field.doc or "" }
  end))
end

---@param method api.Method
---@return string
local function of_method(method)
  local also = tables.map(reference.functions_of(method), function(declared)
    return ":" .. declared.name .. "()"
  end)
  return ("client.%s(request) -> %s\n\n%s%s\n\nEvery request may have: %s.\nRoute: %s %s%s"):format(
    method.name,
    reference.result_of(method),
    method.doc,
    field_listing(reference.own_fields(method)),
    table.concat(tables.keys(requests.OPTIONS), ", "),
    method.routes[1].verb,
    method.routes[1].path,
    also[1] and "\nAlso: " .. table.concat(also, ", ") or ""
  )
end

---@param declared sdk.Function
---@param owner string?
---@return string
local function of_function(declared, owner)
  return ("%s\n\n%s%s"):format(
    reference.signature(declared, owner),
    declared.doc,
    listing(reference.rows(declared))
  )
end

---@param title string
---@param functions sdk.Function[]
---@return string
local function of_functions(title, functions)
  return title
    .. listing(tables.map(functions, function(declared)
      return {
        reference.signature({ name = declared.name, params = declared.params, doc = "" }),
        declared.doc:match("^.-%.%f[%z ]"),
      }
    end))
end

---@param meaning sdk.Meaning
---@return string
local function of_client_part(meaning)
  local services, rows = client.services(), {}
  if meaning.method then
    return of_method(meaning.method)
  elseif meaning.kind == "client" then
    return "The services of a client:\n\n  " .. table.concat(tables.keys(services), "\n  ")
  end
  for name, method in tables.sorted(services[meaning.name]) do
    rows[#rows + 1] = { name, method.doc }
  end
  return ("The methods of client.%s:%s"):format(meaning.name, listing(rows))
end

---@param name string of a method, a record or a class
---@return string?
local function of_name(name)
  local method = require("api").all()[name]
  if method and method.routes[1] then
    return of_method(method)
  elseif reference.classes[name] then
    return of_functions(reference.classes[name].doc, reference.classes[name])
  elseif schema.is_declared(name) then
    local record = schema.get(name)
    return ("%s%s%s"):format(name, record.doc and ": " .. record.doc or "", field_listing(record.fields))
  end
end

---@param subject any
---@return string
return function(subject)
  if subject == nil then
    return OVERVIEW
  elseif subject == library.drover or subject == library.drover.json or subject == library.drover.time then
    return of_functions("The functions of drover:", library.functions)
  elseif client.meaning(subject) then
    return of_client_part(assert(client.meaning(subject)))
  end
  for _, declared in ipairs(library.functions) do
    if declared.checked == subject then
      return of_function(declared)
    end
  end
  for _, declared in ipairs(reference.method_functions) do
    if client.functions[declared.name] == subject then
      return of_function(declared, "method:")
    end
  end
  local record = requests.record_of(subject)
  return (record or type(subject) == "string") and of_name(record and record.name or subject)
    or ("There is no help on %s. Try help()."):format(requests.describe(subject))
end
