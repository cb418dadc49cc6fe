--- The reading half that sockets and multiplexed streams share. Each adds `write` and `close`.
local async = require("async")

---@class net.Stream
---@field ended boolean nothing more will arrive
---@field problem string? why it ended, unless the peer ended it in good order
---@field refusal string? why this side stopped reading
---@field reader { forget: function }? holds bytes that it has read, which a refusal drops too
---@field on_end fun()? called once, when it ends
---@field buffered integer bytes that have arrived and have not been read
---@field write fun(self: net.Stream, bytes: string, more: string?): true?, string? waits while the peer is behind
---@field close fun(self: net.Stream, problem: string?)
---@field protected consumed fun(self: net.Stream, length: integer)
---@field package chunks string[]
---@field parked async.Task? the reader, for `async.park`
local Stream = {}

---@generic T: net.Stream
---@param class T
---@param fields table
---@return T
function Stream.new(class, fields)
  fields.chunks, fields.buffered, fields.ended = {}, 0, false
  return setmetatable(fields, class)
end

---@return table class
function Stream.extend()
  local class = setmetatable({}, { __index = Stream })
  class.__index = class
  class.__close = function(stream)
    stream:close()
  end
  return class
end

---@param bytes string
function Stream:arrived(bytes)
  if self.refusal then
    return self:consumed(#bytes)
  end
  self.chunks[#self.chunks + 1] = bytes
  self.buffered = self.buffered + #bytes
  async.unpark(self)
end

---@param problem string?
function Stream:finished(problem)
  self.problem = self.problem or problem
  if self.ended then
    return
  end
  self.ended = true
  async.unpark(self)
  if self.on_end then
    self.on_end()
  end
end

--- Drops what has arrived, and all that follows. The reader gets the reason, and can still write it to the peer.
---@param reason string
function Stream:refuse(reason)
  local unread = self.buffered
  self.refusal, self.chunks, self.buffered = reason, {}, 0
  if self.reader then
    self.reader:forget()
  end
  self:consumed(unread)
  self:finished()
end

--- Waits for bytes. One task at a time may read.
---@return string? bytes nil at the end
---@return string? problem
function Stream:read()
  while self.buffered == 0 do
    if self.ended then
      return nil, self.problem or self.refusal
    end
    async.park(self)
  end
  local chunks = self.chunks
  local bytes = chunks[1]
  if chunks[2] then
    bytes, self.chunks = table.concat(chunks), {}
  else
    chunks[1] = nil
  end
  self.buffered = 0
  self:consumed(#bytes)
  return bytes
end

return Stream
