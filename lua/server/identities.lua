--- The JWTs that the servers sign for workloads, nodes and nodes to be: what they share, and whom one
--- stands for.
local duration = require("util.duration")
local state = require("server.state")
local sys = require("core.sys")

local identities = {}

local AUDIENCE = "nomadproject.io"

---@class server.Identity
---@field kind "workload"|"node"|"introduction"
---@field claims table
---@field node_id string?

--- Adds the claims that every identity has, where they are not set.
---@param settings server.Settings
---@param claims table
---@param ttl integer 0 for one that never expires
---@return table claims
function identities.stamp(settings, claims, ttl)
  claims.iss = settings.issuer ~= "" and settings.issuer or nil
  claims.iat = claims.iat or sys.now() // duration.SECOND
  claims.nbf, claims.jti, claims.aud = claims.iat, claims.jti or sys.uuid(), AUDIENCE
  claims.exp = ttl > 0 and claims.iat + (ttl - 1) // duration.SECOND + 1 or nil
  return claims
end

--- Checks a token, but not whether what it names still exists.
---@param server server.Server
---@param token string
---@return server.Identity?, string?
function identities.verify(server, token)
  local claims, problem = server.keyring:verify(token)
  if not claims then
    return nil, problem
  end
  local kind = claims.nomad_allocation_id and "workload"
    or claims.nomad_node_id and "node"
    or claims.nomad_node_pool and "introduction"
  if not kind then
    return nil, "the token is not an identity"
  end
  return { kind = kind, claims = claims, node_id = claims.nomad_node_id }
end

--- A workload's identity ends with its allocation's last task, and a node's with the node. It never waits.
---@param server server.Server
---@param db server.Db
---@param token string
---@return server.Identity?, string?
function identities.resolve(server, db, token)
  local identity, problem = identities.verify(server, token)
  if identity and identity.kind == "workload" then
    local alloc = state.allocs.get(db, identity.claims.nomad_allocation_id)
    if not alloc or state.allocs.has_ended(alloc) then
      return nil, "the identity's allocation has ended"
    end
  elseif identity and identity.kind == "node" and not db:get(state.keys.nodes(identity.node_id)) then
    return nil, "the identity's node is not registered"
  end
  return identity, problem
end

return identities
