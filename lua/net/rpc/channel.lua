--- A stream of msgpack values, and the envelopes that Nomad's RPC puts around them.
local codec = require("core.codec")
local schema = require("schema")

local MOST_MESSAGE = 64 * 1024 * 1024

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
local Channel = {}
Channel.__index = Channel

--- The first byte of a connection or of a stream.
Channel.CALLS, Channel.STREAMING, Channel.MULTIPLEX = "\1", "\5", "\6"

---@param stream net.Stream
---@param bytes string? what has been read from it already
---@return rpc.Channel
function Channel.new(stream, bytes)
  local splitter = codec.splitter(MOST_MESSAGE)
  splitter:feed(bytes or "")
  return setmetatable({ stream = stream, splitter = splitter }, Channel)
end

--- Waits for the next value, still packed. "EOF" is the problem when the peer has closed.
---@return string?, string?
function Channel:receive()
  while true do
    local packed, problem = self.splitter:next()
    if packed or problem then
      return packed, problem
    end
    local bytes, failure = self.stream:read()
    if not bytes then
      return nil, failure or "EOF"
    end
    self.splitter:feed(bytes)
  end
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
