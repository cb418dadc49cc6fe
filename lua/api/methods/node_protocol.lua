--- What a client agent asks of the servers.
local api = require("api")
local errors = require("api.errors")
local schema = require("schema")
local state = require("server.state")
require("schema.allocation")
require("schema.node")

local NODE_ID = { "NodeID", "string" }

schema.record("NodeServerInfo", { { "RPCAdvertiseAddr", "string" }, { "Datacenter", "string" } })

local HEARTBEAT = {
  { "HeartbeatTTL", "duration" },
  { "EvalIDs", "[]string" },
  { "EvalCreateIndex", "uint" },
  { "NodeModifyIndex", "uint" },
  { "LeaderRPCAddr", "string" },
  { "NumNodes", "int" },
  { "Servers", "[]NodeServerInfo" },
  { "SchedulingEligibility", "string" },
  { "SignedIdentity", "?string" },
}

--- Starts the node's time to the next heartbeat, and tells it what it needs to make that one.
---@param server server.Server
---@param node table
---@param index integer? of the write that the call made
---@param shown table? the claims of its identity, unless it is to have a new one
---@return table reply
local function heartbeat_reply(server, node, index, shown)
  local ttl, count = server.heartbeats:beat(node.ID)
  local reply = {
    Index = index,
    NodeModifyIndex = index,
    HeartbeatTTL = ttl,
    NumNodes = count,
    LeaderRPCAddr = server.address,
    Servers = server:servers_for_nodes(),
    SchedulingEligibility = node.SchedulingEligibility,
  }
  require("server.node_identities").supply(server, reply, node.ID, shown)
  return reply
end

---@param node table?
---@return string? problem
local function check_registration(node)
  if not node then
    return "missing node for client registration"
  elseif not require("util.uuid").is_valid(node.ID) then
    return "the node's ID must be a UUID"
  elseif node.SecretID == "" or #node.SecretID > 128 or node.SecretID:find("%c") then
    return "missing or invalid node secret ID for client registration"
  elseif node.Datacenter == "" or node.Name == "" or not next(node.Attributes or {}) then
    return "a node needs a name, a datacenter and attributes for client registration"
  elseif not state.namespaces.can_hold_nodes(node.NodePool) then
    return ("a node cannot be in the node pool %q"):format(node.NodePool)
  end
end

api.method("Node.Register", {
  -- The node is listed while its identity is being signed, before it can make another call.
  introduces = function(request)
    return request.Node and request.Node.SecretID
  end,
  doc = "Adds a node, or updates what it offers. A known node must give the same secret, and a new one may need an introduction.",
  request = { { "Node", "?Node" }, { "CreateNodePool", "bool" } },
  reply = HEARTBEAT,
  allow = "anyone",
  leader = function(request, ctx)
    local problem = check_registration(request.Node)
    if problem then
      return nil, problem, 400
    end
    local server, node, identities = assert(ctx.server), request.Node, require("server.node_identities")
    node.NodePool = node.NodePool ~= "" and node.NodePool or "default"
    local admitted, shown = require("server.introduction").admits(server, node, request.AuthToken)
    if not admitted then
      return nil, errors.DENIED
    end
    node.IdentitySigningKeyID = server:look(identities.first_key, node)
    shown = shown and identities.describes(shown, node) and shown or nil
    local stored, failure, status = server:write_and_read("Node.Store", request)
    return stored and heartbeat_reply(server, stored, stored.Index, shown), failure, status
  end,
})

--- What the servers decide about a node, and a registration cannot change.
local KEPT = { "CreateIndex", "Drain", "DrainStrategy", "Events", "LastDrain", "LastMissedHeartbeatIndex" }

