--- OIDC's authorization code flow. A login that has begun is known to the leader alone.
local crypto = require("core.crypto")
local duration = require("util.duration")
local jwt = require("jwt")
local provider = require("acl.login.provider")
local sys = require("core.sys")
local tables = require("util.tables")
local url = require("net.url")

local oidc = {}

local LIFE, MOST_BEGUN, MOST_TEXT = 10 * duration.MINUTE, 10000, 2048

--- Logins by their `state`, and those in a ring by age: when it is full the oldest is forgotten.
local begun, ring, position = {}, {}, 0

--- A native program listens on any free port, so for loopback the port does not count.
---@param uri string
---@return string
local function without_local_port(uri)
  local start, host, rest = uri:match("^(https?://)([^/@]-):%d+(/.*)$")
  return (host == "localhost" or host == "127.0.0.1" or host == "[::1]") and start .. host .. rest or uri
end

---@param method table an ACLAuthMethod
---@param request table
---@return string? address to send the user to
---@return string? problem
function oidc.begin(method, request)
  local config = method.Config
  if request.ClientNonce == "" or #request.ClientNonce > MOST_TEXT or #request.RedirectURI > MOST_TEXT then
    return nil, ("ClientNonce and RedirectURI must have 1 to %d bytes"):format(MOST_TEXT)
  elseif
    not tables.set(tables.map(config.AllowedRedirectURIs, without_local_port))[without_local_port(
      request.RedirectURI
    )]
  then
    return nil, ("the redirect URI %q is not one that the method allows"):format(request.RedirectURI)
  end
  local metadata, problem = provider.discover(config)
  if not metadata or type(metadata.authorization_endpoint) ~= "string" then
    return nil, problem or "the provider has no authorization_endpoint"
  end
  local state = "st_" .. jwt.to_base64(sys.random(18))
  local verifier = config.OIDCEnablePKCE and jwt.to_base64(sys.random(32)) or nil
  position = position % MOST_BEGUN + 1
  begun[ring[position] or state], ring[position] = nil, state
  begun[state] = {
    terms = { method.Name, request.ClientNonce, request.RedirectURI },
    verifier = verifier,
    deadline = sys.steady() + LIFE,
  }
  local scopes = tables.filter(config.OIDCScopes, function(scope)
    return scope ~= "openid"
  end)
  local query = url.format_query({
    response_type = "code",
    client_id = config.OIDCClientID,
    redirect_uri = request.RedirectURI,
    scope = table.concat({ "openid", table.unpack(scopes) }, " "),
    state = state,
    nonce = request.ClientNonce,
    code_challenge = verifier and jwt.to_base64(crypto.digest("sha256", verifier)),
    code_challenge_method = verifier and "S256",
  })
  local endpoint = metadata.authorization_endpoint
  return endpoint .. (endpoint:find("?", 1, true) and "&" or "?") .. query:sub(2)
end

---@param server server.Server
---@param config table
---@param metadata table
---@param form table
---@return table? tokens, string? problem
local function redeem(server, config, metadata, form)
  local headers = { ["Content-Type"] = "application/x-www-form-urlencoded" }
  local ways = metadata.token_endpoint_auth_methods_supported
  form.grant_type, form.client_id = "authorization_code", config.OIDCClientID
  if config.OIDCClientAssertion then
    form.client_assertion_type = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
    local problem
    form.client_assertion, problem = require("acl.login.assertion").sign(server, config)
    if not form.client_assertion then
      return nil, "cannot sign the client assertion: " .. problem
    end
  elseif
    config.OIDCClientSecret ~= "" and (not ways or provider.is_among(ways, { "client_secret_basic" }))
  then
    local pair = url.escape(config.OIDCClientID) .. ":" .. url.escape(config.OIDCClientSecret)
    headers.Authorization = "Basic " .. crypto.to_base64(pair)
  elseif config.OIDCClientSecret ~= "" then
    form.client_secret = config.OIDCClientSecret
  end
  return provider.ask(
    "POST",
    metadata.token_endpoint,
    provider.authorities(config),
    headers,
    url.format_query(form):sub(2)
  )
end

---@param config table
---@param metadata table
---@param tokens table
---@param claims table of the ID token, which win
---@return table? claims, string? problem
local function with_user_info(config, metadata, tokens, claims)
  if config.OIDCDisableUserInfo or not metadata.userinfo_endpoint then
    return claims
  elseif type(tokens.access_token) ~= "string" or tokens.access_token:find("%c") then
    return nil, "the provider gave no access token"
  end
  local headers = { Authorization = "Bearer " .. tokens.access_token }
  local info, problem = provider.ask("GET", metadata.userinfo_endpoint, provider.authorities(config), headers)
  if info and info.sub ~= claims.sub then
    return nil, "the user info is about another subject than the ID token"
  end
  return info and tables.merge(info, claims), problem
end

---@param server server.Server
---@param method table
---@param request table
---@return table? claims, string? problem
function oidc.complete(server, method, request)
  local login, config = begun[request.State], method.Config
  begun[request.State] = nil
  if
    not login
    or sys.steady() > login.deadline
    or not tables.deep_equal(login.terms, { method.Name, request.ClientNonce, request.RedirectURI })
  then
    return nil, "no such login has begun, or it took too long; start again"
  end
  local metadata, problem = provider.discover(config)
  local tokens, claims
  if metadata then
    local form = { code = request.Code, redirect_uri = request.RedirectURI, code_verifier = login.verifier }
    tokens, problem = redeem(server, config, metadata, form)
  end
  if not (metadata and tokens) then
    return nil, problem
  end
  local discovered = tables.merge(config, { JWTValidationPubKeys = {}, JWKSURL = "" })
  claims, problem = provider.verify(tostring(tokens.id_token), discovered)
  if not claims then
    return nil, "the ID token is invalid: " .. problem
  elseif
    claims.nonce ~= request.ClientNonce or not provider.is_among(claims.aud, { config.OIDCClientID })
  then
    return nil, "the ID token is for another login or client"
  end
  return with_user_info(config, metadata, tokens, claims)
end

return oidc
