--- The HTTP face of the method table: a request becomes a method's request, and its reply a response.
local codec = require("core.codec")
local dispatch = require("api.dispatch")
local duration = require("util.duration")
local errors = require("api.errors")
local message = require("net.http.message")
local parameters = require("api.parameters")
local router = require("api.router")
local schema = require("schema")
local url = require("net.url")

local JSON = "Content-Type: application/json\r\n"
local NO_QUERY = {}

--- Gives each absent field of a request its zero, without copying them in.
local zeros_of = setmetatable({}, {
  __index = function(known, method)
    known[method] = { __index = schema.type(method.request_record):copy({}) }
    return known[method]
  end,
})

---@param headers table<string, string>
---@return string?
local function token_of(headers)
  return headers["x-nomad-token"] or (headers.authorization or ""):match("^[Bb][Ee][Aa][Rr][Ee][Rr] +(%S+)")
end

---@param method api.Method
---@param fields table what the route gives
---@param query table<string, string>
---@param exchange net.Exchange
---@return table? request, string? problem, integer? status
local function read_request(method, fields, query, exchange)
  local request = fields
  if exchange.method ~= "GET" and exchange.body ~= "" then
    local body, problem = schema.type(method.body_record):from_json(exchange.body, method.body and "sparse")
    if not body then
      return nil, "cannot read the request body: " .. problem, 400
    end
    request = body
    for field, value in pairs(fields) do
      request[field] = value
    end
  end
  local ok, problem = parameters.read(method, query, request)
  if not ok then
    return nil, problem, 400
  end
  request.AuthToken = token_of(exchange.headers) or request.AuthToken
  setmetatable(request, zeros_of[method])
  if method.from_http then
    return method.from_http(request, query)
  end
  return request
end

--- Finds the part of a reply that is the body, and the part that the headers need.
---@param method api.Method
---@param reply any a table, or `codec.raw` if another agent or the writer made it
---@return any result, table? meta
local function split_reply(method, reply)
  if type(method.reply) == "string" then
    return reply
  elseif not reply[1] then
    return (not method.result and reply or reply[method.result]), reply
  end
  local meta = schema.type(method.headers and method.reply_type or "ReplyMeta"):unpack(reply[1]) or {}
  meta.Index = reply[2] and reply[2].Index or meta.Index
  local field = method.result and codec.field(reply[1], method.result)
  return not method.result and reply or field and codec.raw(field), meta
end

---@param method api.Method
---@param meta table?
---@return string
local function headers_of(method, meta)
  if not meta then
    return ""
  end
  local headers = method.headers and message.headers(method.headers(meta)) or ""
  if (meta.Index or 0) > 0 then
    headers = ("%sX-Nomad-Index: %d\r\n"):format(headers, meta.Index)
  end
  if method.kind == "read" then
    headers = ("%sX-Nomad-KnownLeader: %s\r\nX-Nomad-LastContact: %d\r\n%s"):format(
      headers,
      meta.KnownLeader or false,
      (meta.LastContact or 0) // duration.MILLISECOND,
      (meta.NextToken or "") ~= "" and message.header("X-Nomad-NextToken", meta.NextToken) or ""
    )
  end
  return headers
end

---@param method api.Method
---@param reply any
---@param query table<string, string>
---@param exchange net.Exchange
local function respond(method, reply, query, exchange)
  local result, meta = split_reply(method, reply)
  local headers = headers_of(method, meta)
  if not result and method.missing then
    return exchange:fail(404, method.missing, headers)
  elseif not method.reply then
    return exchange:respond(200, headers, "")
  end
  local pretty = query.pretty ~= nil and query.pretty ~= "0" and query.pretty ~= "false"
  local body = result and schema.type(method.result_type):to_json(result, pretty, method.reveal)
    or method.result_type:find("^%[%]") and "[]"
    or "null"
  exchange:respond(200, JSON .. headers, pretty and body .. "\n" or body)
end

---@param agent api.Agent
---@param exchange net.Exchange
---@return any, string? problem, integer? status
local function answer(agent, exchange)
  local path, query_text = exchange.target:match("^([^?]*)%??(.*)$")
  local method, fields, status = router.find(exchange.method, path)
  if not method then
    return nil, fields, status
  end
  local query, problem = NO_QUERY, nil
  if query_text ~= "" then
    query, problem = url.parse_query(query_text)
    if not query then
      return nil, problem, 400
    end
  end
  local request, reply
  request, problem, status = read_request(method, fields, query, exchange)
  if not request then
    return nil, problem, status
  end

  local ctx = dispatch.context(agent, exchange.connection)
  if method.streams then
    local headers = method.content_type and message.header("Content-Type", method.content_type(request))
    function ctx.send(bytes)
      return exchange:stream(bytes, (headers or JSON) .. "X-Content-Type-Options: nosniff\r\n")
    end
  end
  reply, problem, status = dispatch.call(method, request, ctx)
  if reply == nil then
    return nil, problem, status
  elseif method.streams then
    return ctx.send("") or true
  end
  respond(method, reply, query, exchange)
  return true
end

---@param agent api.Agent
---@return fun(exchange: net.Exchange)
return function(agent)
  return function(exchange)
    local ok, problem, status = answer(agent, exchange)
    if not ok then
      problem = tostring(problem)
      exchange:fail(status or select(3, errors.decode(problem)), problem)
    end
  end
end
