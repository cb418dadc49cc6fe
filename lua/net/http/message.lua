--- What the HTTP server and client share: reading a connection's messages, and writing headers.
local http = require("core.http")

local message = {}

---@class net.MessageReader
---@field package stream net.Stream
---@field package parser core.HttpReader
---@field package bytes string
---@field package used integer
---@field package marked integer? in `bytes`
---@field package earlier string? what came between the mark and `bytes`
local Reader = {}
Reader.__index = Reader

---@param stream net.Stream
---@param kind "request"|"response"
---@return net.MessageReader
function message.reader(stream, kind)
  return setmetatable({ stream = stream, parser = http.reader(kind), bytes = "", used = 0 }, Reader)
end

---@return "head"|"body"|"end"|"invalid"|"closed" event, any detail
function Reader:next()
  while true do
    local event, used, detail = self.parser:next(self.bytes, self.used)
    self.used = used
    if event ~= "more" then
      ---@cast event "head"|"body"|"end"|"invalid"
      return event, detail
    end
    local bytes, problem = self.stream:read()
    if not bytes then
      return not problem and self.parser:next() == "end" and "end" or "closed", problem or "unexpected EOF"
    end
    if self.marked then
      self.earlier, self.marked = self.marked == #self.bytes and self.earlier or self:since_mark(), 0
    end
    self.bytes, self.used = bytes, 0
  end
end

--- What has arrived beyond a message that changed the protocol.
---@return string
function Reader:rest()
  return self.bytes:sub(self.used + 1)
end

--- Keeps all that is read from here on, so that another reader can start here.
function Reader:mark()
  self.marked, self.earlier = self.used, ""
end

---@return string
function Reader:since_mark()
  return self.earlier .. self.bytes:sub(self.marked + 1)
end

--- Reads the rest of the current message.
---@param limit integer
---@param has_room (fun(bytes: integer): boolean)? is asked for each piece
---@return string? body, string? problem, boolean? too_large
function Reader:body(limit, has_room)
  local parts, size = nil, 0
  while true do
    local event, detail = self:next()
    if event == "end" then
      return parts and (parts[2] and table.concat(parts) or parts[1]) or ""
    elseif event ~= "body" then
      return nil, detail
    end
    size = size + #detail
    if size > limit then
      return nil, ("the body exceeds %d bytes"):format(limit), true
    elseif has_room and not has_room(#detail) then
      return nil
    end
    parts = parts or {}
    parts[#parts + 1] = detail
  end
end

--- A control character becomes a space, so that no value can start a header of its own.
---@param name string
---@param value string|number
---@return string
function message.header(name, value)
  return (name .. ": " .. value):gsub("%c", " ") .. "\r\n"
end

---@param headers table<string, string|number>?
---@return string
function message.headers(headers)
  local text = ""
  for name, value in pairs(headers or {}) do
    text = text .. message.header(name, value)
  end
  return text
end

return message
