--- A `drivers.Session` for a program of this machine, on pipes or on a terminal.
local async = require("async")
local file = require("core.file")
local loop = require("core.loop")
local process = require("process")
local sys = require("core.sys")
local tables = require("util.tables")

local END_OF_INPUT = "\4"

--- A program that the command left behind may hold its output open for ever.
local LAST_OUTPUT = require("util.duration").SECOND

---@class drivers.LocalSession: drivers.Session
---@field package input core.File
---@field package outputs table<string, core.File>
---@field package tty boolean
---@field package reaper async.Task
---@field package child core.Process
local Session = {}
Session.__index = Session

function Session:write(bytes)
  local used = 0
  while used < #bytes do
    local written, _, code = self.input:write(bytes, used)
    if code == "EAGAIN" then
      async.await(function(wake)
        return (loop.ready(self.input, "write", wake))
      end)
    elseif not written then
      return -- it has stopped reading
    end
    used = used + (written or 0)
  end
end

function Session:close_input()
  if self.tty then
    self:write(END_OF_INPUT)
  else
    self.input:close()
  end
end

function Session:resize(rows, columns)
  self.input:window(rows, columns)
end

function Session:run(output)
  local copiers, heard = {}, 0
  for stream, source in pairs(self.outputs) do
    copiers[#copiers + 1] = function()
      local reader = process.reader(source)
      for bytes in reader.read, reader do
        heard = math.maxinteger
        output(stream, bytes)
        heard = sys.steady()
      end
    end
  end
  async.race(function()
    async.all(copiers)
  end, function()
    self.reaper:join()
    repeat
      async.sleep(LAST_OUTPUT)
    until sys.steady() - heard >= LAST_OUTPUT
  end)
  return self.reaper:join()
end

--- The descriptors are closed by a later turn, when the tasks that wait on them have been cancelled.
function Session:__close()
  self.child:signal(sys.signals.SIGKILL)
  async.spawn(function()
    self.reaper:join()
    async.pause()
    for _, each in pairs(tables.merge(self.outputs, { self.input })) do
      each:close()
    end
  end)
end

---@param self drivers.LocalSession
---@param request table
---@param lent core.File[] the child's ends
---@return string? problem
local function connect(self, request, lent)
  if self.tty then
    local reader, writer, path = file.terminal()
    if not reader then
      return tostring(writer)
    end
    ---@cast writer core.File
    self.outputs.stdout, self.input, request.terminal = reader, writer, path
    return nil
  end
  for _, name in ipairs({ "stdin", "stdout", "stderr" }) do
    local reader, writer = file.pipe(name == "stdin")
    if not reader then
      return tostring(writer)
    end
    ---@cast writer core.File
    lent[#lent + 1] = name == "stdin" and reader or writer
    request[name] = lent[#lent]:fd()
    if name == "stdin" then
      self.input = writer
    else
      self.outputs[name] = reader
    end
  end
end

---@param tty boolean
---@param spawn fun(streams: table): core.Process?, string? gets `stdin`, `stdout` and `stderr`, or `terminal`
---@return drivers.Session?, string?
function Session.start(tty, spawn)
  local self, lent, request = setmetatable({ outputs = {}, tty = tty }, Session), {}, {}
  local problem, child = connect(self, request, lent), nil
  if not problem then
    child, problem = spawn(request)
  end
  for _, each in ipairs(lent) do
    each:close()
  end
  if not child then
    return nil, problem
  end
  self.child, self.reaper =
    child, async.spawn(function()
      local _ <close> = child
      process.readable(child)
      return (child:reap())
    end)
  return self
end

return Session