api.method("Node.Store", {
  doc = "Stores a registration.",
  request = { { "Node", "?Node" } },
  reply = { { "ID", "string" }, { "SchedulingEligibility", "string" } },
  allow = "internal",
  write = function(db, request)
    local node = request.Node
    local old, owner = state.nodes.get(db, node.ID), state.nodes.with_secret(db, node.SecretID)
    if owner ~= (old and old.ID) then
      return nil, "node secret ID does not match. Not registering node."
    end
    for _, field in ipairs(KEPT) do
      node[field] = old and old[field]
    end
    if old then
      node.SchedulingEligibility = old.SchedulingEligibility
      node.IdentitySigningKeyID = old.IdentitySigningKeyID
    else
      node.CreateIndex = db.index
      node.SchedulingEligibility = node.SchedulingEligibility == "ineligible" and "ineligible" or "eligible"
      db:put(state.keys.node_secrets(node.SecretID), node.ID)
    end
    if not old or state.nodes.is_silent(old) then
      state.nodes.note(db, node, old and "Node re-registered" or "Node registered")
    end
    node.Status = (node.Status == "ready" or old and old.Status == "ready") and "ready" or "initializing"
    node.StatusUpdatedAt = db.now // 1000000000
    node.NodePool = node.NodePool ~= "" and node.NodePool or "default"
    state.namespaces.ensure_pool(db, node.NodePool)
    state.nodes.save(db, node)
    return node
  end,
})

api.method("Node.UpdateStatus", {
  doc = "A node's heartbeat.",
  request = { NODE_ID, { "Status", "string" }, { "ForceIdentityRenewal", "bool" } },
  reply = HEARTBEAT,
  allow = "client",
  leader = function(request, ctx)
    local server = assert(ctx.server)
    if request.Status ~= "ready" and request.Status ~= "initializing" and request.Status ~= "down" then
      return nil, "invalid status for node", 400
    end
    local node, written = server:look(state.nodes.contact, request.NodeID, "NodeBrief"), nil
    if not node then
      return nil, "node not found"
    elseif node.Status ~= request.Status then
      local problem
      written, problem =
        server:write_and_read("Node.SetStatus", { NodeIDs = { node.ID }, Status = request.Status })
      if not written then
        return nil, problem
      end
    end
    local token = not request.ForceIdentityRenewal and request.AuthToken or ""
    local shown = token:find(".", 1, true) and server.keyring:verify(token) or nil
    return heartbeat_reply(server, node, written and written.Index, shown)
  end,
})

api.method("Node.SetSigningKey", {
  doc = "Notes which root key signed a node's identity.",
  request = { NODE_ID, { "KeyID", "string" } },
  allow = "internal",
  write = function(db, request)
    local node = state.nodes.get(db, request.NodeID)
    if not node then
      return nil, "node not found"
    end
    node.IdentitySigningKeyID = request.KeyID
    state.nodes.save(db, node)
    return {}
  end,
})

api.method("Node.SetStatus", {
  doc = "Marks nodes ready or down.",
  request = { { "NodeIDs", "[]string" }, { "Status", "string" } },
  allow = "internal",
  write = function(db, request)
    for _, id in ipairs(request.NodeIDs) do
      local node = state.nodes.get(db, id)
      if node and node.Status ~= request.Status then
        state.nodes.set_status(db, node, request.Status)
      end
    end
    return {}
  end,
})

api.method("Node.GetClientAllocs", {
  doc = "Tells a node which allocations it has, and when each last changed for it.",
  request = { NODE_ID, { "SecretID", "string" } },
  reply = { { "Allocs", "map[uint]" }, { "MigrateTokens", "map[string]" } },
  allow = "client",
  read = function(db, request)
    local indexes, index = state.allocs.indexes_of_node(db, request.NodeID)
    local tokens = require("server.migrate_tokens")(db, indexes, request.MinQueryIndex)
    return { Allocs = indexes, MigrateTokens = tokens, Index = index }
  end,
})

api.method("Node.UpdateAlloc", {
  doc = "A node's report on its allocations.",
  request = { { "Alloc", "[]Allocation" } },
  allow = "client",
  write = function(db, request)
    return require("server.reports").apply(db, request.CallingNode, request.Alloc or {})
  end,
})

api.method("Node.EmitEvents", {
  doc = "Adds to a node's events.",
  request = { { "NodeEvents", "map[[]NodeEvent]" } },
  allow = "client",
  write = function(db, request)
    for id, events in pairs(request.NodeEvents or {}) do
      local node = id == request.CallingNode and state.nodes.get(db, id)
      if not node then
        return nil, errors.DENIED
      end
      for _, event in ipairs(events) do
        state.nodes.note(db, node, event)
      end
      state.nodes.save(db, node)
    end
    return {}
  end,
})
