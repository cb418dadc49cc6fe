--- An HTTP/1.1 client for one address. It keeps idle connections, and tasks may share it.
local async = require("async")
local message = require("net.http.message")
local net = require("net")

local client = {}

local CONNECT_TIMEOUT = 30 * require("util.duration").SECOND

--- The most bytes that `Client:request` takes.
client.MOST_BODY = 128 << 20

---@class net.HttpClient
---@field address string
---@field dial (fun(address: string, tls: any): net.Connection?, string?)? in place of dialling the address
---@field package tls net.TlsOptions?
---@field idle net.HttpLink[]
local Client = {}
Client.__index = Client

---@class net.HttpLink
---@field connection net.Connection
---@field reader net.MessageReader

--- A response whose body is still to be read. Close it, or read it to its end.
---@class net.Response: core.HttpHead
---@field body string set by `Client:request`
---@field package link net.HttpLink?
---@field package client net.HttpClient
local Response = {}
Response.__index = Response

---@return string? bytes the next piece of the body; nil at its end
---@return string? problem
function Response:read()
  local link = self.link
  if not link then
    return nil
  end
  local event, detail = link.reader:next()
  if event == "body" then
    return detail
  elseif event == "end" and self.keep_alive then
    self.link = nil
    table.insert(self.client.idle, link)
  end
  self:close()
  return nil, event ~= "end" and detail or nil
end

---@param most integer? bytes; a longer body is not read to its end, and its connection is closed
---@return string?, string?
function Response:read_all(most)
  local parts, size = {}, 0
  while not most or size <= most do
    local bytes, problem = self:read()
    if not bytes then
      return not problem and table.concat(parts) or nil, problem
    end
    parts[#parts + 1], size = bytes, size + #bytes
  end
  self:close()
  return nil, ("the reply is too large: it exceeds %d bytes"):format(most)
end

--- Takes over the connection of a response with status 101.
---@return net.Connection connection, string bytes that have arrived already
function Response:upgraded()
  local link = assert(self.link)
  self.link = nil
  link.reader:next()
  return link.connection, link.reader:rest()
end

function Response:close()
  if self.link then
    self.link.connection:close()
    self.link = nil
  end
end
Response.__close = Response.close

---@param address string "host:port" or "unix:PATH"
---@param tls net.TlsOptions? for HTTPS; an empty table trusts the system's authorities
---@return net.HttpClient
function client.new(address, tls)
  return setmetatable({ address = address, tls = tls, idle = {} }, Client)
end

---@return net.HttpLink?, string?
function Client:link()
  while self.idle[1] do
    local link = table.remove(self.idle)
    if not link.connection.ended and link.connection.buffered == 0 then
      return link
    end
    link.connection:close()
  end
  local in_time, connection, problem = async.timeout(CONNECT_TIMEOUT, function()
    return (self.dial and self or self.tls and require("net.tls") or net).dial(self.address, self.tls)
  end)
  if not connection then
    return nil, in_time and problem or ("dial %s: timed out"):format(self.address)
  end
  return { connection = connection, reader = message.reader(connection, "response") }
end

---@return string
function Client:host()
  return self.address:find("^unix:") and "localhost"
    or (self.address:gsub(self.tls and ":443$" or ":80$", ""))
end

--- Sends a body of unknown length, until it ends or the server answers.
---@param connection net.Connection
---@param head string
---@param source fun(): string?
local function send_chunked(connection, head, source)
  connection:send(head .. "Transfer-Encoding: chunked\r\n\r\n")
  repeat
    local piece = source() or ""
    local sent = connection:write(("%x\r\n"):format(#piece), piece .. "\r\n")
  until piece == "" or not sent or connection.buffered > 0
end

--- Sends a request, and waits for the head of the response.
---@param method string
---@param target string already escaped
---@param headers table<string, string>?
---@param body (string|fun(): string?)? a function gives its pieces, and then nil
---@return net.Response?, string?
function Client:open(method, target, headers, body)
  if target:find("[%c ]") then
    return nil, ("%q is not a valid request path"):format(target)
  end
  local link, problem = self:link()
  if not link then
    return nil, problem
  end
  local response
  local _ <close> = async.defer(function()
    if not response then
      link.connection:close()
    end
  end)
  local head = ("%s %s HTTP/1.1\r\n"):format(method, target)
    .. (headers and headers.Host and "" or message.header("Host", self:host()))
    .. message.headers(headers)
  -- The reply may come before the whole body is taken, as when it is too large.
  if type(body) == "function" then
    send_chunked(link.connection, head, body)
  else
    local length = (body or method ~= "GET") and message.header("Content-Length", #(body or "")) or ""
    link.connection:send(head .. length .. "\r\n", body)
  end
  local event, detail = link.reader:next()
  if event ~= "head" then
    return nil, ("%s %s: %s"):format(method, target:match("^[^?]*"), detail)
  end
  detail.link, detail.client = link, self
  response = setmetatable(detail, Response)
  return response
end

--- As `open`, and reads the whole body, of at most `MOST_BODY` bytes, into `body`.
---@param method string
---@param target string
---@param headers table<string, string>?
---@param body string?
---@return net.Response?, string?
function Client:request(method, target, headers, body)
  local response <close>, problem = self:open(method, target, headers, body)
  if not response then
    return nil, problem
  end
  local content, failure = response:read_all(client.MOST_BODY)
  response.body = content or ""
  return content and response, failure
end

function Client:close()
  while self.idle[1] do
    table.remove(self.idle).connection:close()
  end
end
Client.__close = Client.close

return client
