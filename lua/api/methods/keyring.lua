--- The root keys. No reply holds more of one than its public half.
local api = require("api")
local duration = require("util.duration")
local state = require("server.state")
local strings = require("util.strings")
local tables = require("util.tables")
require("schema.keyring")

local KEY = { { "Key", "?RootKeyMeta" } }

api.method("Keyring.List", {
  doc = "Lists the root keys.",
  route = "GET /v1/operator/keyring/keys",
  reply = { { "Keys", "[]RootKeyMeta" } },
  result = "Keys",
  allow = { operator = "keyring-read" },
  read = function(db)
    return { Keys = state.keyring.all(db) }
  end,
})

api.method("Keyring.ListPublic", {
  doc = "Lists the public keys that identities are checked with, as a JWKS.",
  route = "GET /.well-known/jwks.json",
  reply = { { "PublicKeys", "[]KeyringPublicKey" }, { "RotationThreshold", "duration" } },
  allow = "anyone",
  read = function(db)
    local public = tables.map(state.keyring.all(db), function(key)
      return tables.merge(key, { Algorithm = "RS256", Use = "sig" })
    end)
    return { PublicKeys = public, RotationThreshold = db.settings.root_keys.rotation }
  end,
  result_type = "any",
  to_http = function(reply)
    local jwt, jwks = require("jwt"), require("json").array()
    for _, key in ipairs(reply.PublicKeys or {}) do
      jwks[#jwks + 1] =
        jwt.to_jwk({ pem = jwt.rsa_pem(key.PublicKey), algorithm = key.Algorithm, id = key.KeyID })
    end
    return { keys = jwks }
  end,
  -- A copy may be kept until the newest key is about to be replaced.
  headers = function(reply)
    local newest = 0
    for _, key in ipairs(reply.PublicKeys or {}) do
      newest = math.max(newest, key.CreateTime)
    end
    local left = newest + reply.RotationThreshold // 2 - require("core.sys").now()
    return { ["Cache-Control"] = ("max-age=%d"):format(math.max(left, 0) // duration.SECOND) }
  end,
})

api.method("Keyring.GetConfig", {
  doc = "Describes the cluster as a provider of OIDC identities, if `oidc_issuer` is set.",
  route = "GET /.well-known/openid-configuration",
  reply = { { "OIDCDiscovery", "?OIDCDiscovery" } },
  result = "OIDCDiscovery",
  missing = "OIDC Discovery endpoint disabled",
  allow = "anyone",
  server = function(_, ctx)
    local issuer = assert(ctx.server).config.Server.OIDCIssuer
    return {
      OIDCDiscovery = issuer ~= "" and {
        Issuer = issuer,
        JWKS = strings.trim_end(issuer, "/") .. "/.well-known/jwks.json",
        IDTokenAlgs = { "RS256" },
        ResponseTypes = { "code" },
        Subjects = { "public" },
      } or nil,
    }
  end,
})

api.method("Keyring.Rotate", {
  doc = "Makes a new root key, which is the active one at once or from `publish_time`.",
  route = "PUT /v1/operator/keyring/rotate",
  request = {
    { "Algorithm", "string" },
    { "Full", "bool", doc = "Encrypt all variables again with it." },
    { "PublishTime", "int", doc = "Nanoseconds since the epoch." },
  },
  query = { algo = "Algorithm", full = "Full", publish_time = "PublishTime" },
  from_http = function(request, query)
    request.Full = request.Full or query.full == ""
    return request
  end,
  reply = KEY,
  allow = { operator = "keyring-rotate" },
  leader = function(request, ctx)
    if request.Algorithm ~= "" and request.Algorithm ~= "aes256-gcm" then
      return nil, ("unsupported key algorithm %q: only aes256-gcm is offered"):format(request.Algorithm), 400
    elseif request.PublishTime < 0 then
      return nil, "publish_time is before the epoch", 400
    elseif request.Full and request.PublishTime > 0 then
      return nil, "keyring cannot be prepublished and full rotated at the same time", 400
    end
    local server = assert(ctx.server)
    local ready, problem = server.keyring:key()
    if not ready and not server:look(state.keyring.all)[1] then
      return nil, problem
    end
    return require("server.keyring.upkeep").add_key(server, request)
  end,
})

---@param db server.Db
---@param id string
---@return string? problem
local function check_removal(db, id)
  if id == state.keyring.active_id(db) then
    return "active root key cannot be deleted - call rotate first"
  elseif not state.keyring.get(db, id) then
    return "root key not found"
  end
end

api.method("Keyring.Delete", {
  doc = "Removes a root key that is not the active one.",
  route = "DELETE /v1/operator/keyring/key/{KeyID}",
  request = { { "KeyID", "string" }, { "Force", "bool", doc = "Even if it is in use." } },
  query = { force = "Force" },
  reply = {},
  allow = { operator = "keyring-delete" },
  leader = function(request, ctx)
    local server, id = assert(ctx.server), request.KeyID
    local problem = server:look(check_removal, id)
    local user = not (problem or request.Force) and require("server.keyring.upkeep").users(server, { id })[id]
    if problem or user then
      return nil, problem or ("root key in use, cannot delete: %s needs it"):format(user)
    end
    return server:write("Keyring.Remove", { KeyID = id })
  end,
})

api.method("Keyring.Remove", {
  doc = "Removes a root key, whatever uses it.",
  request = { { "KeyID", "string" } },
  allow = "internal",
  write = function(db, request)
    local problem = check_removal(db, request.KeyID)
    db:delete(state.keys.root_keys(request.KeyID))
    return not problem and {} or nil, problem
  end,
})

api.method("Keyring.Add", {
  doc = "Stores a wrapped root key.",
  request = { { "Key", "StoredRootKey" }, { "Full", "bool" } },
  reply = KEY,
  allow = "internal",
  write = function(db, request)
    local key, active = request.Key, assert(state.keyring.active_id(db))
    -- Allocations may name the first key before it is made, so no other may overtake it.
    if (key.KeyID == active) == (state.keyring.get(db, active) ~= nil) then
      return nil, "the keyring has changed meanwhile"
    end
    state.keyring.add(db, key, request.Full)
    return { Key = key }
  end,
})

api.method("Keyring.EndRekey", {
  doc = "Notes that no variable has these keys any more.",
  request = { { "KeyIDs", "[]string" } },
  allow = "internal",
  write = function(db, request)
    for _, id in ipairs(request.KeyIDs) do
      local key = state.keyring.get(db, id)
      if key and key.State == "rekeying" then
        key.State = "inactive"
        state.keyring.save(db, key)
      end
    end
    return {}
  end,
})
