--- Connections for tasks: dialling, listening, and addresses.
local Stream = require("net.stream")
local async = require("async")
local socket = require("core.socket")
local logger = require("log").named("net")

local net = {}

--- Reading pauses, and writers wait, beyond this many bytes.
local BUFFER_LIMIT = 256 * 1024

local STALL = require("util.duration").MINUTE

--- What a peer's certificate shows it to be; a distant server is one of another region.
---@alias net.Role "server"|"distant server"|"client"

---@class net.Connection: net.Stream
---@field package socket core.Socket?
---@field package queued integer
---@field package drained async.Signal
---@field package paused boolean?
---@field tls core.TlsSession? what is sent and what arrives passes through it
---@field certificate tls.Certificate? the peer's, if it was verified
---@field role net.Role? nil if names are not checked, so that it may act in any role
local Connection = Stream.extend()

---@param open fun(callback: core.SocketCallback): core.Socket?, string?
---@return net.Connection?, string?
local function new_connection(open)
  local self = Stream.new(Connection, { queued = 0, drained = async.signal() })
  local problem
  self.socket, problem = open(function(event, detail)
    if event == "data" then
      self:receive(detail)
      if self.buffered > BUFFER_LIMIT and self.socket then
        self.paused = true
        self.socket:reading(false)
      end
    elseif event == "end" then
      self:finished()
    elseif event == "error" then
      self:close(detail)
    else
      self.queued = 0
      self.drained:notify()
    end
  end)
  return self.socket and self, problem
end

---@param bytes string as they came from the socket
function Connection:receive(bytes)
  if not self.tls then
    return self:arrived(bytes)
  end
  local plain, finished, problem = self.tls:decrypt(bytes)
  if plain ~= "" then
    self:arrived(plain)
  end
  if problem then
    self:close("tls: " .. problem)
  elseif finished then
    self.socket:reading(false)
    self:finished()
  end
end

--- Starts to use a session whose handshake is over.
---@param session core.TlsSession
function Connection:secure(session)
  local early = self.buffered > 0 and self:read() or ""
  self.tls = session
  self:receive(early)
end

function Connection:consumed()
  if self.paused and self.socket then
    self.paused = false
    self.socket:reading(true)
  end
end

--- Writes without waiting.
---@param bytes string
---@param more string?
---@return integer? queued, string? problem
function Connection:send(bytes, more)
  if self.tls then
    local sealed, problem = self.tls:encrypt(bytes, more)
    if not sealed then
      self:close("tls: " .. problem)
    end
    bytes, more = sealed or "", nil
  end
  if self.socket then
    local queued, problem = self.socket:write(bytes, more)
    if queued then
      self.queued = queued
      return queued
    end
    self:close(problem)
  end
  return nil, self.problem
end

--- Waits until at most `limit` bytes are queued.
---@param limit integer
---@return true?, string?
function Connection:drain(limit)
  while self.socket and self.queued > limit do
    self.drained:wait()
  end
  return self.socket and true, self.problem
end

---@param bytes string
---@param more string?
---@return true?, string?
function Connection:write(bytes, more)
  self:send(bytes, more)
  return self:drain(BUFFER_LIMIT)
end

--- Waits until all is sent. A peer that does not take it in time is cut off.
---@return true?, string?
function Connection:flush()
  local _ <close> = self.queued > 0
    and require("core.loop").timer(STALL, function()
      self:close("the peer has stopped reading")
    end)
  return self:drain(0)
end

--- Tells the peer that nothing follows what is queued. Reading goes on.
function Connection:close_output()
  if self.socket then
    self.queued = self.tls and self.socket:write(self.tls:finish()) or self.queued
    self.socket:shutdown()
  end
end

--- Sends what is queued, then discards input until the peer closes. Closing with input unread
--- would reset the connection, and the peer could lose the last reply.
---@param patience integer nanoseconds
function Connection:linger(patience)
  if self.socket then
    self:close_output()
    async.timeout(patience, function()
      self:drain(0)
      repeat
      until not self:read()
    end)
  end
end

---@param problem string?
function Connection:close(problem)
  if self.tls then
    self.socket:write(self.tls:finish())
    self.tls:close()
    self.tls = nil
  end
  if self.socket then
    self.socket:close()
    self.socket = nil
    self:finished(problem or "connection closed")
    self.drained:notify()
  end
end

--- Stops using a connection that has nothing unread or unsent, so that another thread can `net.borrow` it.
---@return integer? fd, core.TlsSession?
function Connection:lend()
  local idle = not self.ended and self.buffered == 0 and self.queued == 0
  local fd, session = idle and self.socket:duplicate(), self.tls
  if not fd then
    return nil
  end
  self.socket:reading(false)
  self.tls = nil
  return fd, session
