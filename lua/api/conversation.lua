--- Serves a method that converses over HTTP: each WebSocket message is one JSON value.
local async = require("async")
local dispatch = require("api.dispatch")
local duration = require("util.duration")
local schema = require("schema")
local websocket = require("net.http.websocket")

schema.record("WebSocketHandshake", { { "version", "int" }, { "auth_token", "string" } })

--- A browser cannot set headers, so with ?ws_handshake its first message holds the token.
---@param socket net.WebSocket
---@param request table
---@return string? problem
local function shake_hands(socket, request)
  local _, text = async.timeout(duration.MINUTE, function()
    return socket:receive()
  end)
  local greeting = schema.type("WebSocketHandshake"):from_json(text or "")
  request.AuthToken = type(greeting) == "table" and greeting.auth_token or ""
  return (type(greeting) ~= "table" or greeting.version ~= 1)
      and "the first message must be a handshake of version 1"
    or nil
end

---@param method api.Method
---@param request table
---@param ctx api.Context
---@param exchange net.Exchange
---@param query table<string, string>
---@return true?, string? problem, integer? status
return function(method, request, ctx, exchange, query)
  local socket, refusal, status = websocket.accept(exchange)
  if not socket then
    return nil, refusal, status
  end
  local problem, hung_up =
    query.ws_handshake == "true" and shake_hands(socket, request) or nil, async.signal()
  function ctx.send(text)
    return socket:send(text)
  end
  function ctx.receive()
    local text, input
    text, problem = socket:receive()
    if text then
      input, problem = schema.type(method.converses):from_json(text)
    end
    if type(input) == "table" then
      return input
    end
    hung_up:notify()
  end
  problem = problem or exchange.trail and exchange.trail:admit(request)
  if not problem then
    local which, _, failure = async.race(function()
      hung_up:wait()
    end, function()
      return dispatch.call(method, request, ctx)
    end)
    problem = which == 2 and failure or problem
  end
  problem = exchange.trail and exchange.trail:complete(101, problem) or problem
  socket:finish(problem and websocket.FAILED or websocket.NORMAL, problem)
  return true
end
