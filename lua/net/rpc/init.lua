--- Nomad's node RPC: calls in both directions over one connection. Bodies here are packed bytes;
--- `api.remote` gives them their types.
local Channel = require("net.rpc.channel")
local async = require("async")
local complain = require("net.complain")
local duration = require("util.duration")
local guard = require("net.rpc.guard")
local limits = require("net.limits")
local net = require("net")
local security = require("net.security")
local yamux = require("net.yamux")
local logger = require("log").named("rpc")

local rpc = {}

local LINGER, DIAL_TIMEOUT = 5 * duration.SECOND, 10 * duration.SECOND
local MOST_IDLE_STREAMS = 4
local EMPTY_MAP = "\x80"

--- What answers the peer's calls. `session` is nil on a connection that is not multiplexed.
---@class rpc.Service
---@field call fun(name: string, packed: string, stream: net.Stream?, session: rpc.Session?): string?, string?
---@field streaming fun(name: string): (fun(packed: string, channel: rpc.Channel, session: rpc.Session?))?

---@class rpc.Session
---@field closed boolean
---@field on_close fun()?
---@field address string? what was dialled
---@field package mux net.Multiplexer
---@field package idle rpc.Channel[]
---@field package sequence integer
---@field package redial (fun(): rpc.Session?, string?)? if this end dialled
---@field package spare async.Task? gives the session that takes what this one has no streams for
local Session = {}
Session.__index = Session

--- What one address has open.
---@class rpc.Caller
---@field connections integer
---@field streams integer
---@field most_streams number

---@param channel rpc.Channel
---@param session rpc.Session?
---@return table? header, string? packed, string? problem
local function receive_call(channel, session)
  local _ <close> = not session and guard.idling(channel.stream)
  local header, problem = channel:receive_as("RPCHeader")
  if not header then
    return nil, nil, problem
  end
  return header, channel:receive()
end