end

--- Goes on with a connection that was lent.
---@param unread string
---@param session core.TlsSession?
function Connection:take_back(unread, session)
  if self.socket then
    self.tls = session
    self.socket:reading(true)
    if unread ~= "" then
      self:arrived(unread)
    end
  end
end

--- Ends the reading of a borrowed connection, and leaves what has not arrived for its owner.
function Connection:recall()
  if self.socket then
    self.paused = false
    self.socket:reading(false)
    self:finished()
  end
end

--- Lets go of a borrowed connection, once all is sent.
---@return string? unread nil if the connection has failed
---@return core.TlsSession?
function Connection:give_back()
  self:recall()
  if not self:flush() then
    return nil
  end
  local unread, session = self:read() or "", self.tls
  self.tls = nil
  self:close()
  return unread, session
end

---@param fd integer
---@param session core.TlsSession?
---@return net.Connection?, string?
function net.borrow(fd, session)
  local connection, problem = new_connection(function(callback)
    return socket.adopt(fd, callback)
  end)
  if connection then
    connection.tls = session
    connection.socket:reading(true)
  end
  return connection, problem
end

---@return string? ip, integer? port
function Connection:peer()
  if self.socket then
    return self.socket:address(true)
  end
end

---@return integer? descriptor nil once it is closed
function Connection:fd()
  return self.socket and self.socket:fd()
end

--- Splits "host:port" or "[::1]:port".
---@param address string
---@param default_port integer?
---@return string? host, integer|string port_or_problem
function net.split(address, default_port)
  local host, rest = address:match("^%[(.*)%](.*)$")
  if not host and socket.is_ip(address) then
    host, rest = address, ""
  elseif not host then
    host, rest = address:match("^([^:]*)(.*)$")
  end
  local port = rest == "" and default_port or math.tointeger(tonumber(rest:match("^:(%d+)$") or ""))
  if not port or port > 65535 or host:find("[%c ]") then
    return nil, ("%q is not a host and port"):format(address)
  end
  return host, port
end

---@param host string
---@param port integer
---@return string
function net.join(host, port)
  return (host:find(":", 1, true) and "[%s]:%d" or "%s:%d"):format(host, port)
end

---@param host string
---@return string[]? ips, string? problem
function net.resolve(host)
  if socket.is_ip(host) then
    return { host }
  end
  local ips, problem = async.await(function(wake)
    local _, refusal = socket.resolve(host, wake)
    if refusal then
      wake(nil, refusal)
    end
  end)
  return ips, problem and ("lookup %s: %s"):format(host, problem)
end

---@param place string
---@param port integer?
---@return net.Connection?, string?
local function connect(place, port)
  local connection, problem = new_connection(function(callback)
    return socket.connect(place, port, callback)
  end)
  if not connection then
    return nil, problem
  end
  local connected = false
  local _ <close> = async.defer(function()
    if not connected then
      connection:close()
    end
  end)
  connection.drained:wait()
  if not connection.socket then
    return nil, connection.problem
  end
  connected = true
  connection.socket:reading(true)
  return connection
end

--- Connects to "host:port" or "unix:PATH".
---@param address string
---@return net.Connection?, string?
function net.dial(address)
  local connection, problem
  local path = address:match("^unix:(.+)$")
  if path then
    connection, problem = connect(path)
    return connection, problem and ("dial unix %s: %s"):format(path, problem)
  end
  local host, port = net.split(address)
  if not host then
    return nil, tostring(port)
  end
  ---@cast port integer
  local ips
  ips, problem = net.resolve(host == "" and "127.0.0.1" or host)
  for _, ip in ipairs(ips or {}) do
    connection, problem = connect(ip, port)
    if connection then
      return connection
    end
  end
  return nil, ("dial tcp %s: %s"):format(address, problem)
end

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
  local connection = new_connection(function(callback)
    return socket.adopt(fd, callback)
  end)
  if not connection then
    return
  end
  connection.socket:reading(true)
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
function net.accept_on(listening, serve)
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

--- As `accept_on`, over TCP.
---@param ip string
---@param port integer 0 for any that is free
---@param serve fun(connection: net.Connection)
---@return net.Listener?, string?
function net.listen(ip, port, serve)
  local listening, problem = require("core.listener").tcp(ip, port)
  if not listening then
    return nil, ("listen tcp %s: %s"):format(net.join(ip, port), problem)
  end
  return net.accept_on(listening, serve)
end

return net
