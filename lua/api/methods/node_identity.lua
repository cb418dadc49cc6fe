--- Introducing nodes, and the identities that they then have.
local api = require("api")
local codec = require("core.codec")
local duration = require("util.duration")

local NODE_ID = { "NodeID", "string", doc = "Else the agent that is asked." }
local BOUND_TO = {
  { "NodeName", "string", doc = "Any, if empty." },
  { "NodePool", "string", doc = "`default`, if empty." },
}

api.method("ACL.CreateClientIntroductionToken", {
  doc = "Makes a token with which a new node can register.",
  route = "POST /v1/acl/identity/client-introduction-token",
  request = { { "TTL", "duration" }, table.unpack(BOUND_TO) },
  body = { { "TTL", "any", doc = "Nanoseconds, or a text such as 15m." }, table.unpack(BOUND_TO) },
  from_http = function(request)
    ---@type any
    local ttl = request.TTL or ""
    ttl = (ttl == "" or ttl == codec.null) and 0 or type(ttl) == "string" and duration.parse(ttl) or ttl
    if math.type(ttl) ~= "integer" then
      return nil, "TTL must be a duration", 400
    end
    request.TTL = ttl
    return request
  end,
  reply = { { "JWT", "string" } },
  allow = { node = "write" },
  leader = function(request, ctx)
    local pool = request.NodePool ~= "" and request.NodePool or "default"
    if request.TTL < 0 then
      return nil, "TTL cannot be negative", 400
    elseif not require("server.state").namespaces.can_hold_nodes(pool) then
      return nil, ("a node cannot be in the node pool %q"):format(pool), 400
    elseif #request.NodeName > 1024 or request.NodeName:find("%c") or not utf8.len(request.NodeName) then
      return nil, "NodeName must be text of at most 1024 bytes", 400
    elseif not assert(ctx.server):catch_up() then
      -- It writes nothing, so nothing else would stop a deposed leader that has missed a revocation.
      return nil, require("api.errors").NO_LEADER
    end
    local token, problem =
      require("server.introduction").create(assert(ctx.server), request.NodeName, pool, request.TTL)
    return token and { JWT = token }, problem
  end,
})

api.method("NodeIdentity.Get", {
  doc = "Reads the claims of a node's identity.",
  route = "GET /v1/client/identity",
  query = { node_id = "NodeID" },
  request = { NODE_ID },
  reply = { { "Claims", "map[any]" } },
  allow = { node = "read" },
  node = function(_, ctx)
    local client = ctx.client --[[@as client.Client]]
    -- In a new cluster it comes a moment after the node is ready.
    require("async").timeout(3 * duration.SECOND, function()
      while not client.credentials:signed() do
        client.presence.changed:wait()
      end
    end)
    local payload = require("jwt").from_base64((client.credentials:signed() or ""):match("%.(.*)%."))
    local claims = payload and require("json").decode(payload)
    if type(claims) ~= "table" then
      return nil, "the servers have not given this node an identity", 404
    end
    return { Claims = claims }
  end,
})

api.method("NodeIdentity.Renew", {
  doc = "Has a node ask for a new identity with its next heartbeat.",
  route = "POST /v1/client/identity/renew",
  query = { node_id = "NodeID" },
  request = { NODE_ID },
  reply = {},
  allow = { node = "write" },
  node = function(_, ctx)
    ctx.client.credentials.renewing = true
    ctx.client.presence:hurry()
    return {}
  end,
})
