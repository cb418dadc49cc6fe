--- Describes the public objects that sdk.library does not, and writes what the REPL's help and the
--- reference page say of a function.
local client = require("sdk.client")
local library = require("sdk.library")
local requests = require("sdk.requests")
local tables = require("util.tables")

local reference = {}

local REQUEST, PROBLEM = { "request", "REQUEST?" }, { "problem", "string?" }
local STATUS = { "status", "integer?", "Of HTTP; nil if no answer came." }

--- Of a method object. REQUEST, RESULT and ITEM stand for the method's own types.
---@type sdk.Function[]
reference.method_functions = {
  {
    name = "each",
    doc = "Goes through a list, and fetches it a page at a time. A failure is raised.",
    params = { REQUEST },
    returns = { { "iterator", "fun(): ITEM" } },
  },
  {
    name = "all",
    doc = "Fetches every page of a list.",
    params = { REQUEST },
    returns = { { "items", "ITEM[]?" }, PROBLEM, STATUS },
  },
  {
    name = "watch",
    doc = "Gives the result now, and again whenever it has changed; false while the object does not exist. "
      .. "After the first answer it waits out outages. Any other failure is raised.",
    params = { REQUEST },
    returns = { { "iterator", "fun(): RESULT|false, drover.Meta" } },
  },
  {
    name = "wait_for",
    doc = "Watches until the object exists and meets a condition.",
    params = {
      REQUEST,
      { "condition", "fun(result: RESULT): any" },
      { "timeout", "drover.Duration?", default = "5m" },
    },
    returns = { { "result", "RESULT?" }, { "meta_or_problem", "drover.Meta|string" }, STATUS },
  },
}

local CLOSE = { name = "close", doc = "Ends it early. A `<close>` variable does so too.", params = {} }

---@type table<string, { doc: string, [integer]: sdk.Function }>
reference.classes = {
  Stream = {
    doc = "The result of a method that streams.",
    {
      name = "read",
      doc = "Waits for more bytes.",
      params = {},
      returns = { { "bytes", "string?", "nil at the end." }, PROBLEM },
    },
    {
      name = "read_all",
      doc = "Reads to the end.",
      params = {},
      returns = { { "bytes", "string?" }, PROBLEM },
    },
    {
      name = "lines",
      doc = "Goes through its lines, and closes it when the loop ends. A failure is raised.",
      params = {},
      returns = { { "iterator", "fun(): string" } },
    },
    CLOSE,
  },
  Session = {
    doc = "A command that runs in a task: the result of Allocations.Exec.",
    {
      name = "write",
      doc = "Sends to its standard input.",
      params = { { "bytes", "string?", "nil ends the input." } },
      returns = { { "ok", "true?" }, PROBLEM },
    },
    {
      name = "wait",
      doc = "Passes on its output until it ends.",
      params = { { "output", 'fun(bytes: string, name: "stdout"|"stderr")?' } },
      returns = { { "code", "integer?" }, PROBLEM },
    },
    CLOSE,
  },
}

---@param parameters sdk.Parameter[]?
---@return string
local function names_of(parameters)
  return table.concat(
    tables.map(parameters, function(parameter)
      return parameter[1]
    end),
    ", "
  )
end
reference.names_of = names_of

---@param declared sdk.Function
---@param owner string? what comes before its name
---@return string
function reference.signature(declared, owner)
  local results = declared.returns and " -> " .. names_of(declared.returns) or ""
  return ("%s%s(%s)%s"):format(owner or "", declared.name, names_of(declared.params), results)
end

--- A row for each parameter, option and result: its name, its type and what there is to say.
---@param declared sdk.Function
---@return string[][]
function reference.rows(declared)
  local rows = {}
  local function add(prefix, parameters)
    for _, each in ipairs(parameters or {}) do
      local default = each.default and (" Default: %s."):format(each.default) or ""
      if not each.fields then
        rows[#rows + 1] = { prefix .. each[1], each[2], (((each[3] or "") .. default):gsub("^ ", "")) }
      end
      add(each[1] .. ".", each.fields)
    end
  end
  add("", declared.params)
  add("-> ", declared.returns)
  return rows
end

--- The fields of a method's request, without those that every method takes.
---@param method api.Method
---@return schema.Field[]
function reference.own_fields(method)
  return tables.filter(requests.record(method).fields, function(field)
    return not requests.OPTIONS[field.name]
  end)
end

--- In the schema language; or the name of one of `classes`.
---@param method api.Method
---@return string
function reference.result_of(method)
  return method.converses and "Session"
    or method.streams and "Stream"
    or method.reply and method.result_type:gsub("^%?", "")
    or "true"
end

---@param parts string[]
---@param functions sdk.Function[]
---@param owner string?
local function add_functions(parts, functions, owner)
  for _, declared in ipairs(functions) do
    local lines = tables.map(reference.rows(declared), function(row)
      return (("- `%s` (`%s`) %s"):format(row[1], row[2], row[3]):gsub(" $", ""))
    end)
    local heading = ("### `%s`\n\n%s"):format(reference.signature(declared, owner), declared.doc)
    parts[#parts + 1] = heading .. (lines[1] and "\n\n" .. table.concat(lines, "\n") or "")
  end
end

--- docs/sdk-reference.md. It lists no methods, since the API's own reference does.
---@return string
function reference.page()
  local parts = {
    "# SDK reference",
    "This page is generated. [The guide](sdk.md) explains how the parts fit. `help(client.Job.List)` in "
      .. "[the REPL](repl.md) gives the fields of any of [the methods](api-reference.md).",
    "## The `drover` table",
    table.concat(
      tables.map(library.constants, function(constant)
        return ("- `drover.%s` (`%s`) %s"):format(table.unpack(constant))
      end),
      "\n"
    ),
  }
  add_functions(parts, library.functions)
  parts[#parts + 1] = "## Methods\n\nREQUEST, RESULT and ITEM stand for a method's own types."
  add_functions(parts, reference.method_functions, "method:")
  for name, class in tables.sorted(reference.classes) do
    parts[#parts + 1] = ("## %s\n\n%s"):format(name, class.doc)
    add_functions(parts, class, name:lower() .. ":")
  end
  return table.concat(parts, "\n\n") .. "\n"
end

--- The functions of a method object that suit a method.
---@param method api.Method
---@return sdk.Function[]
function reference.functions_of(method)
  local abilities = client.abilities(method)
  return tables.filter(reference.method_functions, function(declared)
    return abilities[declared.name]
  end)
end

return reference
