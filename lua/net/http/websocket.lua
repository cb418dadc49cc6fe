--- WebSockets (RFC 6455), for either end, with no extensions.
local crypto = require("core.crypto")
local message = require("net.http.message")
local sys = require("core.sys")

local websocket = { NORMAL = 1000, FAILED = 1011 }

local MAGIC = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
local CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10
local MOST_MESSAGE, MOST_FRAGMENTS, MOST_CONTROL = 1 << 20, 16384, 125

---@class net.WebSocket
---@field package connection net.Connection
---@field package pending string
---@field package used integer? how much of it has been taken
---@field package dialled boolean it masks what it sends; the other end does not
local Socket = {}
Socket.__index = Socket

---@param bytes string
---@param key string four bytes
---@return string
local function mask(bytes, key)
  local wide, parts, padded = string.unpack("<i8", key .. key), {}, bytes .. ("\0"):rep(7)
  for at = 1, #bytes, 8 do
    parts[#parts + 1] = string.pack("<i8", string.unpack("<i8", padded, at) ~ wide)
  end
  return table.concat(parts):sub(1, #bytes)
end

---@param opcode integer
---@param bytes string
---@return true?, string?
function Socket:send_frame(opcode, bytes)
  local key, flag = self.dialled and sys.random(4) or "", self.dialled and 128 or 0
  local length = #bytes < 126 and string.char(flag | #bytes)
    or #bytes < 65536 and string.pack(">BI2", flag | 126, #bytes)
    or string.pack(">BI8", flag | 127, #bytes)
  return self.connection:write(
    string.char(128 | opcode) .. length .. key,
    self.dialled and mask(bytes, key) or bytes
  )
end

---@param text string
---@return true?, string?
function Socket:send(text)
  return self:send_frame(TEXT, text)
end

---@param count integer
---@return string?
function Socket:take(count)
  local used = self.used or 0
  if #self.pending - used < count then
    local pieces, have = { self.pending:sub(used + 1) }, #self.pending - used
    while have < count do
      local bytes = self.connection:read()
      if not bytes then
        return nil
      end
      pieces[#pieces + 1], have = bytes, have + #bytes
    end
    self.pending, used = table.concat(pieces), 0
  end
  self.used = used + count
  return self.pending:sub(used + 1, used + count)
end

---@param room integer the longest payload to accept
---@return integer? opcode, string payload_or_problem, boolean? last
function Socket:receive_frame(room)
  local first, second = (self:take(2) or ""):byte(1, 2)
  local length, masked = (second or 0) & 127, (second or 0) >= 128
  local width = length == 126 and 2 or length == 127 and 8 or 0
  local rest = first and self:take(width + (masked and 4 or 0))
  if not rest then
    return nil, "unexpected EOF"
  end
  length = width > 0 and string.unpack(">I" .. width, rest) or length
  if first & 0x70 ~= 0 or masked == self.dialled then
    return nil, "not a valid WebSocket frame"
  elseif length < 0 or length > (first & 8 ~= 0 and MOST_CONTROL or room) then
    return nil, ("a WebSocket message exceeds %d bytes"):format(MOST_MESSAGE)
  end
  local payload = self:take(length)
  if not payload then
    return nil, "unexpected EOF"
  end
  return first & 15, masked and mask(payload, rest:sub(-4)) or payload, first >= 128
end

--- Waits for a message. At the end there is none, and a problem unless the end was a normal one.
---@return string?, string?
function Socket:receive()
  local pieces, size = {}, 0
  while true do
    local opcode, payload, last = self:receive_frame(MOST_MESSAGE - size)
    if opcode == TEXT or opcode == BINARY or opcode == CONTINUATION then
      pieces[#pieces + 1], size = payload, size + #payload
      if last then
        return table.concat(pieces)
      elseif #pieces >= MOST_FRAGMENTS then
        return nil, ("a WebSocket message has over %d fragments"):format(MOST_FRAGMENTS)
      end
    elseif opcode == PING then
      self:send_frame(PONG, payload)
    elseif opcode == CLOSE then
      return nil,
        #payload >= 2 and string.unpack(">I2", payload) ~= websocket.NORMAL and payload:sub(3) or nil
    elseif opcode ~= PONG then
      return nil, opcode and "not a valid WebSocket frame" or payload
    end
  end
end

--- Says that nothing more will be sent. The reason is cut to what a frame can hold.
---@param code integer
---@param reason string?
function Socket:finish(code, reason)
  reason = (reason or ""):sub(1, MOST_CONTROL - 2)
  self:send_frame(CLOSE, string.pack(">I2", code) .. reason:sub(1, (select(2, utf8.len(reason)) or 0) - 1))
end

function Socket:__close()
  self.connection:close()
end

--- A page of another site may not connect, since browsers let any page open a WebSocket.
---@param exchange net.Exchange
---@return net.WebSocket?, string? problem, integer? status
function websocket.accept(exchange)
  local headers = exchange.headers
  local key, origin = headers["sec-websocket-key"], headers.origin
  if
    (headers.upgrade or ""):lower() ~= "websocket"
    or not key
    or headers["sec-websocket-version"] ~= "13"
  then
    return nil, "this route takes only a WebSocket, of version 13", 400
  elseif origin and origin:lower():match("^%a+://(.*)$") ~= (headers.host or ""):lower() then
    return nil, "a WebSocket from another origin is refused", 403
  end
  local proof = crypto.to_base64(crypto.digest("sha1", key .. MAGIC))
  exchange:upgrade(
    message.headers({ Upgrade = "websocket", Connection = "Upgrade", ["Sec-WebSocket-Accept"] = proof })
  )
  return setmetatable({ connection = exchange.connection, pending = "", dialled = false }, Socket), nil
end

--- The headers of a request for one.
---@return table<string, string>
function websocket.offer()
  local key = crypto.to_base64(sys.random(16))
  return {
    Upgrade = "websocket",
    Connection = "Upgrade",
    ["Sec-WebSocket-Version"] = "13",
    ["Sec-WebSocket-Key"] = key,
  }
end

---@param response net.Response
---@return net.WebSocket?, string?
function websocket.from_response(response)
  if response.status ~= 101 then
    response:close()
    return nil, "the agent did not agree to a WebSocket"
  end
  local connection, bytes = response:upgraded()
  return setmetatable({ connection = connection, pending = bytes, dialled = true }, Socket), nil
end

return websocket
