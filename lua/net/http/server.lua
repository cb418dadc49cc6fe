--- An HTTP/1.1 server. Each connection is a task that answers its requests in turn.
local async = require("async")
local duration = require("util.duration")
local message = require("net.http.message")
local net = require("net")
local reason = require("core.http").reason
local sys = require("core.sys")
local logger = require("log").named("http")

local server = {}

local SMALL_BODY, MOST_BODY = 64 * 1024, 16 * 1024 * 1024
local HEAD_TIMEOUT, BODY_TIMEOUT = 5 * duration.MINUTE, duration.MINUTE
local SWEEP_INTERVAL, LINGER = 5 * duration.SECOND, 10 * duration.SECOND
local PLAIN_TEXT = "Content-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\n"

--- One request, and the means to answer it. `headers` arguments are lines from `message.header`.
---@class net.Exchange: core.HttpHead
---@field body string empty for an upload that is still to be read
---@field package upload (fun(): string?, string?)?
---@field connection net.Connection
---@field trail audit.Trail? while there is an audit log
---@field package common string headers that every response has
---@field package state nil|"streaming"|"answered"
local Exchange = {}
Exchange.__index = Exchange

local status_lines = setmetatable({}, {
  __index = function(lines, status)
    lines[status] = ("HTTP/1.1 %d %s\r\n"):format(status, reason(status))
    return lines[status]
  end,
})

local date_second, date_line = 0, ""

---@param status integer
---@param headers string
---@return string
function Exchange:head(status, headers)
  local now = os.time()
  if now ~= date_second then
    date_second, date_line = now, tostring(os.date("!Date: %a, %d %b %Y %H:%M:%S GMT\r\n", now))
  end
  local closing = self.keep_alive and "\r\n" or "Connection: close\r\n\r\n"
  return status_lines[status] .. date_line .. self.common .. headers .. closing
end

