--- Two ways to a token for a caller who has none: the bootstrap, and a one-time token.
local api = require("api")
local checks = require("acl.checks")
local duration = require("util.duration")
local errors = require("api.errors")
local state = require("server.state")
local sys = require("core.sys")
require("schema.acl")

local TOKENS = { { "Tokens", "[]ACLToken" } }
local SECRET = { "BootstrapSecret", "string", doc = "A UUID; a random one if empty." }
local ONE_TIME_LIFE = 10 * duration.MINUTE

api.method("ACL.Bootstrap", {
  doc = "Makes the first management token. It works once, and again after a reset.",
  route = "POST /v1/acl/bootstrap",
  request = { SECRET },
  reply = TOKENS,
  result_type = "ACLToken",
  to_http = checks.first_of("Tokens"),
  reveal = true,
  allow = "anyone",
  needs_acl = true,
  authoritative = true,
  leader = function(request, ctx)
    if request.BootstrapSecret ~= "" and not require("util.uuid").is_valid(request.BootstrapSecret) then
      return nil, "invalid acl token: the secret must be a UUID", 400
    end
    local server = assert(ctx.server)
    local reset = require("util.files").read(server.directory .. "/acl-bootstrap-reset")
    return server:write(
      "ACL.StoreBootstrap",
      { BootstrapSecret = request.BootstrapSecret, Reset = (reset or ""):match("%d+") }
    )
  end,
})

api.method("ACL.StoreBootstrap", {
  doc = "Stores the first token, unless there has been one and `Reset` is not its index.",
  request = { SECRET, { "Reset", "string" } },
  reply = TOKENS,
  allow = "internal",
  write = function(db, request)
    local key, secret = state.keys.cluster("acl-bootstrap"), request.BootstrapSecret
    local done = db:get(key)
    if done and request.Reset == "" then
      return nil, ("ACL bootstrap already done (reset index: %s)"):format(done), 400
    elseif done and request.Reset ~= done then
      return nil,
        ("Invalid bootstrap reset index (specified %s, reset index: %s)"):format(request.Reset, done),
        400
    elseif state.tokens.with_secret(db, secret) or state.nodes.with_secret(db, secret) then
      return nil, "invalid acl token: that secret is in use", 400
    end
    db:put(key, tostring(db.index))
    local token = { Name = "Bootstrap Token", Type = "management", Global = true }
    token.SecretID = secret ~= "" and secret or nil
    return { Tokens = { state.tokens.create(db, token) } }
  end,
})

api.method("ACL.UpsertOneTimeToken", {
  doc = "Makes a secret that can be exchanged, once and within ten minutes, for the caller's token.",
  route = "POST /v1/acl/token/onetime",
  reply = { { "OneTimeToken", "?OneTimeToken" } },
  reveal = true,
  allow = "token",
  needs_acl = true,
  write = function(db, request)
    local token = state.tokens.with_secret(db, request.AuthToken)
    if not token then
      return nil, errors.DENIED
    end
    local fresh =
      { OneTimeSecretID = sys.uuid(), AccessorID = token.AccessorID, ExpiresAt = db.now + ONE_TIME_LIFE }
    return { OneTimeToken = state.tokens.one_time:save(db, fresh) }
  end,
})

api.method("ACL.ExchangeOneTimeToken", {
  doc = "Gives the token that a one-time token stands for, and spends it.",
  route = "POST /v1/acl/token/onetime/exchange",
  request = { { "OneTimeSecretID", "string" } },
  reply = { { "Token", "?ACLToken" } },
  reveal = true,
  allow = "anyone",
  needs_acl = true,
  write = function(db, request)
    local offered = state.tokens.one_time_with_secret(db, request.OneTimeSecretID)
    local token = offered and offered.ExpiresAt >= db.now and state.tokens.rows:get(db, offered.AccessorID)
    if not token or token.ExpirationTime > 0 and token.ExpirationTime < db.now then
      return nil, errors.DENIED
    end
    state.tokens.one_time:remove(db, token.AccessorID)
    return { Token = state.tokens.with_roles(db, token) }
  end,
})
