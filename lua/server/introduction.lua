--- Which nodes may join: introduction tokens, and `client_introduction`'s rules for them.
local identities = require("server.identities")
local metrics = require("util.metrics")
local rules_of = require("config.introduction")
local state = require("server.state")
local logger = require("log").named("server.introduction")

local introduction = {}

--- It waits for the cluster's first key.
---@param server server.Server
---@param name string empty for any
---@param pool string
---@param ttl integer 0 for the usual
---@return string? token, string? problem
function introduction.create(server, name, pool, ttl)
  local rules = rules_of(server.config)
  local claims = {
    sub = ("node-introduction:%s:%s:%s:default"):format(server.settings.region, pool, name),
    nomad_node_name = name,
    nomad_node_pool = pool,
  }
  ttl = math.min(ttl > 0 and ttl or rules.usual_ttl, rules.longest_ttl)
  local token, problem = server.keyring:sign(identities.stamp(server.settings, claims, ttl))
  return token, not token and problem or nil
end

--- A node that was purged introduces itself with the identity that it had.
---@param identity server.Identity
---@param node table
---@return string? problem
local function mismatch(identity, node)
  local claims = identity.claims
  if identity.kind == "workload" or identity.kind == "node" and identity.node_id ~= node.ID then
    return "its token is neither an introduction nor its own identity"
  elseif claims.nomad_node_pool ~= node.NodePool then
    return ("its token is for the node pool %q"):format(claims.nomad_node_pool)
  elseif (claims.nomad_node_name or "") ~= "" and claims.nomad_node_name ~= node.Name then
    return ("its token is for the node %q"):format(claims.nomad_node_name)
  end
end

--- Decides on a registration. Whether a known node has the right secret is for the write to say.
---@param server server.Server
---@param node table
---@param token string
---@return boolean admitted
---@return table? claims of the token that a known node showed
function introduction.admits(server, node, token)
  local enforcement = rules_of(server.config).enforcement
  local identity, problem
  if token ~= "" and token ~= node.SecretID then
    identity, problem = identities.verify(server, token)
  end
  local known = server:look(state.nodes.get, node.ID)
  -- Under "strict" a move to another pool needs a token, or the one that it joined with would bind nothing.
  if enforcement == "none" or known and (enforcement ~= "strict" or known.NodePool == node.NodePool) then
    return true, known and identity and identity.claims
  end
  problem = problem or identity and mismatch(identity, node)
  if identity and not problem then
    return true
  end
  local admitted = enforcement == "warn" and not problem
  metrics.count("nomad.nomad.client.introduction_violation_num")
  -- stylua: ignore
  logger:warn(admitted and "a node joined without an introduction" or "a node was refused",
    "node_id", node.ID, "node_name", node.Name, "node_pool", node.NodePool, "enforcement", enforcement,
    "error", problem or "it has no introduction token")
  return admitted
end

return introduction
