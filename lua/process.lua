--- Runs other programs from a task, without blocking the loop.
---
---     local result = assert(process.run({ "sh", "-c", "tr a-z A-Z" }, { stdin = "hello" }))
---     print(result.code, result.stdout, result.stderr)
---
---     local server <close> = assert(process.spawn({ "httpd", "-f" }, { stdout = { file = "log" } }))
---     server:signal("SIGTERM")
---     print(server:wait())
local async = require("async")
local exec = require("core.exec")
local file = require("core.file")
local loop = require("core.loop")
local sys = require("core.sys")
local tables = require("util.tables")

local process = {}

--- Waits until a descriptor has something to read. One task at a time may wait for each.
---@param source core.File|core.Process
function process.readable(source)
  async.await(function(wake)
    return assert(loop.ready(source, "read", wake))
  end)
end

--- The reading end of a pipe.
---@class process.Reader
---@field pipe core.File
local Reader = {}
Reader.__index = Reader

---@param pipe core.File
---@return process.Reader
function process.reader(pipe)
  return setmetatable({ pipe = pipe }, Reader)
end

--- Waits for more output.
---@return string? data nil at the end
function Reader:read()
  while true do
    local data, _, code = self.pipe:read(65536)
    if code ~= "EAGAIN" then
      return data ~= "" and data or nil
    end
    process.readable(self.pipe)
  end
end

--- Waits for the end, and returns everything up to it.
---@return string
function Reader:read_all()
  local parts = {}
  for data in self.read, self do
    parts[#parts + 1] = data
  end
  return table.concat(parts)
end

--- As a `<close>` variable, a child is killed if it still runs.
---@class process.Child
---@field pid integer
---@field stdout process.Reader? if it is a pipe
---@field stderr process.Reader?
---@field code integer? once it has ended; 128 plus the signal, if one ended it
---@field package signal_number integer?
---@field package handle core.Process
---@field package reaper async.Task
local Child = {}
Child.__index = Child

--- Waits for the process to end.
---@return integer code, integer signal the signal is 0 unless one ended it
function Child:wait()
  self.reaper:join()
  return self.code, self.signal_number
end

---@return boolean
function Child:alive()
  return not self.code
end

---@param signal string|integer such as "SIGTERM"
---@return boolean delivered false if the process has ended
function Child:signal(signal)
  local number = math.tointeger(signal) or sys.signals[signal]
  return self.handle:signal(number or error("unknown signal " .. signal, 2))
end

function Child:__close()
  self:signal("SIGKILL")
end

---@param child process.Child
local function reap(child)
  local handle <close> = child.handle
  process.readable(handle)
  child.code, child.signal_number = handle:reap()
end

--- "inherit" is this process's own; a file is appended to.
---@alias process.Output "pipe"|"inherit"|"null"|{ file: string }

---@class process.Options
---@field env table<string, string|false>? changes to this process's environment; false removes
---@field clear_env boolean? start from an empty environment instead
---@field cwd string?
---@field stdin string? the text that it reads; otherwise it reads nothing
---@field inherit_stdin boolean? let it read this process's input instead
---@field stdout process.Output?
---@field stderr process.Output|"stdout"|nil
---@field session boolean? give it a session of its own, out of reach of the terminal's signals

---@param options process.Options
---@return string[]
local function environment(options)
  local entries = {}
  for name, value in tables.sorted(tables.merge(options.clear_env and {} or sys.environ(), options.env or {})) do
    entries[#entries + 1] = value and name .. "=" .. value or nil
  end
  return entries
end

--- Starts a program, which is looked for in this process's PATH. Its output is inherited by default.
---@param args string[]
---@param options process.Options?
---@return process.Child?, string?
function process.spawn(args, options)
  options = options or {}
  local child = setmetatable({}, Child)
  ---@type table<string, any>
  local request = { args = args, env = environment(options), cwd = options.cwd, session = options.session }
  local lent = {}
  local _ <close> = async.defer(function()
    for _, each in ipairs(lent) do
      each:close()
    end
  end)

  for own_fd, name in ipairs({ "stdout", "stderr" }) do
    ---@type any, any, any
    local wanted, opened, problem = options[name] or "inherit", nil, nil
    if wanted == "inherit" or wanted == "stdout" then
      request[name] = wanted == "inherit" and own_fd or request.stdout
    elseif wanted == "pipe" then
      local reader, writer = file.pipe()
      opened, problem = reader and writer, not reader and writer
      child[name] = reader and process.reader(reader)
    elseif wanted ~= "null" then
      opened, problem = file.open(wanted.file or error("unknown output " .. tostring(wanted), 2), "append")
    end
    if problem then
      return nil, problem --[[@as string]]
    elseif opened then
      lent[#lent + 1], request[name] = opened, opened:fd()
    end
  end
  if options.stdin then
    lent[#lent + 1] = assert(file.memory(options.stdin))
  end
  request.stdin = options.stdin and lent[#lent]:fd() or options.inherit_stdin and 0 or nil

  local handle, problem = exec.spawn(request)
  if not handle then
    return nil, problem
  end
  child.handle, child.pid = handle, handle:pid()
  child.reaper = async.spawn(reap, child)
  return child
end

---@class process.Result
---@field code integer
---@field signal integer
---@field stdout string
---@field stderr string

--- Runs a program to its end, collecting its output by default. Cancelling the task kills it.
---@param args string[]
---@param options process.Options?
---@return process.Result? result whatever the exit code
---@return string?
function process.run(args, options)
  local child <close>, problem =
    process.spawn(args, tables.merge({ stdout = "pipe", stderr = "pipe" }, options or {}))
  if not child then
    return nil, problem
  end
  local result = {}
  async.all(tables.map({ "stdout", "stderr" }, function(name)
    return function()
      local _ <close> = child[name] and child[name].pipe
      result[name] = child[name] and child[name]:read_all() or ""
    end
  end))
  result.code, result.signal = child:wait()
  return result
end

return process
