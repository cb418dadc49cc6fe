--- The global `drover` of scripts, commands, the REPL and plugins. Each function is declared once: the
--- checks on its arguments, its help, its types and its place in the reference all come from that.
local async = require("async")
local duration = require("util.duration")
local json = require("json")
local sys = require("core.sys")
local tables = require("util.tables")

local library = {}

local MOST_REPLY = 64 << 20

--- `{ name, type, doc }`. The type is LuaLS's, and ends with "?" if the value may be left out.
---@class sdk.Parameter
---@field [1] string
---@field [2] string
---@field [3] string?
---@field fields sdk.Parameter[]? of a table of options
---@field default any

---@class sdk.Function
---@field name string
---@field doc string
---@field params sdk.Parameter[]
---@field returns sdk.Parameter[]?
---@field run function?
---@field checked function? what scripts call

---@type sdk.Function[]
library.functions = {}

---@type sdk.Parameter[]
library.constants = {
  { "version", "string", "This binary's version." },
  { "api", "integer", "The version of this library, and of the form of commands and plugins." },
  { "json.null", "lightuserdata", "JSON's null, for where nil would mean that a field is absent." },
}

---@type table<string, any>
local drover = { version = sys.version, api = 1, json = { null = json.null }, time = {} }
library.drover = drover

local PROBLEM = { "problem", "string?" }
local LUA_TYPES =
  { string = "string", number = "number", boolean = "boolean", integer = "number", fun = "function" }

--- A number under a millisecond is refused, because whoever writes `sleep(5)` does not mean nanoseconds.
---@param value any
---@return integer?
function library.duration(value)
  if math.type(value) == "integer" then
    return (value <= 0 or value >= duration.MILLISECOND) and value or nil
  end
  return type(value) == "string" and duration.parse(value) or nil
end

--- Durations become nanoseconds, and options get their defaults.
---@param parameter sdk.Parameter
---@param value any
---@return any value, string? problem
local function check(parameter, value)
  local name, wanted = parameter[1], parameter[2]
  if value == nil then
    value = parameter.fields and wanted:find("%?$") and {} or parameter.default
  end
  if wanted == "any" or value == nil and wanted:find("%?$") then
    return value
  elseif wanted:find("^drover.Duration") then
    local read = library.duration(value)
    return read, not read and ('%s must be a duration such as "30s"'):format(name) or nil
  end
  local lua_type = LUA_TYPES[wanted:match("^%a+")] or "table"
  lua_type = wanted:find("%[%]%??$") and "table" or lua_type
  local counts = wanted:find("^integer")
  if type(value) ~= lua_type or counts and (math.tointeger(value) or 0) < 1 then
    return nil, ("%s must be a %s"):format(name, counts and "whole number over 0" or lua_type)
  elseif not parameter.fields then
    return value
  end
  local options, known = {}, {}
  for _, field in ipairs(parameter.fields) do
    local checked, problem = check(field, value[field[1]])
    if problem then
      return nil, ("%s.%s"):format(name, problem)
    end
    options[field[1]], known[field[1]] = checked, true
  end
  for key in pairs(value) do
    if not known[key] then
      local hint = require("hcl.diagnostic").suggest(tostring(key), known)
      return nil, ("%s has no field %q.%s"):format(name, tostring(key), hint)
    end
  end
  return options
end

