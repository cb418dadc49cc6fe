--- The servers' half of the dispatcher: checks who calls, and takes the request to the region, the
--- leader or the node that can answer it.
local async = require("async")
local dispatch = require("api.dispatch")
local duration = require("util.duration")
local errors = require("api.errors")
local metrics = require("core.metrics")
local reads = require("server.reads")
local remote = require("api.remote")
local state = require("server.state")
local sys = require("core.sys")

--- How long a request waits for an election.
local PATIENCE, RETRY_PAUSE = 5 * duration.SECOND, 20 * duration.MILLISECOND

--- How long a follower's copy may take to show a node that has just registered.
local LAG = duration.SECOND

--- Finds which node is calling, and keeps its connection as the way to reach it.
---@param server server.Server
---@param request table
---@param ctx api.Context
local function identify_node(server, request, ctx)
  local session = ctx.session
  local id = server:look(function(db)
    return server.callers:node_of(db, request.AuthToken)
  end)
  ctx.node_id = id
  if id and session and not request.Forwarded and server.node_sessions[id] ~= session then
    server.node_sessions[id] = session
    session.on_close = function()
      server.node_sessions[id] = server.node_sessions[id] ~= session and server.node_sessions[id] or nil
    end
  end
end

--- Sessions whose node this server is waiting to hear of.
local unidentified = setmetatable({}, { __mode = "k" })

---@param server server.Server
---@param token string
---@param session rpc.Session
local function identify_later(server, token, session)
  local ctx = { agent = {}, size = 0, session = session } ---@type api.Context
  async.timeout(LAG, function()
    while not session.closed do
      local index = server:look(function(db)
        return db.index
      end)
      identify_node(server, { AuthToken = token }, ctx)
      if ctx.node_id then
        return
      end
      server:await_change({ state.keys.node_secrets() }, index)
    end
  end)
  unidentified[session] = nil
end

---@param server server.Server
---@param token string?
---@param request table
---@param session rpc.Session?
local function expect_node(server, token, request, session)
  if token and session and not (request.Forwarded or unidentified[session]) then
    unidentified[session] = true
    async.spawn(identify_later, server, token, session)
  end
end

---@param server server.Server
---@param request table
---@param ctx api.Context
---@return string? problem
local function check_node(server, request, ctx)
  if ctx.node_id and (request.NodeID or ctx.node_id) == ctx.node_id then
    request.CallingNode = ctx.node_id
    return nil
  elseif request.NodeID and not server:look(state.nodes.brief, request.NodeID) then
    return "node not found" -- which has the node register again
  elseif request.Status and not ctx.node_id and request.AuthToken:find(".", 1, true) then
    -- Only these words get one of Nomad's clients to replace an identity that has expired.
    return "node not found by its identity: " .. errors.DENIED
  end
  return errors.DENIED
end

--- A read is checked on its own snapshot. What ends in a write can go by the leader's copy as it is, since
--- the write fails unless this server still leads.
---@param server server.Server
---@param method api.Method
---@param request table
---@return string? problem
local function check_caller(server, method, request)
  if method.kind == "read" or not (method.guarded and server.settings.acl) then
    return nil
  elseif method.kind == "server" or method.only_reads then
    return (server.callers:check_anywhere(method, request))
  end
  return server:look(function(db)
    return server.callers:check(db, method, request)
  end)
end

---@param server server.Server
---@param method api.Method
---@param request table
---@param ctx api.Context
---@return any reply, string? problem, integer? status
local function run(server, method, request, ctx)
  local began, reply, status = sys.steady(), nil, nil
  local problem = method.allow == "client" and check_node(server, request, ctx)
    or check_caller(server, method, request)
  if not problem and method.kind == "read" then
    metrics.count("nomad.nomad.rpc.query")
    reply, problem, status = reads(server, method, request, ctx)
  elseif not problem and method.kind == "write" then
    reply, problem, status = server:vet_and_write(method, request)
  elseif not problem then
    reply, problem, status = dispatch.run(method, request, ctx)
  end
  if reply == nil then
    metrics.count("nomad.nomad.rpc.request_error")
  end
  metrics.count("nomad.nomad.rpc.request")
  metrics.since(method.metric, began)
  return reply, problem, status
end

---@param server server.Server
---@param method api.Method
---@param request table
---@param ctx api.Context
---@return any reply, string? problem, integer? status
local function on_leader(server, method, request, ctx)
  local deadline, forwarded = nil, request.Forwarded
  while true do
    local began = request.MinQueryIndex > 0 and sys.steady()
    local leader, reply, status = server.status.leader_address, nil, nil
    local problem = errors.NO_LEADER ---@type string?
    if server.leading then
      reply, problem, status = run(server, method, request, ctx)
    elseif server.relay then
      return server:relay(method, request)
    elseif forwarded and server.status.role ~= "leader" then
      return nil, problem -- the server that sent it will look again
    elseif leader and server.status.role ~= "leader" then
      local session = server.peers:session(leader)
      if session then
        local unanswered
        request.Forwarded = true
        reply, problem, status, unanswered = dispatch.forward(session, method.name, method, request, ctx)
        if unanswered then
          problem = method.kind == "read" and errors.NO_LEADER
            or "the leader was lost, and the request may or may not take effect: " .. problem
        end
      end
    end
    if reply ~= nil or problem ~= errors.NO_LEADER then
      return reply, problem, status
    elseif server.relay then
      return server:relay(method, request)
    end
    -- A blocking query that has waited long meets a new election, not the same one.
    if not deadline or began and sys.steady() - began > PATIENCE then
      deadline = sys.steady() + PATIENCE
    end
    if sys.steady() > deadline then
      return nil, problem
    end
    server.changed:wait(leader and RETRY_PAUSE or deadline - sys.steady() + 1)
  end
