--- The servers, and which of them leads.
local api = require("api")
local schema = require("schema")
local tables = require("util.tables")

api.method("Status.Ping", {
  doc = "Shows that a server answers.",
  allow = "anyone",
  server = function()
    return {}
  end,
})

api.method("Status.HasNodeConn", {
  doc = "Says whether a node is connected to this server.",
  request = { { "NodeID", "string" } },
  reply = { { "Connected", "bool" } },
  allow = "server",
  server = function(request, ctx)
    local own = ctx.client ~= nil and ctx.client.node_id == request.NodeID
    return { Connected = own or assert(ctx.server).node_sessions[request.NodeID] ~= nil }
  end,
})

api.method("Status.Leader", {
  doc = "The RPC address of the leader; empty if there is none.",
  route = "GET /v1/status/leader",
  reply = "string",
  allow = "anyone",
  server = function(_, ctx)
    return assert(ctx.server).status.leader_address or ""
  end,
})

api.method("Status.Peers", {
  doc = "The RPC addresses of the servers in Raft.",
  route = "GET /v1/status/peers",
  reply = "[]string",
  allow = "anyone",
  server = function(_, ctx)
    return tables.map(assert(ctx.server).status.peers, function(peer)
      return peer.address
    end)
  end,
})

schema.record("ServerMember", {
  { "Name", "string", doc = "The agent's name, a dot, and its region." },
  { "Addr", "string" },
  { "Port", "int", doc = "Of gossip." },
  { "Tags", "map[string]" },
  { "Status", "string", doc = "alive, leaving, left or failed." },
  { "ProtocolMin", "int" },
  { "ProtocolMax", "int" },
  { "ProtocolCur", "int" },
  { "DelegateMin", "int" },
  { "DelegateMax", "int" },
  { "DelegateCur", "int" },
})

api.method("Status.Members", {
  doc = "Lists the servers of all regions.",
  route = "GET /v1/agent/members",
  reply = {
    { "ServerName", "string" },
    { "ServerRegion", "string" },
    { "ServerDC", "string" },
    { "Members", "[]ServerMember" },
  },
  allow = { node = "read" },
  server = function(_, ctx)
    local config = assert(ctx.agent.config)
    return {
      ServerName = config.NodeName,
      ServerRegion = config.Region,
      ServerDC = config.Datacenter,
      Members = assert(ctx.server):members(),
    }
  end,
})

api.method("Region.List", {
  doc = "Lists the regions that have a live server.",
  route = "GET /v1/regions",
  reply = "[]string",
  allow = "anyone",
  server = function(_, ctx)
    return assert(ctx.server).membership:regions()
  end,
})
