--- Accepts connections, and runs a task for each.
local async = require("async")
local connections = require("net.connection")
local logger = require("log").named("net")

local listener = {}

local MOST_ACCEPTS, ACCEPT_PAUSE = 64, require("util.duration").SECOND // 10

---@class net.Listener
---@field port integer 0 for a Unix socket
---@field package socket core.Listener
---@field package pause core.Waiter?
---@field package tasks table<async.Task, true>
local Listener = {}
Listener.__index = Listener

--- Stops listening, and cancels the task of each connection.
function Listener:close()
  self.socket:close()
  if self.pause then
    self.pause:close()
  end
  for task in pairs(self.tasks) do
    task:cancel()
  end
end
Listener.__close = Listener.close

---@package
---@param fd integer
---@param serve fun(connection: net.Connection)
function Listener:take(fd, serve)
  local connection, problem = connections.adopt(fd)
  if not connection then
    return require("net.complain")(logger, "dropped a new connection", "error", problem)
  end
  local task
  task = async.spawn(function()
    local _ <close> = async.defer(function()
      self.tasks[task] = nil
      connection:close()
    end)
    serve(connection)
  end)
  self.tasks[task] = true
end

--- Runs `serve` as a task for each connection, and closes the connection when it returns. While no descriptor is
--- left, callers wait in the kernel's queue.
---@param listening core.Listener
---@param serve fun(connection: net.Connection)
---@return net.Listener
function listener.accept_on(listening, serve)
  local self, failing =
    setmetatable({ socket = listening, tasks = {}, port = listening:port() }, Listener), false
  local function accept()
    for _ = 1, MOST_ACCEPTS do
      local fd, problem = listening:accept()
      if problem then
        if not failing then
          logger:warn("cannot accept connections", "error", problem)
        end
        listening:watch(nil)
        self.pause = require("core.loop").timer(ACCEPT_PAUSE, function()
          listening:watch(accept)
        end)
      end
      failing = problem ~= nil
      if not fd then
        return
      end
      self:take(fd, serve)
    end
  end
  listening:watch(accept)
  return self
end

return listener
