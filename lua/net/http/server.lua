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

--- Of all the bodies over SMALL_BODY that are being read or answered.
local MOST_HELD, held = 128 * 1024 * 1024, 0

--- A response is queued a piece at a time, so that a peer that has stopped reading is noticed.
local PIECE = 256 * 1024

--- After this many requests in a row that any loop could answer, a connection is offered to another.
local STREAK = 8

local HEAD_TIMEOUT, BODY_TIMEOUT = 5 * duration.MINUTE, duration.MINUTE
local SWEEP_INTERVAL, LINGER = 5 * duration.SECOND, 10 * duration.SECOND
local PLAIN_TEXT = "Content-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\n"

--- One request, and the means to answer it. `headers` arguments are lines from `message.header`.
---@class net.Exchange: core.HttpHead
---@field body string empty for an upload that is still to be read
---@field package upload (fun(): string?, string?)?
---@field connection net.Connection
---@field trail audit.Trail? while there is an audit log
---@field portable boolean? set by the handler: another loop could have answered it
---@field borrowed boolean? it is on such a loop, and the handler may leave it to the first by doing nothing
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
---@param length integer?
---@return string
function Exchange:head(status, headers, length)
  local now = os.time()
  if now ~= date_second then
    date_second, date_line = now, tostring(os.date("!Date: %a, %d %b %Y %H:%M:%S GMT\r\n", now))
  end
  local closing = self.keep_alive and "\r\n" or "Connection: close\r\n\r\n"
  local sized = length and "Content-Length: " .. length .. "\r\n" or ""
  return status_lines[status] .. date_line .. self.common .. headers .. sized .. closing
end

---@param status integer
---@param headers string
---@param body string
function Exchange:respond(status, headers, body)
  self.state = "answered"
  local connection, head = self.connection, self:head(status, headers, #body)
  body = self.method ~= "HEAD" and body or ""
  local queued, sent = connection:send(head, #body > PIECE and body:sub(1, PIECE) or body), PIECE
  while queued and (queued == 0 or connection:flush()) and sent < #body do
    queued, sent = connection:send(body:sub(sent + 1, sent + PIECE)), sent + PIECE
  end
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
    self:respond(
      status,
      PLAIN_TEXT .. (status == 429 and "Retry-After: 1\r\n" or "") .. (headers or ""),
      text
    )
  end
end

--- Sends a piece of a 200 response whose length is not known. It ends when the handler returns.
---@param bytes string
---@param headers string? used for the first piece
---@param impatient boolean? a peer that has stopped reading is cut off
---@return true?, string?
function Exchange:stream(bytes, headers, impatient)
  if not self.state then
    self.state = "streaming"
    self.connection:send(
      self:head(200, (headers or "") .. (self.keep_alive and "Transfer-Encoding: chunked\r\n" or ""))
    )
  end
  if bytes ~= "" and self.keep_alive then
    bytes = ("%x\r\n"):format(#bytes) .. bytes .. "\r\n"
  end
  if impatient then
    self.connection:send(bytes)
    return self.connection:flush()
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
---@field lend (fun(connection: net.Connection, common: string))? may have another loop serve it for a while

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

--- Room for a large body, which lasts as long as the `<close>` variable that is given the first result.
---@return table, fun(bytes: integer): boolean has_room
local function reserve()
  local taken = 0
  return async.defer(function()
    held = held - taken
  end),
    function(bytes)
      held, taken = held + bytes, taken + bytes
      return held <= MOST_HELD
    end
end

---@param handle fun(exchange: net.Exchange)
---@param exchange net.Exchange
---@return boolean answered false if it is left to the first loop
local function carry_out(handle, exchange)
  local ok, failure = async.try(handle, setmetatable(exchange, Exchange))
  if ok and exchange.borrowed and not exchange.state then
    return false
  elseif not ok or not exchange.state then
    local path = exchange.target:match("^[^?]*")
    logger:error("request failed", "method", exchange.method, "path", path, "error", failure)
    exchange:fail(500, "internal error: " .. tostring(failure):match("[^\n]*"))
  elseif exchange.state == "streaming" and exchange.keep_alive then
    exchange.connection:write("0\r\n\r\n")
  end
  return true
end

--- Answers the requests of a borrowed connection, up to one that is large, odd, or declined by `handle`.
---@param connection net.Connection
---@param handle fun(exchange: net.Exchange)
---@param common string
---@return string? unanswered the bytes from the start of that request; nil if the connection must close
function server.answer_borrowed(connection, handle, common)
  local reader = message.reader(connection, "request")
  repeat
    reader:mark()
    local event, exchange = reader:next()
    local body = event == "head"
      and exchange.keep_alive
      and (exchange.length or 0) <= SMALL_BODY
      and not (exchange.headers.expect or exchange.headers["transfer-encoding"])
      and reader:body(SMALL_BODY)
    if body then
      exchange.body, exchange.connection, exchange.common, exchange.borrowed = body, connection, common, true
    end
    if not (body and carry_out(handle, exchange)) then
      return reader:since_mark()
    end
  until not exchange.keep_alive
end

---@param connection net.Connection
---@param handle fun(exchange: net.Exchange)
---@param common string
---@param deadlines table<net.Connection, integer?>
---@param options net.HttpOptions
local function answer_requests(connection, handle, common, deadlines, options)
  local reader, is_upload, streak = message.reader(connection, "request"), options.is_upload, 0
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
    local body, problem, too_large, room, has_room
    if may_be_large then
      room, has_room = reserve()
    end
    local _ <close> = room
    if upload then
      body = defer_body(exchange, reader, deadlines)
    else
      body, problem, too_large = reader:body(MOST_BODY, has_room)
    end
    if not (body or problem) then
      require("util.metrics").count("drover.api.refused")
      return refuse(connection, common, 429, "the agent is overloaded with large requests: try again later")
    elseif not body then
      return refuse(connection, common, too_large and 413 or 400, "malformed HTTP request: " .. problem)
    end
    deadlines[connection] = nil

    exchange.body, exchange.connection, exchange.common = body, connection, common
    carry_out(handle, exchange)
    streak = exchange.portable and streak + 1 or 0
    if streak == STREAK then
      streak = 0
      if options.lend and exchange.keep_alive and reader:rest() == "" then
        options.lend(connection, common)
      end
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
    answer_requests(connection, handle, common, deadlines, options or {})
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
