--- A stream of msgpack values, and the envelopes that Nomad's RPC puts around them.
local codec = require("core.codec")
local guard = require("net.rpc.guard")
local limits = require("net.limits")
local schema = require("schema")

schema.record("RPCHeader", {
  { "ServiceMethod", "string" },
  { "Seq", "uint" },
  { "Method", "string" },
  { "Error", "string" },
})
schema.record("RPCStreamError", { { "Message", "string" }, { "Code", "?int" } })
schema.record("RPCStreamEvent", { { "Data", "bytes" } })
schema.record("RPCStreamFrame", {
  { "Error", "?RPCStreamError" },
  { "Payload", "bytes" },
  { "Event", "?RPCStreamEvent", doc = "The event stream has this in place of a payload." },
})

---@class rpc.Channel
---@field stream net.Stream
---@field package splitter core.Splitter
---@field package serving boolean? the peer is a caller, and is held to the limits of `net.rpc.guard`
---@field package pending integer bytes in the splitter
local Channel = {}
Channel.__index = Channel

--- The first byte of a connection or of a stream.
Channel.CALLS, Channel.STREAMING, Channel.MULTIPLEX = "\1", "\5", "\6"

---@param stream net.Stream
---@param bytes string? what has been read from it already
---@param serving boolean?
---@return rpc.Channel
function Channel.new(stream, bytes, serving)
  local splitter = codec.splitter(limits.rpc_message)
  splitter:feed(bytes or "")
  local self = setmetatable(
    { stream = stream, splitter = splitter, serving = serving, pending = #(bytes or "") },
    Channel
  )
  stream.reader = serving and self or nil
  return self
end

--- Frees what has been read and not yet taken, since the collector does not know how much that is.
function Channel:forget()
  if self.pending > 0 then
    local _ <close> = self.splitter
    self.splitter, self.pending = codec.splitter(limits.rpc_message), 0
  end
end

--- Feeds the splitter until it has a value. The clock starts with the first part of one.
---@return string?, string?
function Channel:await_value()
  local stream = self.stream --[[@as net.MuxStream]]
  local _ <close> = self.serving and self.pending > 0 and guard.receiving(stream)
  local began = self.pending > 0
  repeat
    local bytes, failure = stream:read()
    if not bytes then
      return nil, failure or "EOF"
    elseif self.serving and not stream.budget then
      guard.input:hold(stream, #bytes)
    end
    if stream.refusal then
      return nil, stream.refusal
    end
    self.splitter:feed(bytes)
    self.pending = self.pending + #bytes
    local packed, problem = self.splitter:next()
    if packed or problem then
      return packed, problem
    end
  until not began
  return self:await_value()
end

--- Waits for the next value, still packed. "EOF" is the problem when the peer has closed.
---@return string?, string?
function Channel:receive()
  local packed, problem = self.splitter:next()
  if not (packed or problem) then
    packed, problem = self:await_value()
  end
  self.pending = self.pending - #(packed or "")
  if packed and self.serving then
    guard.input:release(self.stream, #packed)
  elseif not packed then
    self:forget()
  end
  return packed, problem
end

---@param record string
---@return any, string?
function Channel:receive_as(record)
  local packed, problem = self:receive()
  if not packed then
    return nil, problem
  end
  return schema.type(record):unpack(packed)
end

---@param header { ServiceMethod: string?, Seq: integer?, Method: string?, Error: string? }
---@param packed string? the value that follows it
---@param prefix string? the stream's first byte
---@return true?, string?
function Channel:send(header, packed, prefix)
  return self.stream:write((prefix or "") .. schema.type("RPCHeader"):pack(header, true), packed)
end

--- One reply of a streaming call: a payload, or a failure.
---@param payload string?
---@param problem string?
---@param status integer?
---@return true?, string?
function Channel:send_frame(payload, problem, status)
  local frame = { Payload = payload, Error = problem and { Message = problem, Code = status } }
  return self.stream:write(schema.type("RPCStreamFrame"):pack(frame))
end

---@param text string
---@return true?, string?
function Channel:send_event(text)
  return self.stream:write(schema.type("RPCStreamFrame"):pack({ Event = { Data = text } }))
end

--- The next payload of a streaming call; nothing at its end.
---@return string? payload, string? problem, integer? status
function Channel:receive_frame()
  local frame, problem = self:receive_as("RPCStreamFrame")
  if not frame then
    return nil, problem ~= "EOF" and problem or nil
  elseif frame.Error then
    return nil, frame.Error.Message, frame.Error.Code
  end
  return frame.Event and frame.Event.Data or frame.Payload or ""
end

function Channel:close()
  self.stream:close()
end
Channel.__close = Channel.close

return Channel
