--- One run of a command: the `cli` that its `run` function gets.
local async = require("async")
local format = require("cmd.lib.format")
local sys = require("core.sys")

local session = {}

---@class cmd.Session
---@field name string of the command, such as "job run"
---@field options table
---@field client table the SDK, connected as the general options say when it is first used
---@field failure_status integer the exit status after `fail`
local Session = {}

local Exit = {}
local EPIPE, BROKEN_PIPE = 32, 141
local SHORT_ID = 8

---@param name string without DROVER_ or NOMAD_
---@return string?
local function variable(name)
  local value = os.getenv("DROVER_" .. name) or os.getenv("NOMAD_" .. name)
  return value ~= "" and value or nil
end

---@param self cmd.Session
---@return table
local function connect(self)
  local settings = {}
  for _, flag in ipairs(require("cmd.lib.flags").general) do
    local key = flag[1]:gsub("-", "_")
    settings[key] = self.options[key] ~= "" and self.options[key] or nil
  end
  self.client = self:must("Error initializing client", require("sdk").connect(settings))
  return self.client
end

local metatable = {
  __index = function(self, key)
    return key == "client" and connect(self) or Session[key]
  end,
}

---@param name string
---@param options table
---@return cmd.Session
function session.new(name, options)
  return setmetatable({ name = name, options = options, failure_status = 1 }, metatable)
end

---@param fd integer
---@return boolean
function Session:is_colored(fd)
  if self.options.no_color or variable("CLI_NO_COLOR") or (os.getenv("NO_COLOR") or "") ~= "" then
    return false
  end
  return self.options.force_color or variable("CLI_FORCE_COLOR") ~= nil or sys.isatty(fd)
end

--- Ends the command at once.
---@param status integer
function Session:exit(status)
  error(setmetatable({ status = status }, Exit))
end

--- Prints bytes as they are: for logs, files and JSON.
---@param bytes string
function Session:write(bytes)
  local ok, problem, code = io.stdout:write(bytes)
  if ok then
    ok, problem, code = io.stdout:flush()
  end
  if code == EPIPE then
    self:exit(BROKEN_PIPE)
  elseif not ok then
    self:fail("Error writing output: %s", problem)
  end
end

--- Prints a user's text: exactly, for a program that reads it, but made harmless for a terminal.
---@param text string
function Session:write_text(text)
  self:write(sys.isatty(1) and format.printable(text) or text)
end

---@param text string
---@param ... any
---@return string
local function expand(text, ...)
  return select("#", ...) > 0 and text:format(...) or text
end

--- Prints a line, with control characters made harmless. With more arguments, `text` is their format.
---@param text string
---@param ... any
function Session:say(text, ...)
  self:write(format.printable(expand(text, ...), self:is_colored(1)) .. "\n")
end

--- Prints an empty line, a bold title and, if given, a body.
---@param title string
---@param body string?
function Session:section(title, body)
  self:say("\n" .. format.bold(title) .. (body and "\n" .. body or ""))
end

--- As `say`, to standard error.
---@param text string
---@param ... any
function Session:error(text, ...)
  io.stderr:write(format.printable(format.paint("red", expand(text, ...)), self:is_colored(2)) .. "\n")
end

---@param text string
---@param ... any
function Session:warn(text, ...)
  io.stderr:write(format.printable(format.paint("yellow", expand(text, ...)), self:is_colored(2)) .. "\n")
end

--- Prints an error and ends the command.
---@param text string
---@param ... any
function Session:fail(text, ...)
  self:error(text, ...)
  self:exit(self.failure_status)
end

--- As `fail`, for a mistake in the arguments.
---@param text string
---@param ... any
function Session:misuse(text, ...)
  self:fail("%s\nFor additional help try 'drover %s -help'", expand(text, ...), self.name)
end

--- Passes on the results of a call, unless they are `nil, message`: then the command fails.
---@generic T
---@param what string such as "Error querying job"
---@param result T?
---@param detail any
---@return T result, any detail
function Session:must(what, result, detail)
  if result == nil and type(detail) == "string" then
    self:fail("%s: %s", what, detail)
  end
  return result, detail
end

--- Prints a value as `-json` or `-t` asks, if either does.
---@param type_name string? its type in the schema language; nil for plain data
---@param value any
---@return boolean printed
function Session:formatted(type_name, value)
  local template = self.options.t ~= "" and self.options.t
  if template or self.options.json then
    require("cmd.lib.data").print(self, type_name, value, template or nil)
    return true
  end
  return false
end

--- An ID, cut short unless `-verbose` is given.
---@param id string
---@return string
function Session:id(id)
  return self.options.verbose and id or id:sub(1, SHORT_ID)
end

--- A column of IDs, for `format.table`.
---@param heading string
---@param field string
---@return table
function Session:id_column(heading, field)
  return {
    heading,
    function(item)
      return self:id(item[field])
    end,
  }
end

--- A moment: how long ago it was or, with `-verbose`, exactly when.
---@param moment integer
---@return string
function Session:when(moment)
  return self.options.verbose and format.time(moment) or format.ago(moment)
end

--- Points to the page of the web interface that shows the same.
---@param page string one of those in `cmd.lib.web`
---@param ... string what its path is made of
function Session:refer(page, ...)
  require("cmd.lib.web").refer(self, variable("CLI_SHOW_HINTS"), page, ...)
end

--- Asks a question, and reads a line of answer.
---@param question string
---@return string
function Session:ask(question)
  self:write(format.printable(question) .. " ")
  local answer = io.stdin:read("l") or self:fail("Failed to read an answer: end of input")
  return (answer:gsub("\r$", ""))
end

--- Runs a command's body.
---@param body fun(): integer?
---@return integer status
function Session:protect(body)
  local ok, result = xpcall(body, function(problem)
    return getmetatable(problem) == Exit and problem or async.traceback(problem)
  end)
  if not ok and getmetatable(result) ~= Exit then
    self:error("%s", result)
    return self.failure_status
  end
  return ok and (result or 0) or (result --[[@as table]]).status
end

--- Reads a command's flags and arguments, and runs it.
---@param name string
---@param command cmd.Command
---@param words string[]
---@param inherited table? options that were given earlier on the line
---@return integer status
function session.run(name, command, words, inherited)
  local options, args = require("cmd.lib.flags").parse(command, words)
  local cli = session.new(name, setmetatable(options or {}, { __index = inherited }))
  cli.failure_status = command.failure_status or cli.failure_status
  return cli:protect(function()
    if command.broken then
      return cli:fail("%s", command.broken)
    elseif not options then
      return cli:misuse("%s", args)
    elseif options.help then
      return cli:say(require("cmd.lib.help").command(name, command))
    end
    ---@cast args string[]
    return command.run(options, args, cli)
  end)
end

return session
