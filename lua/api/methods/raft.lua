--- The servers of Raft, as an operator sees and changes them.
local api = require("api")
local async = require("async")
local errors = require("api.errors")
local schema = require("schema")
local tables = require("util.tables")

local PEER = { { "ID", "string" }, { "Address", "string" } }
local PEER_QUERY = { id = "ID", address = "Address" }

schema.record("RaftPeer", PEER)
schema.record("RaftServer", {
  { embed = "RaftPeer" },
  { "Node", "string", doc = "Its name in gossip, or (unknown)." },
  { "Leader", "bool" },
  { "Voter", "bool" },
  { "RaftProtocol", "string" },
})
schema.record("RaftConfiguration", { { "Index", "uint" }, { "Servers", "[]RaftServer" } })
schema.record("LeadershipTransfer", {
  { "From", "RaftPeer" },
  { "To", "RaftPeer" },
  { "Noop", "bool", doc = "It was the leader already." },
  { "Err", "?string" },
})
schema.record("StateDigest", { { "Index", "uint" }, { "Digest", "string" } })

api.method("Operator.RaftGetConfiguration", {
  doc = "Lists the servers of Raft.",
  route = "GET /v1/operator/raft/configuration",
  reply = "RaftConfiguration",
  allow = "management",
  stale = true,
  leader = function(_, ctx)
    local server = assert(ctx.server)
    local status, members = server.replica:status(), server.membership:by_id()
    return {
      Index = status.peers_index,
      Servers = tables.map(status.peers, function(peer)
        local member = members[peer.id]
        return {
          ID = peer.id,
          Address = peer.address,
          Node = member and member.Name or "(unknown)",
          Leader = peer.id == status.leader,
          Voter = peer.voter,
          RaftProtocol = member and member.Tags.raft_vsn or "unknown",
        }
      end),
    }
  end,
})

---@param server server.Server
---@param request table
---@return core.Peer?, string
local function named_peer(server, request)
  local field, value = "id", request.ID
  if value == "" then
    field, value = "address", request.Address
  end
  return tables.find(server.replica:status().peers, field, value),
    ("%s %q was not found in the Raft configuration"):format(field, value)
end

---@param server server.Server
---@param name "remove_member"|"transfer"
---@param peer core.Peer
---@return true?, string?
local function order(server, name, peer)
  local ok, problem = async.await(function(wake)
    server.replica[name](server.replica, peer.id, wake)
  end)
  return ok, problem == "this server is not the leader" and errors.NO_LEADER or problem
end

api.method("Operator.RaftRemovePeerByID", {
  doc = "Takes a server out of Raft. One that gossip still finds alive is added again.",
  route = "DELETE /v1/operator/raft/peer",
  request = PEER,
  query = PEER_QUERY,
  allow = "management",
  leader = function(request, ctx)
    if request.Address ~= "" then
      return nil, "Removing a peer by address is not supported: give its ID", 400
    elseif request.ID == "" then
      return nil, "Must specify the peer's ID to remove", 400
    end
    local server, ok = assert(ctx.server), nil
    local peer, problem = named_peer(server, request) ---@type core.Peer?, string?
    if peer then
      ok, problem = order(server, "remove_member", peer)
    end
    return ok and {}, problem
  end,
})

api.method("Operator.TransferLeadershipToPeer", {
  doc = "Has the leader hand over to a voter.",
  route = "PUT /v1/operator/raft/transfer-leadership",
  request = PEER,
  query = PEER_QUERY,
  reply = "LeadershipTransfer",
  allow = "management",
  leader = function(request, ctx)
    if (request.ID == "") == (request.Address == "") then
      return nil,
        request.ID == "" and "must specify id or address" or "must specify either id or address",
        400
    end
    local server = assert(ctx.server)
    local peer, missing = named_peer(server, request)
    if not peer then
      return nil, missing, 400
    end
    local ok, problem = order(server, "transfer", peer)
    return ok and {
      From = { ID = server.id, Address = server.address },
      To = { ID = peer.id, Address = peer.address },
      Noop = peer.id == server.id,
    },
      problem
  end,
})

api.method("Operator.StateDigest", {
  doc = "A checksum of this server's own copy of the state. It is equal on servers at the same index.",
  route = "GET /v1/operator/raft/digest",
  reply = "StateDigest",
  allow = "management",
  heavy = -1, -- always: it reads everything
  server = function(_, ctx)
    local view <close> = assert(ctx.server).replica:view()
    return { Index = view:index(), Digest = view:digest() }
  end,
})