---@param channel rpc.Channel
---@param service rpc.Service
---@param session rpc.Session?
---@return string? problem
local function answer_calls(channel, service, session)
  while true do
    local header, packed, problem = receive_call(channel, session)
    if not header then
      return problem
    end
    local reply
    if packed then
      local ok
      guard.input:hold(channel.stream, #packed)
      ok, reply, problem = async.try(service.call, header.ServiceMethod, packed, channel.stream, session)
      guard.input:release(channel.stream, #packed)
      if not ok then
        logger:error("request failed", "method", header.ServiceMethod, "error", reply)
        reply, problem = nil, "internal error: " .. tostring(reply):match("[^\n]*")
      end
    end
    local _ <close> = guard.sending(channel.stream, #(reply or ""), session ~= nil)
    channel:send(
      { ServiceMethod = header.ServiceMethod, Seq = header.Seq, Error = problem or "" },
      reply or EMPTY_MAP
    )
    if not packed then
      return problem
    end
  end
end

---@param channel rpc.Channel
---@param service rpc.Service
---@param session rpc.Session?
---@return string? problem
local function answer_streaming(channel, service, session)
  local opening <close> = guard.receiving(channel.stream)
  local header, problem = channel:receive_as("RPCHeader")
  if not header then
    return problem
  end
  local serve = service.streaming(header.Method)
  channel:send({ Error = serve and "" or ("Unknown rpc method: %q"):format(header.Method) })
  if not serve then
    return
  end
  local packed
  packed, problem = channel:receive()
  if not packed then
    return problem
  end
  opening:close()
  guard.input:hold(channel.stream, #packed)
  local ok, failure = async.try(serve, packed, channel, session)
  if not ok then
    logger:error("request failed", "method", header.Method, "error", failure)
    channel:send_frame(nil, "internal error: " .. failure:match("[^\n]*"), 500)
  end
end

local ANSWERERS = { [Channel.CALLS] = answer_calls, [Channel.STREAMING] = answer_streaming }

---@param stream net.Stream
---@param bytes string? its first bytes
---@param service rpc.Service
---@param session rpc.Session?
local function answer(stream, bytes, service, session)
  if not bytes then
    return
  end
  local first = bytes:sub(1, 1)
  local answerer, channel = ANSWERERS[first], Channel.new(stream, bytes:sub(2), true)
  -- A call may wait for long, and must not hold them meanwhile.
  bytes = nil -- luacheck: ignore
  guard.input:release(stream, 1)
  local problem = not answerer and ("0x%02x is not a protocol that this agent speaks"):format(first:byte())
    or answerer(channel, service, session)
  if problem and not stream.ended then
    complain(logger, "closing a stream", "error", problem)
  end
end

---@param connection net.Connection
---@param dialled boolean
---@return rpc.Session
local function new_session(connection, dialled)
  return setmetatable(
    { mux = yamux.new(connection, dialled), idle = {}, sequence = 0, closed = false },
    Session
  )
end

---@param service rpc.Service
---@param bytes string?
---@param caller rpc.Caller? who dialled, if this side did not
function Session:run(service, bytes, caller)
  caller = caller or { connections = 1, streams = 0, most_streams = math.huge }
  local _ <close> = async.defer(function()
    self.closed = true
    if self.spare then
      async.spawn(function()
        local _ <close> = self.spare:join()
      end)
    end
    if self.on_close then
      self.on_close()
    end
  end)
  local problem = self.mux:run(function(stream)
    stream.budget, caller.streams = guard.input, caller.streams + 1
    local refusal = caller.streams > caller.most_streams
      and ("your address has over %d streams open"):format(caller.most_streams)
    async.spawn(function()
      local _ <close> = async.defer(function()
        caller.streams = caller.streams - 1
        stream:close()
        guard.input:release(stream)
      end)
      if refusal then
        complain(logger, "refused a call", "from", self.mux.connection:peer() or "", "error", refusal)
        Channel.new(stream):send({ Error = refusal }, EMPTY_MAP)
      else
        answer(stream, stream:read(), service, self)
      end
    end)
  end, bytes)
  logger:debug("connection closed", "reason", problem)
end

function Session:close()
  self.closed = true
  self.mux.connection:close()
end
Session.__close = Session.close

--- A connection carries only so many streams, and a follower passes on a blocking query for each of its nodes.
---@param problem string? why no stream could be opened
---@return rpc.Session?, string?
function Session:overflow(problem)
  if not self.redial or self.mux.connection.ended then
    return nil, problem
  end
  local spare = self.spare
  local last = spare and spare.done and spare:join()
  if not spare or spare.done and (not last or last.closed) then
    self.spare = async.spawn(self.redial)
  end
  return self.spare:join()
end

--- Makes a call, and waits for its reply. Tasks may call at the same time.
---@param name string
---@param packed string
---@return string? reply
---@return string? problem
---@return boolean? unanswered the connection failed, so the call may or may not have been made
function Session:call(name, packed)
  local channel, prefix = table.remove(self.idle), nil
  while channel and channel.stream.ended do
    channel:close()
    channel = table.remove(self.idle)
  end
  if not channel then
    local stream, problem = self.mux:open()
    if not stream then
      local spare, failure = self:overflow(problem)
      if spare then
        return spare:call(name, packed)
      end
      return nil, failure, true
    end
    channel, prefix = Channel.new(stream), Channel.CALLS
  end
  local reply
  local _ <close> = async.defer(function()
    if reply and #self.idle < MOST_IDLE_STREAMS then
      table.insert(self.idle, channel)
    else
      channel:close()
    end
  end)
  self.sequence = self.sequence + 1
  channel:send({ ServiceMethod = name, Seq = self.sequence }, packed, prefix)
  local header, problem = channel:receive_as("RPCHeader")
  if header and header.Error ~= "" then
    return nil, header.Error -- Nomad closes the stream after some errors, so it is not kept
  elseif header then
    reply, problem = channel:receive()
  end
  return reply, problem, not reply or nil
end

--- Starts a streaming call. The caller reads its frames, and closes the channel.
---@param name string
---@param packed string
---@return rpc.Channel?, string?
function Session:open(name, packed)
  local stream, problem = self.mux:open()
  if not stream then
    local spare, failure = self:overflow(problem)
    if spare then
      return spare:open(name, packed)
    end
    return nil, failure
  end
  local channel, accepted = Channel.new(stream), false
  local _ <close> = async.defer(function()
    if not accepted then
      channel:close()
    end
  end)
  channel:send({ Method = name }, nil, Channel.STREAMING)
  local header
  header, problem = channel:receive_as("RPCHeader")
  if not header or header.Error ~= "" then
    return nil, problem or header.Error
  end
  stream:write(packed)
  accepted = true
  return channel
end

--- False if the certificate behind a call shows that the caller is not a server.
---@param stream net.Stream
---@param session rpc.Session?
---@return boolean
function rpc.may_be_server(stream, session)
  local connection = session and session.mux.connection or stream --[[@as net.Connection]]
  return connection.role ~= "client"
end

--- Connects to a server. `service` answers the calls that the server makes back.
---@param address string
---@param service rpc.Service
---@param region string? the server's, if it is not this agent's
---@return rpc.Session?, string?
function rpc.dial(address, service, region)
  local in_time, connection, problem = async.timeout(DIAL_TIMEOUT, function()
    return security.dial_rpc(address, region)
  end)
  if not connection then
    return nil, in_time and problem or ("dial tcp %s: timed out"):format(address)
  end
  connection:send(Channel.MULTIPLEX)
  local session = new_session(connection, true)
  session.address = address
  function session.redial()
    return rpc.dial(address, service, region)
  end
  async.spawn(session.run, session, service)
  return session
end

---@param ip string
---@param port integer
---@param service rpc.Service
---@param others table<string, fun(connection: net.Connection, bytes: string)>? protocols, by first byte
---@param most_per_client integer? connections from one address; 0 for no limit
---@return net.Listener?, string?
function rpc.listen(ip, port, service, others, most_per_client)
  local clients, most = {}, most_per_client or 0 ---@type table<string, rpc.Caller?>, integer
  local most_streams = most > 0 and math.max(limits.rpc_streams, most * limits.rpc_streams_per_connection)
  return net.listen(ip, port, function(connection)
    local client = connection:peer() or ""
    local caller = clients[client]
      or { connections = 0, streams = 0, most_streams = most_streams or math.huge }
    clients[client], caller.connections = caller, caller.connections + 1
    local _ <close> = async.defer(function()
      caller.connections = caller.connections - 1
      clients[client] = caller.connections > 0 and caller or nil
      guard.input:release(connection)
    end)
    if most > 0 and caller.connections > most then
      return complain(
        logger,
        "refused a connection",
        "from",
        client,
        "error",
        "rpc_max_conns_per_client is reached"
      )
    end
    local bytes = security.admit_rpc(connection)
    local other = bytes and others and others[bytes:sub(1, 1)]
    if bytes and other then
      other(connection, bytes:sub(2))
    elseif bytes and bytes:sub(1, 1) == Channel.MULTIPLEX then
      new_session(connection, false):run(service, bytes:sub(2), caller)
    else
      guard.input:hold(connection, #(bytes or ""))
      answer(connection, bytes, service)
      connection:linger(LINGER)
    end
  end)
end

return rpc
