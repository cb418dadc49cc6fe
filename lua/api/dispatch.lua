--- The one way into every method: it checks the caller, takes the request to the agent that can
--- answer, and runs the handler there.
local Caller = require("acl.caller")
local async = require("async")
local codec = require("core.codec")
local remote = require("api.remote")

local dispatch = {}

---@param agent api.Agent
---@param size integer
---@param stream net.Stream?
---@param session rpc.Session?
---@param turn api.Turn?
---@return api.Context
function dispatch.context(agent, size, stream, session, turn)
  return {
    agent = agent,
    server = agent.server,
    client = agent.client,
    size = size,
    stream = stream,
    session = session,
    turn = turn,
  }
end

--- Runs `body` until it returns or the caller goes away.
---@param ctx api.Context
---@param body function
---@return any, string?, integer?, boolean?
local function while_connected(ctx, body)
  local stream = ctx.stream
  if not stream then
    return body()
  end
  local which, reply, problem, status, unanswered = async.race(body, function()
    async.await(function(wake)
      stream.on_end = wake
      return function()
        stream.on_end = nil
      end
    end)
  end)
  if which == 2 then
    return nil, "the caller went away"
  end
  return reply, problem, status, unanswered
end

--- Passes a request on. Its reply stays packed, as a `codec.raw` value.
---@param session rpc.Session
---@param name string
---@param method api.Method
---@param request table
---@param ctx api.Context
---@return any reply, string? problem, integer? status, boolean? unanswered
function dispatch.forward(session, name, method, request, ctx)
  return while_connected(ctx, function()
    if method.streams then
      return remote.stream(session, name, request, ctx.send, ctx.receive)
    end
    local reply, problem, status, unanswered = remote.call_packed(session, name, request)
    return reply and codec.raw(reply), problem, status, unanswered
  end)
end

--- Runs a handler that takes the request and the context.
---@param method api.Method
---@param request table
---@param ctx api.Context
---@return any reply, string? problem, integer? status
function dispatch.run(method, request, ctx)
  if method.heavy and ctx.size > method.heavy then
    return require("api.aside").handle(method, request, ctx)
  elseif not method.streams then
    return method.handler(request, ctx)
  end
  return while_connected(ctx, function()
    local _, problem, status = method.handler(request, ctx)
    return not problem or nil, problem, status
  end)
end

--- Runs a handler of this agent's own, or of its client's, if the caller may.
---@param method api.Method
---@param request table
---@param ctx api.Context
---@return any reply, string? problem, integer? status
function dispatch.run_here(method, request, ctx)
  local problem, status
  if ctx.server then
    problem, status = ctx.server.callers:check_anywhere(method, request, ctx.client)
  else
    problem, status = ctx.client.callers:check(method, request)
  end
  if problem then
    return nil, problem, status
  end
  return dispatch.run(method, request, ctx)
end

---@param client any
---@param request table
---@return boolean
local function is_for(client, request)
  if (request.AllocID or "") ~= "" then
    return client:has_allocation(request.AllocID)
  end
  return (request.NodeID or "") == "" or request.NodeID == client.node_id
end

--- A read whose server is lost on the way is sent once more, to the next.
---@param method api.Method
---@param request table
---@param ctx api.Context
---@param again boolean?
---@return any reply, string? problem, integer? status
local function to_servers(method, request, ctx, again)
  local session, unreachable = assert(ctx.client).link:connect()
  if not session then
    return nil, unreachable, 500
  end
  request.Region = request.Region ~= "" and request.Region or ctx.agent.config.Region
  local reply, problem, status, unanswered =
    dispatch.forward(session, method.server_name or method.name, method, request, ctx)
  if unanswered and not again and method.kind == "read" and not method.streams then
    return to_servers(method, request, ctx, true)
  end
  return reply, problem, status
end

---@param method api.Method
---@param request table
---@param ctx api.Context
---@return any reply, string? problem, integer? status
function dispatch.call(method, request, ctx)
  local client, server = ctx.client, ctx.server
  if request.Namespace == "" then
    request.Namespace = "default"
  end
  if request.Filter ~= "" and not method.filters then
    return nil, ("%s does not take a filter"):format(method.name), 400
  end
  if request.MinQueryIndex > 0 and ctx.turn then
    ctx.turn:excuse()
  end
  request.caller = Caller.OPEN -- until a check finds a narrower one
  -- What a server sends to a client is that client's to answer, even if only with an error.
  local from_server = ctx.session and not server
  local for_server = method.any_agent and request.ServerID ~= ""
  if for_server and request.NodeID ~= "" then
    return nil, "Cannot target node and server simultaneously", 400
  elseif
    method.kind == "agent"
    or method.kind == "node" and client and (from_server or not for_server and is_for(client, request))
  then
    return dispatch.run_here(method, request, ctx)
  elseif server then
    return server:dispatch(method, request, ctx)
  end
  return to_servers(method, request, ctx)
end

return dispatch
