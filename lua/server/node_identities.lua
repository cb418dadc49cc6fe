--- The identities of nodes, which come with the replies to their registrations and heartbeats.
local async = require("async")
local duration = require("util.duration")
local identities = require("server.identities")
local schema = require("schema")
local state = require("server.state")
local sys = require("core.sys")
local logger = require("log").named("server.identity")
require("schema.namespace")

local node_identities = {}

--- A heartbeat is answered without an identity sooner than late.
local PATIENCE = 2 * duration.SECOND

--- When a node that got none for lack of a key is to ask again.
local SOON = duration.SECOND

schema.record("NodeSubject", {
  doc = "The part of a node that its identity is made from.",
  { "ID", "string" },
  { "Datacenter", "string" },
  { "NodeClass", "string" },
  { "NodePool", "string" },
  { "Version", "string" },
  { "IdentitySigningKeyID", "string" },
})

--- The active key, once it has been made.
---@param db server.Db
---@return string?
local function ready_key(db)
  local id = state.keyring.active_id(db)
  return id and db:get(state.keys.root_keys(id)) and id or nil
end

--- Clients of Nomad before 1.11 know only their secret.
---@param version string?
---@return boolean
local function takes_identity(version)
  local major, minor = (version or ""):match("^v?(%d+)%.(%d+)")
  return major ~= nil and (tonumber(major) > 1 or tonumber(major) == 1 and tonumber(minor) >= 11)
end

--- The key to store with a registration, so that signing with it needs no second write.
---@param db server.Db
---@param node table
---@return string
function node_identities.first_key(db, node)
  return takes_identity(node.Attributes["nomad.version"]) and ready_key(db) or ""
end

--- Whether less than a third of its lifetime is left.
---@param claims table
---@return boolean
local function is_old(claims)
  return sys.now() / duration.SECOND > claims.exp - (claims.exp - claims.iat) / 3
end

--- Often enough for a heartbeat to fall into the last third, even if one is lost.
---@param claims table
---@return integer
local function longest_pause(claims)
  return math.min(claims.exp - claims.iat, 1 << 30) * duration.SECOND // 8
end

---@param db server.Db
---@param id string
---@return table? node, table? claims, string? key
local function draw_up(db, id)
  local node = db:get_as(state.keys.nodes(id), "NodeSubject")
  if not (node and takes_identity(node.Version)) then
    return nil
  end
  local pool = db:get_as(state.keys.node_pools(node.NodePool), "NodePool")
  local claims = {
    sub = ("node:%s:%s:%s:default"):format(db.settings.region, node.NodePool, id),
    nomad_node_id = id,
    nomad_node_pool = node.NodePool,
    nomad_node_datacenter = node.Datacenter,
    nomad_node_class = node.NodeClass ~= "" and node.NodeClass or nil,
  }
  local ttl = pool and pool.NodeIdentityTTL or state.namespaces.IDENTITY_TTL
  return node, identities.stamp(db.settings, claims, ttl), ready_key(db)
end

---@param server server.Server
---@param node table
---@param claims table
---@param key string
---@return string? token, string? problem
local function issue(server, node, claims, key)
  local in_time, token, problem = async.timeout(PATIENCE, function()
    return server.keyring:sign(claims, key)
  end)
  if not token then
    return nil, in_time and problem or "the key was not ready in time"
  end
  server.keyring:remember(token, { key = state.keys.root_keys(key), claims = claims })
  if node.IdentitySigningKeyID ~= key then
    local ok, failure = server:write("Node.SetSigningKey", { NodeID = node.ID, KeyID = key })
    return ok and token, failure
  end
  return token
end

--- Gives a reply a new identity if the node needs one, and has the node come back before that expires.
---@param server server.Server
---@param reply table to a registration or a heartbeat
---@param id string
---@param shown table? the claims of the node's identity, unless it showed none or wants a new one
function node_identities.supply(server, reply, id, shown)
  if shown and not is_old(shown) then
    reply.HeartbeatTTL = math.min(reply.HeartbeatTTL, longest_pause(shown))
    return
  end
  local node, claims, key = server:look(draw_up, id)
  if node and claims then
    local problem
    if key then
      reply.SignedIdentity, problem = issue(server, node, claims, key)
    end
    if problem then
      logger:warn("cannot give a node its identity", "node_id", id, "error", problem)
    end
    reply.HeartbeatTTL = math.min(reply.HeartbeatTTL, key and longest_pause(claims) or SOON)
  end
end

--- Whether an identity still describes a node.
---@param claims table
---@param node table
---@return boolean
function node_identities.describes(claims, node)
  return claims.nomad_node_id == node.ID
    and claims.nomad_node_pool == node.NodePool
    and claims.nomad_node_datacenter == node.Datacenter
    and (claims.nomad_node_class or "") == node.NodeClass
end

return node_identities
