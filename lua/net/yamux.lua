--- Streams multiplexed over one connection. The protocol itself is core/net/yamux.c.
local Stream = require("net.stream")
local async = require("async")
local core = require("core.yamux")
local duration = require("util.duration")

local yamux = {}

local PING_INTERVAL = 30 * duration.SECOND
--- Input is not read while this much output is queued, so a peer that never reads costs no more.
local MOST_QUEUED = 4 * 1024 * 1024

---@class net.Multiplexer
---@field connection net.Connection
---@field package core core.Yamux
---@field package streams table<integer, net.MuxStream>
local Multiplexer = {}
Multiplexer.__index = Multiplexer

---@class net.MuxStream: net.Stream
---@field package id integer
---@field package mux net.Multiplexer
---@field budget net.Budget? counts what arrives; its reader releases it
---@field package writable async.Signal?
local MuxStream = Stream.extend()

function Multiplexer:flush()
  local output = self.core:output()
  if output then
    self.connection:send(output)
  end
end

---@param length integer
function MuxStream:consumed(length)
  self.mux.core:consumed(self.id, length)
  self.mux:flush()
end

---@param bytes string
---@param more string?
---@return true?, string?
function MuxStream:write(bytes, more)
  bytes = more and bytes .. more or bytes
  local mux, used = self.mux, 0
  while used < #bytes and not self.problem do
    local sent = mux.core:send(self.id, bytes, used)
    used = used + sent
    mux:flush()
    if sent == 0 then
      self.writable = self.writable or async.signal()
      self.writable:wait()
    else
      mux.connection:drain(MOST_QUEUED // 4)
    end
  end
  return not self.problem or nil, self.problem
end

---@param problem string?
function MuxStream:close(problem)
  if self.mux.streams[self.id] then
    self.mux.streams[self.id] = nil
    self.mux.core:finish(self.id)
    self.mux:flush()
    self:finished(problem or "stream closed")
    if self.writable then
      self.writable:notify()
    end
  end
end

---@param connection net.Connection
---@param dialled boolean
---@return net.Multiplexer
function yamux.new(connection, dialled)
  return setmetatable({ connection = connection, core = core.session(dialled), streams = {} }, Multiplexer)
end

---@param id integer
---@return net.MuxStream
function Multiplexer:add(id)
  local stream = Stream.new(MuxStream, { id = id, mux = self })
  self.streams[id] = stream
  return stream
end

---@return net.MuxStream?, string?
function Multiplexer:open()
  if self.connection.ended then
    return nil, self.connection.problem or "EOF"
  end
  local id = self.core:open()
  return id and self:add(id), not id and "too many streams are open" or nil
end

---@param bytes string
---@param accept fun(stream: net.MuxStream)
---@return string? problem
function Multiplexer:receive(bytes, accept)
  local used = 0
  repeat
    local event, id, detail
    event, used, id, detail = self.core:next(bytes, used)
    local stream = self.streams[id]
    if event == "invalid" then
      return detail
    elseif event == "opened" then
      accept(self:add(id))
    elseif event == "data" and stream then
      stream:arrived(detail)
      if stream.budget and not stream.refusal then
        stream.budget:hold(stream, #detail)
      end
    elseif event == "data" then
      self.core:consumed(id, #detail)
    elseif event == "writable" and stream and stream.writable then
      stream.writable:notify()
    elseif event == "finished" and stream then
      stream:finished()
    elseif event == "reset" and stream then
      stream:close("stream reset")
    end
  until event == "more"
  self:flush()
end

--- Carries the streams until the connection ends, and returns why it did.
---@param accept fun(stream: net.MuxStream) called for each stream that the peer opens; must not wait
---@param bytes string? what has been read from the connection already
---@return string problem
function Multiplexer:run(accept, bytes)
  local connection, heard = self.connection, true
  local _ <close> = async.defer(function()
    connection:close()
    for _, stream in pairs(self.streams) do
      stream:close(connection.problem)
    end
  end)
  local _ <close> = async.spawn(function()
    repeat
      heard = false
      self.core:ping()
      self:flush()
      async.sleep(PING_INTERVAL)
    until not heard
    connection:close("the peer does not answer pings")
  end)
  local problem = bytes and self:receive(bytes, accept)
  while not problem do
    connection:drain(MOST_QUEUED)
    bytes, problem = connection:read()
    heard = true
    if bytes then
      problem = self:receive(bytes, accept)
    else
      problem = problem or "EOF"
    end
  end
  connection:close(problem)
  return problem
end

return yamux