---@param status integer
---@param headers string
---@param body string
function Exchange:respond(status, headers, body)
  self.state = "answered"
  local head = self:head(status, headers .. "Content-Length: " .. #body .. "\r\n")
  self.connection:write(head, self.method ~= "HEAD" and body or nil)
end

--- The next piece of the request's body; nil at its end.
---@return string?, string?
function Exchange:read()
  if self.upload then
    return self.upload()
  end
  local body = self.body
  self.body = ""
  return body ~= "" and body or nil
end

--- Agrees to a change of protocol. The connection closes when the handler returns.
---@param headers string
function Exchange:upgrade(headers)
  self.state, self.keep_alive = "answered", false
  self.connection:send(status_lines[101] .. self.common .. headers .. "\r\n")
end

--- Answers with a message in plain text. If a stream has begun, cuts it short instead.
---@param status integer
---@param text string
---@param headers string?
function Exchange:fail(status, text, headers)
  if self.state then
    self.state, self.keep_alive = "answered", false
  else
    self:respond(status, PLAIN_TEXT .. (headers or ""), text)
  end
end

--- Sends a piece of a 200 response whose length is not known. It ends when the handler returns.
---@param bytes string
---@param headers string? used for the first piece
---@return true?, string?
function Exchange:stream(bytes, headers)
  if not self.state then
    self.state = "streaming"
    self.connection:send(
      self:head(200, (headers or "") .. (self.keep_alive and "Transfer-Encoding: chunked\r\n" or ""))
    )
  end
  if bytes ~= "" and self.keep_alive then
    bytes = ("%x\r\n"):format(#bytes) .. bytes .. "\r\n"
  end
  return self.connection:write(bytes)
end

---@param connection net.Connection
---@param common string
---@param status integer
---@param text string
local function refuse(connection, common, status, text)
  setmetatable({ connection = connection, common = common }, Exchange):fail(status, text)
end

---@class net.HttpOptions
---@field admit (fun(connection: net.Connection): boolean)? runs first, and may start TLS
---@field headers table<string, string>? added to every response
---@field most_per_client integer? connections from one address; 0 for no limit
---@field is_upload (fun(head: core.HttpHead): boolean?)? such a body has no limit, and `Exchange:read` gives it

--- Leaves a body for the handler to read. The connection is kept only if it reads all of it.
---@param exchange net.Exchange
---@param reader net.MessageReader
---@param deadlines table<net.Connection, integer?>
---@return string body
local function defer_body(exchange, reader, deadlines)
  local keep_alive = exchange.keep_alive
  exchange.keep_alive = false
  function exchange.upload()
    deadlines[exchange.connection] = sys.steady() + BODY_TIMEOUT
    local event, detail = reader:next()
    deadlines[exchange.connection] = nil
    if event == "end" then
      exchange.upload, exchange.keep_alive = nil, keep_alive
    end
    return event == "body" and detail or nil, event ~= "body" and event ~= "end" and detail or nil
  end
  return ""
end

---@param connection net.Connection
---@param handle fun(exchange: net.Exchange)
---@param common string
---@param deadlines table<net.Connection, integer?>
---@param is_upload (fun(head: core.HttpHead): boolean?)?
local function answer_requests(connection, handle, common, deadlines, is_upload)
  local reader = message.reader(connection, "request")
  repeat
    deadlines[connection] = sys.steady() + HEAD_TIMEOUT
    local event, exchange = reader:next()
    if event == "invalid" then
      return refuse(connection, common, 400, "malformed HTTP request: " .. exchange)
    elseif event ~= "head" then
      return
    end
    local may_be_large = (exchange.length or 0) > SMALL_BODY or exchange.headers["transfer-encoding"]
    local upload = may_be_large and is_upload and is_upload(exchange)
    if (exchange.length or 0) > MOST_BODY and not upload then
      return refuse(connection, common, 413, ("the body exceeds %d bytes"):format(MOST_BODY))
    elseif exchange.headers.expect == "100-continue" then
      connection:send("HTTP/1.1 100 Continue\r\n\r\n")
    end
    deadlines[connection] = deadlines[connection] - HEAD_TIMEOUT + BODY_TIMEOUT
    local body, problem, too_large
    if upload then
      body = defer_body(exchange, reader, deadlines)
    else
      body, problem, too_large = reader:body(MOST_BODY)
    end
    if not body then
      return refuse(connection, common, too_large and 413 or 400, "malformed HTTP request: " .. problem)
    end
    deadlines[connection] = nil

    exchange.body, exchange.connection, exchange.common = body, connection, common
    local ok, failure = async.try(handle, setmetatable(exchange, Exchange))
    if not ok or not exchange.state then
      logger:error(
        "request failed",
        "method",
        exchange.method,
        "path",
        exchange.target:match("^[^?]*"),
        "error",
        failure
      )
      exchange:fail(500, "internal error: " .. tostring(failure):match("[^\n]*"))
    elseif exchange.state == "streaming" and exchange.keep_alive then
      connection:write("0\r\n\r\n")
    end
  until not exchange.keep_alive
end

--- One timer serves every connection, and it runs only while there are any.
---@param deadlines table<net.Connection, integer?>
---@param clients table<string, integer>
local function sweep(deadlines, clients)
  repeat
    async.sleep(SWEEP_INTERVAL)
    local now = sys.steady()
    for connection, deadline in pairs(deadlines) do
      if deadline < now then
        connection:close("timed out")
      end
    end
  until not next(clients)
end

--- A Lua error in `handle` fails that request with a 500, and is logged with its traceback.
---@param handle fun(exchange: net.Exchange)
---@param options net.HttpOptions?
---@return fun(connection: net.Connection) serve for the connections of one listener
function server.serving(handle, options)
  local common, most = message.headers(options and options.headers), options and options.most_per_client or 0
  local deadlines, clients, sweeper = {}, {}, nil
  return function(connection)
    local client = connection:peer() or ""
    clients[client] = (clients[client] or 0) + 1
    local _ <close> = async.defer(function()
      deadlines[connection] = nil
      clients[client] = clients[client] > 1 and clients[client] - 1 or nil
    end)
    if not sweeper or sweeper.done then
      sweeper = async.spawn(sweep, deadlines, clients)
    end
    -- Those just over the limit are told so, but not so many that handshakes could be had for free.
    if
      most > 0 and clients[client] > 2 * most or options and options.admit and not options.admit(connection)
    then
      return
    elseif most > 0 and clients[client] > most then
      require("util.metrics").count("nomad.agent.http.exceeded")
      refuse(connection, common, 429, ("your address has over %d connections open"):format(most))
      return connection:linger(duration.SECOND)
    end
    answer_requests(connection, handle, common, deadlines, options and options.is_upload)
    connection:linger(LINGER)
  end
end

---@param ip string
---@param port integer
---@param handle fun(exchange: net.Exchange)
---@param options net.HttpOptions?
---@return net.Listener?, string?
function server.listen(ip, port, handle, options)
  return net.listen(ip, port, server.serving(handle, options))
end

return server
