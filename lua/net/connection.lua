--- A stream over a socket, with or without TLS. Others get one from `net`.
local Stream = require("net.stream")
local async = require("async")
local socket = require("core.socket")

local connections = {}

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
---@field flushing_since integer? on the steady clock, while `flush` waits for the peer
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
      self:fail(detail)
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

--- A peer that has hung up may first have said why, and a write can fail before that is read.
---@package
---@param problem string?
function Connection:fail(problem)
  local last_words = not self.ended and self.socket:salvage(BUFFER_LIMIT) or ""
  if last_words ~= "" then
    self:receive(last_words)
  end
  self:close(problem)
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
    self:fail(problem)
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
  if self.queued == 0 then
    return self:drain(0)
  end
  local timer = require("core.loop").timer(STALL, function()
    self:close("the peer has stopped reading")
  end)
  local _ <close> = async.defer(function()
    self.flushing_since = nil
    timer:close()
  end)
  self.flushing_since = require("core.sys").steady()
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

--- Takes over a socket that was accepted, or that another thread has lent.
---@param fd integer
---@param session core.TlsSession?
---@return net.Connection?, string?
function connections.adopt(fd, session)
  local connection, problem = new_connection(function(callback)
    return socket.adopt(fd, callback)
  end)
  if connection then
    connection.tls = session
    connection.socket:reading(true)
  end
  return connection, problem
end

---@param place string an IP address, or with no port the path of a Unix socket
---@param port integer?
---@return net.Connection?, string?
function connections.connect(place, port)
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

return connections
