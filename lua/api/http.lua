--- The HTTP face of the method table: a request becomes a method's request, and its reply a response.
local audit_edition = require("core.audit").edition
local async = require("async")
local codec = require("core.codec")
local dispatch = require("api.dispatch")
local duration = require("util.duration")
local errors = require("api.errors")
local log = require("core.log")
local message = require("net.http.message")
local overload = require("api.overload")
local pieces = require("api.pieces")
local read = require("api.http_request")
local render = require("api.render")
local schema = require("schema")
local sys = require("core.sys")

local JSON = "Content-Type: application/json\r\n"

local LEADING = "X-Nomad-KnownLeader: true\r\nX-Nomad-LastContact: 0\r\n"

--- Finds the part of a reply that is the body, and the part that the headers need.
---@param method api.Method
---@param reply any a table, or `codec.raw` if another agent or the writer made it
---@return any result, table? meta, integer? status
local function split_reply(method, reply)
  if type(method.reply) == "string" then
    return reply
  elseif method.to_http then
    reply = reply[1] and schema.type(method.reply_type):copy(reply) or reply
    local result, status = method.to_http(reply)
    return result, reply, status
  elseif not reply[1] then
    return (not method.result and reply or reply[method.result]), reply
  end
  local meta = schema.type(method.headers and method.reply_type or "ReplyMeta"):unpack(reply[1]) or {}
  meta.Index = reply[2] and reply[2].Index or meta.Index
  local field = method.result and codec.field(reply[1], method.result)
  return not method.result and reply or field and pieces.split(field), meta
end

---@param method api.Method
---@param meta table?
---@return string
local function headers_of(method, meta)
  if not meta then
    return ""
  end
  local headers = method.headers and message.headers(method.headers(meta)) or ""
  local index, lag, token = meta.Index or 0, meta.LastContact or 0, meta.NextToken or ""
  if index > 0 then
    headers = headers .. "X-Nomad-Index: " .. index .. "\r\n"
  end
  if method.kind ~= "read" then
    return headers
  end
  local contact = meta.KnownLeader and lag == 0 and LEADING
    or ("X-Nomad-KnownLeader: %s\r\nX-Nomad-LastContact: %d\r\n"):format(
      meta.KnownLeader or false,
      lag // duration.MILLISECOND
    )
  return headers .. contact .. (token ~= "" and message.header("X-Nomad-NextToken", token) or "")
end

---@param method api.Method
---@param reply any
---@param query table<string, string>
---@param exchange net.Exchange
local function respond(method, reply, query, exchange)
  local result, meta, status = split_reply(method, reply)
  local headers = headers_of(method, meta)
  if not result and method.missing then
    return exchange:fail(404, method.missing, headers)
  elseif not method.reply or status == 204 then
    return exchange:respond(status or 200, headers, "")
  end
  local pretty = query.pretty ~= nil and query.pretty ~= "0" and query.pretty ~= "false"
  if type(result) == "table" and result[pieces.SIZE + 1] and not (pretty or status) then
    return pieces.send(method, result, JSON .. headers, exchange)
  end
  local body = result and render(method, result, pretty, exchange.target)
    or method.result_type:find("^%[%]") and "[]"
    or "null"
  exchange:respond(status or 200, JSON .. headers, pretty and body .. "\n" or body)
end

---@param agent api.Agent
---@param exchange net.Exchange
---@return any, string? problem, integer? status
local function answer(agent, exchange)
  local method, fields, query = read.route(exchange.method, exchange.target)
  exchange.portable = method
    and method.portable
    and not query.index
    and #exchange.body <= (method.heavy or math.huge)
  if exchange.borrowed and not exchange.portable then
    return true
  elseif not method then
    local first = exchange.target:match("^/[^/?]*")
    if first == "/ui" or exchange.target:match("^[^?]*") == "/" then
      require("api.web")(assert(agent.config), exchange)
      return true
    end
    return nil, fields, query
  end
  local turn <close> = overload.enter(method)
  if not turn then
    return nil, overload.REFUSAL, 429
  end
  async.give_way()
  local body = exchange.method ~= "GET" and not method.uploads and exchange.body or ""
  local request, reply, problem, status
  if method.heavy and method.from_http and #body > method.heavy then
    request, problem, status = require("api.aside").read_request(method, exchange)
  else
    request, problem, status = read.request(method, fields, query, body)
  end
  if not request then
    return nil, problem, status
  end
  request.AuthToken = read.token(exchange.headers) or request.AuthToken
  request.Secrets = method.secrets_header and read.pairs(exchange.headers[method.secrets_header:lower()])
    or request.Secrets

  local ctx = dispatch.context(agent, #body, exchange.connection, nil, turn)
  if method.converses then
    return require("api.conversation")(method, request, ctx, exchange, query)
  end
  problem = exchange.trail and exchange.trail:admit(request)
  if problem then
    return nil, problem, 500
  elseif method.streams then
    local headers = method.content_type and message.header("Content-Type", method.content_type(request))
    local awaited = method.first_header
    headers = (headers or JSON) .. "X-Content-Type-Options: nosniff\r\n"
    function ctx.send(bytes)
      if awaited then
        headers, awaited = headers .. message.header(awaited, bytes), nil
        return true
      end
      return exchange:stream(method.lines and bytes ~= "" and bytes .. "\n" or bytes, headers)
    end
    ctx.receive = method.uploads and function()
      return exchange:read()
    end or nil
  end
  reply, problem, status = dispatch.call(method, request, ctx)
  if reply == nil then
    return nil, problem, status
  elseif method.streams then
    return ctx.send("") or true
  end
  turn:reply_to(exchange.connection)
  respond(method, reply, query, exchange)
  return true
end

---@param exchange net.Exchange
---@param took integer
local function log_request(exchange, took)
  local target = require("net.url").without_secrets(exchange.target)
  -- stylua: ignore
  log.write("debug", "http", "request complete",
    "method", exchange.method, "path", target, "duration", duration.format(took))
end

---@param agent api.Agent
---@return fun(exchange: net.Exchange)
return function(agent)
  return function(exchange)
    if audit_edition() then
      require("audit.trail")(agent, exchange)
    end
    local began = log.enabled("debug") and sys.steady()
    local ok, problem, status = answer(agent, exchange)
    if began and (exchange.portable or not exchange.borrowed) then
      log_request(exchange, sys.steady() - began)
    end
    if not ok then
      problem = tostring(problem)
      exchange:fail(status or select(3, errors.decode(problem)), problem)
      if problem == overload.REFUSAL then
        async.sleep(overload.RESPITE)
      end
    end
  end
end
