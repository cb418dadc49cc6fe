--- A command run in a container, for `alloc exec`.
local async = require("async")
local duration = require("util.duration")
local engines = require("drivers.container.engine")
local files = require("util.files")

local END_OF_INPUT = "\4"
--- An engine holds back the start of this sequence, and lets go of the command at its end. It cannot be
--- turned off, and by default starts with ctrl-p, which shells and editors use.
local DETACH_KEYS = "ctrl-^,ctrl-@,ctrl-_,ctrl-^,ctrl-@,ctrl-_"

---@class drivers.container.Session: drivers.Session
---@field package engine drivers.container.Engine
---@field package container string
---@field package path string
---@field package tty boolean
---@field package connection net.Connection
---@field package read fun(): string?
---@field package ended boolean?
local Session = {}
Session.__index = Session

function Session:write(bytes)
  self.connection:write(bytes)
end

function Session:close_input()
  if self.tty then
    self:write(END_OF_INPUT)
  else
    self.connection:close_output()
  end
end

function Session:resize(rows, columns)
  self.engine:call("POST", self.path .. "/resize", { query = { h = rows, w = columns } })
end

function Session:run(output)
  engines.copy_output(self.read, self.tty, output)
  while true do
    local found = self.engine:call("GET", self.path .. "/json")
    if not found or not found.Running then
      self.ended = true
      return found and found.ExitCode or -1
    end
    async.sleep(20 * duration.MILLISECOND)
  end
end

--- The API cannot kill a command. Its PID is used only if it is here, in this very container.
function Session:kill()
  local found = self.engine:call("GET", self.path .. "/json") or {}
  local pid = found.Running and math.tointeger(found.Pid)
  if pid and (files.read(("/proc/%d/cgroup"):format(pid)) or ""):find(self.container, 1, true) then
    require("process").run({ "sh", "-c", 'kill -KILL "$0"', tostring(pid) })
  end
end

function Session:__close()
  self.connection:close()
  if not self.ended then
    async.spawn(self.kill, self)
  end
end

---@param engine drivers.container.Engine
---@param container string
---@param command drivers.Command
---@return drivers.Session?, string?
function Session.start(engine, container, command)
  local tty = command.tty
  local made, problem = engine:call("POST", "/containers/" .. container .. "/exec", {
    body = {
      Cmd = command.args,
      Tty = tty,
      AttachStdin = true,
      AttachStdout = true,
      AttachStderr = true,
      DetachKeys = DETACH_KEYS,
    },
  })
  if not made then
    return nil, problem
  end
  local self = { engine = engine, container = container, path = "/exec/" .. made.Id, tty = tty }
  local connection, read = engine:hijack(self.path .. "/start", { body = { Tty = tty } })
  if not connection then
    return nil, tostring(read)
  end
  self.connection, self.read = connection, read
  return setmetatable(self, Session), nil
end

return Session