end

---@param db server.Db
---@param request table
---@param by_node boolean? a server has named the node, and the allocation may be gone
---@return string? node, string? problem
local function node_of(db, request, by_node)
  if (request.AllocID or "") ~= "" and not by_node then
    local alloc = state.allocs.get(db, request.AllocID)
    return alloc and alloc.NodeID, ("Unknown allocation %q"):format(request.AllocID)
  end
  local node = state.nodes.contact(db, request.NodeID or "", "NodeBrief")
  return node and node.ID, ("Unknown node %q"):format(request.NodeID or "")
end

---@param session rpc.Session
---@param method api.Method
---@param request table
---@param ctx api.Context
---@return any reply, string? problem, integer? status, boolean? unanswered
local function to_node(session, method, request, ctx)
  if not method.node_name then
    return dispatch.forward(session, method.name, method, request, ctx)
  end
  request.AuthToken = ""
  local reply, problem, status, unanswered =
    remote.call_packed(session, method.name, request, method.node_name)
  -- As a status, the doubt outlasts a way back through another server.
  return reply and require("core.codec").raw(reply), problem, unanswered and errors.UNANSWERED or status
end

---@param server server.Server
---@param method api.Method
---@param request table
---@param ctx api.Context
---@return any reply, string? problem, integer? status
local function on_node(server, method, request, ctx)
  if (request.AllocID or "") == "" and (request.NodeID or "") == "" then
    return nil, "this agent is not a client: name a node or an allocation", 400
  end
  local refusal, status = server.callers:check_anywhere(method, request, ctx.client)
  local id, unknown = server:look(node_of, request, method.node_name ~= nil)
  if refusal or not id then
    return nil, refusal or unknown, refusal and status or 404
  elseif ctx.client and ctx.client.node_id == id then
    return dispatch.run(method, request, ctx)
  elseif server.node_sessions[id] then
    return to_node(server.node_sessions[id], method, request, ctx)
  end
  local addresses = request.Forwarded and {} or server:neighbours()
  request.Forwarded = true
  for _, address in ipairs(addresses) do
    local session = server.peers:session(address)
    -- It asks first, because what the caller sends can be passed on only once.
    local found = session and remote.call(session, "Status.HasNodeConn", { NodeID = id })
    if session and found and found.Connected then
      return dispatch.forward(session, method.name, method, request, ctx)
    end
  end
  return nil, errors.NO_NODE, 404
end

---@param server server.Server
---@param method api.Method
---@param request table
---@param ctx api.Context
---@return any reply, string? problem, integer? status
local function on_named_server(server, method, request, ctx)
  local wanted = request.ServerID == "leader" and server.status.leader or request.ServerID
  local refusal, status = server.callers:check_anywhere(method, request, ctx.client)
  if refusal then
    return nil, refusal, status
  elseif wanted == "" or wanted == server.id or wanted == server.gossip.me.Name then
    return dispatch.run(method, request, ctx)
  end
  for _, member in ipairs(request.Forwarded and {} or server.membership:live()) do
    if member.Name == wanted or member.Tags.id == wanted then
      local session, problem = server.peers:session(server.membership.address(member))
      if not session then
        return nil, problem
      end
      request.Forwarded, request.ServerID = true, member.Tags.id
      return dispatch.forward(session, method.name, method, request, ctx)
    end
  end
  return nil, wanted == "leader" and errors.NO_LEADER or ("unknown server %q"):format(wanted), 404
end

---@param server server.Server
---@param method api.Method
---@param request table
---@param ctx api.Context
---@return any reply, string? problem, integer? status
local function in_region(server, method, request, ctx)
  local addresses = server:neighbours(request.Region)
  while addresses[1] do
    local session = server.peers:session(table.remove(addresses, math.random(#addresses)), request.Region)
    if session then
      local reply, problem, status, unanswered = dispatch.forward(session, method.name, method, request, ctx)
      if not (unanswered and method.kind == "read") then
        return reply, problem, status
      end
    end
  end
  return nil, errors.NO_REGION
end

---@param server server.Server
---@param method api.Method
---@param request table
---@param ctx api.Context
---@return any reply, string? problem, integer? status
return function(server, method, request, ctx)
  local settings, decides = server.settings, method.authoritative
  if server.stopping then
    return nil, errors.NO_LEADER -- which has a node try another server
  elseif decides and settings.authority and (request.Region == "" or request.Region == settings.region) then
    request.Region = (decides == true or server:look(decides, request)) and settings.authority
      or request.Region
  end
  if method.allow == "internal" then
    return nil, errors.DENIED
  elseif method.needs_acl and not settings.acl then
    return nil, "ACL support disabled", 400
  elseif request.Region ~= "" and request.Region ~= server.settings.region then
    return (server.relay or in_region)(server, method, request, ctx)
  elseif method.any_agent and request.NodeID == "" then
    return on_named_server(server, method, request, ctx)
  elseif method.kind == "node" then
    return on_node(server, method, request, ctx)
  elseif method.allow == "client" then
    identify_node(server, request, ctx)
    if not (ctx.node_id or server.leading) then
      expect_node(server, request.AuthToken, request, ctx.session)
    end
  elseif method.introduces then
    expect_node(server, method.introduces(request), request, ctx.session)
  end
  -- A copy that is behind may not know the node yet; the leader is asked then.
  local stale = (method.kind == "read" or method.stale)
    and request.AllowStale
    and (ctx.node_id or method.allow ~= "client")
  if stale or method.kind == "server" then
    return run(server, method, request, ctx)
  end
  return on_leader(server, method, request, ctx)
end