---@param name string
---@param declaration table
local function declare(name, declaration)
  declaration.name = "drover." .. name
  library.functions[#library.functions + 1] = declaration
  declaration.checked = function(...)
    local arguments = table.pack(...)
    for position, parameter in ipairs(declaration.params) do
      local value, problem = check(parameter, arguments[position])
      arguments[position] = problem and error(("drover.%s: %s"):format(name, problem), 2) or value
    end
    return declaration.run(table.unpack(arguments, 1, #declaration.params))
  end
  local part, own = name:match("^(.-)%.?([^.]+)$")
  local holder = drover[part] or drover ---@type any
  holder[own] = declaration.checked
end

--- Runs a script's function in a task of its own, and keeps its error as it is.
---@param body function
---@param ... any
---@return fun(): table
local function guarded(body, ...)
  local arguments = table.pack(...)
  return function()
    return table.pack(pcall(body, table.unpack(arguments, 1, arguments.n)))
  end
end

---@param outcome table? of `guarded`
---@return any ...
local function replay(outcome)
  if not outcome or not outcome[1] then
    error(outcome and outcome[2] or async.CANCELLED, 0)
  end
  return table.unpack(outcome, 2, outcome.n)
end

---@param limit integer
---@param body function
---@return any ...
local function within(limit, body)
  local in_time, outcome = async.timeout(limit, guarded(body))
  if not in_time then
    return nil, "timed out after " .. duration.format(limit)
  end
  return replay(outcome)
end

declare("connect", {
  doc = "Makes a client. What is not given comes from DROVER_ADDR, NOMAD_ADDR and their kin, as for any command.",
  params = {
    {
      "options",
      "table?",
      fields = {
        { "address", "string?", "Such as https://10.0.0.1:4646 or unix:///run/drover.sock." },
        { "region", "string?" },
        { "namespace", "string?" },
        { "token", "string?", "The secret of an ACL token." },
        { "ca_cert", "string?", "A file of the authorities to trust." },
        { "ca_path", "string?", "A directory of such files." },
        { "client_cert", "string?" },
        { "client_key", "string?" },
        { "tls_server_name", "string?" },
        { "tls_skip_verify", "boolean?" },
      },
    },
  },
  returns = { { "client", "drover.Client?" }, PROBLEM },
  run = function(options)
    local link, problem = require("sdk").connect(options)
    return link and require("sdk.client").new(function()
      return link
    end), problem
  end,
})

declare("job", {
  doc = "Builds a job from a table with the names of a job file. A block's labels are its first items.",
  params = { { "block", "drover.block.Job" } },
  returns = { { "job", "drover.request.JobSpec?" }, PROBLEM },
  run = function(block)
    return require("sdk.job")(block)
  end,
})

declare("parse_job", {
  doc = "Reads the text of a job file, as `job run` does. It needs no agent.",
  params = {
    { "text", "string" },
    {
      "options",
      "table?",
      fields = {
        { "vars", "table<string, string>?", "Values of its variables, as for -var." },
        { "filename", "string?", "For error messages." },
      },
    },
  },
  returns = { { "job", "drover.request.JobSpec?" }, PROBLEM },
  run = function(text, options)
    local vars = {}
    for name, value in tables.sorted(options.vars) do
      vars[#vars + 1] = ("%s=%s"):format(name, value)
    end
    return require("jobspec").parse(text, { vars = vars, filename = options.filename, allow_files = true })
  end,
})

declare("parallel", {
  doc = "Calls a function for each item, several at a time, and waits for all. A call that raises an error, or "
    .. "returns nil and a message, does not stop the others.",
  params = {
    { "items", "any[]" },
    { "body", "fun(item: any, position: integer): any, any" },
    { "options", "table?", fields = { { "limit", "integer?", "The most calls at once.", default = 16 } } },
  },
  returns = {
    { "results", "any[]", "By position; false where a call gave nothing." },
    { "problems", "table<integer, string>?", "By position; nil if no call failed." },
  },
  run = function(items, body, options)
    local results, problems, taken, workers = {}, {}, 0, {}
    for number = 1, math.min(options.limit, #items) do
      workers[number] = function()
        while taken < #items do
          taken = taken + 1
          local position = taken
          local ok, result, problem = pcall(body, items[position], position)
          if not ok and result == async.CANCELLED then
            return
          end
          results[position] = ok and result or false
          problems[position] = not ok and tostring(result) or result == nil and problem or nil
        end
      end
    end
    async.all(workers)
    return results, next(problems) and problems or nil
  end,
})

declare("race", {
  doc = "Runs functions side by side until one returns, and cancels the others.",
  params = { { "bodies", "function[]" } },
  returns = { { "position", "integer", "Of the first to return." }, { "...", "any", "Its results." } },
  run = function(bodies)
    if not bodies[1] then
      error("drover.race: bodies is empty", 2)
    end
    local position, outcome = async.race(table.unpack(tables.map(bodies, guarded)))
    return position, replay(outcome)
  end,
})

declare("timeout", {
  doc = "Runs a function, and cancels it where it waits if it takes too long.",
  params = { { "limit", "drover.Duration" }, { "body", "fun(): any" } },
  returns = { { "...", "any", "Its results; or nil and a message." } },
  run = within,
})

declare("wait_for", {
  doc = "Calls a function again and again until it returns something true. For one method, its :wait_for() needs no polling.",
  params = {
    { "probe", "fun(): any, any" },
    {
      "options",
      "table?",
      fields = {
        { "timeout", "drover.Duration?", default = "5m" },
        { "interval", "drover.Duration?", default = "250ms" },
      },
    },
  },
  returns = { { "value", "any" }, { "problem", "string?", "It ends with the probe's last message, if any." } },
  run = function(probe, options)
    local last
    local value, problem = within(options.timeout, function()
      while true do
        local found, why = probe()
        if found then
          return found
        end
        last = why
        async.sleep(options.interval)
      end
    end)
    return value, problem and problem .. (type(last) == "string" and ": " .. last or "")
  end,
})

declare("sleep", { doc = "Waits.", params = { { "time", "drover.Duration" } }, run = async.sleep })

declare("time.now", {
  doc = "The time, as the API has times.",
  params = {},
  returns = { { "nanoseconds", "integer", "Since 1970." } },
  run = sys.now,
})

declare("time.parse_duration", {
  doc = 'Reads a duration such as "1h30m".',
  params = { { "text", "string" } },
  returns = { { "nanoseconds", "integer?" }, PROBLEM },
  run = duration.parse,
})

declare("time.format_duration", {
  doc = 'Writes a duration as a job file does: "1m30s".',
  params = { { "nanoseconds", "number" } },
  returns = { { "text", "string" } },
  run = function(nanoseconds)
    return duration.format(math.floor(nanoseconds))
  end,
})

declare("run", {
  doc = "Runs a program to its end, with no shell. If the caller is cancelled, the program is killed.",
  params = {
    { "args", "string[]", "The program, which is looked for in PATH, and its arguments." },
    {
      "options",
      "table?",
      fields = {
        { "stdin", "string?" },
        { "env", "table<string, string|false>?", "Changes to the environment; false removes a variable." },
        { "cwd", "string?" },
      },
    },
  },
  returns = {
    { "result", "{ code: integer, stdout: string, stderr: string }?", "Whatever the exit code." },
    PROBLEM,
  },
  run = function(args, options)
    local result, problem = require("process").run(args, options)
    return result and { code = result.code, stdout = result.stdout, stderr = result.stderr }, problem
  end,
})

declare("http", {
  doc = "Makes one HTTP or HTTPS request. It sends no token, and follows no redirect.",
  params = {
    {
      "request",
      "table",
      fields = {
        { "url", "string" },
        { "method", "string?", "POST if there is a body, else GET." },
        { "headers", "table<string, string>?" },
        { "body", "string?" },
        { "timeout", "drover.Duration?", default = "30s" },
      },
    },
  },
  returns = { { "response", "{ status: integer, body: string }?", "Whatever the status." }, PROBLEM },
  run = function(options)
    local fetch = require("net.http.fetch")
    return within(options.timeout, function()
      local verb = options.method or options.body and "POST" or "GET"
      local status, body =
        fetch(verb, options.url, { headers = options.headers, body = options.body, most = MOST_REPLY })
      return status and { status = status, body = body }, not status and body or nil
    end)
  end,
})

declare("json.encode", {
  doc = "Writes JSON, with keys in order and integers exact. An empty table is {}, unless it is marked as a list.",
  params = { { "value", "any" }, { "options", "table?", fields = { { "indent", "boolean?" } } } },
  returns = { { "text", "string" } },
  run = function(value, options)
    return json.encode(value, options.indent)
  end,
})

declare("json.decode", {
  doc = "Reads JSON.",
  params = { { "text", "string" } },
  returns = { { "value", "any" }, PROBLEM },
  run = json.decode,
})

declare("json.array", {
  doc = "Gives a copy of a list that is written as one even when it is empty.",
  params = { { "list", "table?" } },
  returns = { { "list", "table" } },
  run = function(list)
    return json.array(tables.merge(list))
  end,
})

declare("inspect", {
  doc = "Writes any value as Lua would, for people to read.",
  params = { { "value", "any" }, { "depth", "integer?", "Of the tables to open; by default all." } },
  returns = { { "text", "string" } },
  run = function(value, depth)
    return require("sdk.inspect").value(value, depth)
  end,
})

declare("columns", {
  doc = "Lays out a list of records as the CLI does, with control characters made harmless.",
  params = { { "list", "table[]" }, { "fields", "string[]", "The columns." } },
  returns = { { "text", "string" } },
  run = function(list, fields)
    return require("sdk.inspect").columns(list, fields)
  end,
})

return library
