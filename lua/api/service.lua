--- Answers the calls that arrive over RPC: `rpc.listen(ip, port, service(agent))`.
local api = require("api")
local async = require("async")
local dispatch = require("api.dispatch")
local duration = require("util.duration")
local errors = require("api.errors")
local overload = require("api.overload")
local pieces = require("api.pieces")
local rpc = require("net.rpc")
local schema = require("schema")

---@param agent api.Agent
---@param name string
---@param streams boolean
---@return api.Method?
local function callable(agent, name, streams)
  local method = (agent.server and api.find or api.find_on_node)(name)
  if method and (method.streams or false) == streams then
    return (method.kind == "node" or agent.server and method.kind ~= "agent") and method or nil
  end
end

--- A call that one server passes to another for a node carries that node's secret, which only servers
--- and the node have. So it needs no TLS to keep others out.
---@param server server.Server
---@param request table
---@return boolean
local function has_node_secret(server, request)
  return server:look(require("server.state").nodes.with_secret, request.AuthToken) == request.NodeID
end

---@param method api.Method
---@param packed string
---@param ctx api.Context
---@return any reply, string? problem, integer? status
local function run(method, packed, ctx)
  local request, problem = schema.type(method.request_record):unpack(packed)
  if not request then
    return nil, ("cannot read the request of %s: %s"):format(method.name, problem), 400
  elseif
    (method.allow == "server" or request.Forwarded) and not rpc.may_be_server(ctx.stream, ctx.session)
  then
    return nil, errors.DENIED
  elseif method.node_name and ctx.server and not has_node_secret(ctx.server, request) then
    return nil, errors.DENIED
  end
  return dispatch.call(method, request, ctx)
end

--- Reads the upload that `remote.stream` sends.
---@param channel rpc.Channel
---@return fun(): string?, string?
local function receiver(channel)
  local asked
  return function()
    asked = asked or channel:send_frame("")
    local piece, problem = channel:receive_frame()
    return piece ~= "" and piece or nil, not piece and (problem or "unexpected EOF") or nil
  end
end

--- Nomad's server loses the error that ends a conversation if the stream closes right behind it.
---@param stream net.Stream
local function let_caller_close(stream)
  async.timeout(duration.SECOND, function()
    repeat
    until not stream:read()
  end)
end

---@param agent api.Agent a client passes `{ client = self }`, and so answers only node methods
---@return rpc.Service
return function(agent)
  local service = {}

  function service.call(name, packed, stream, session)
    local method = callable(agent, name, false)
    if not method then
      local known = api.has_service(name:match("^[^.]*"))
      return nil, ("rpc: can't find %s %s"):format(known and "method" or "service", name)
    end
    local is_users = method.routes[1] and method.allow ~= "client"
    local turn <close> = is_users and overload.enter(method) or nil
    if turn then
      async.give_way()
    elseif is_users then
      return nil, errors.encode(overload.REFUSAL, 429)
    end
    local reply, problem, status =
      run(method, packed, dispatch.context(agent, #packed, stream, session, turn))
    if reply == nil then
      return nil, errors.encode(tostring(problem), status)
    end
    return turn and pieces.to_wire(method, reply)
      or schema.type(method.reply_type):to_wire(reply, method.reveal)
  end

  function service.streaming(name)
    local method = callable(agent, name, true)
    return method
      and function(packed, channel, session)
        local ctx = dispatch.context(agent, #packed, channel.stream, session)
        function ctx.send(bytes)
          return (method.lines and channel.send_event or channel.send_frame)(channel, bytes)
        end
        ctx.receive = method.uploads and receiver(channel)
          or method.converses and function()
            return channel:receive_as(method.converses)
          end
          or nil
        local _, problem, status = run(method, packed, ctx)
        if problem then
          channel:send_frame(nil, problem, status or select(3, errors.decode(problem)))
          if method.converses then
            let_caller_close(channel.stream)
          end
        end
      end
  end

  return service
end
