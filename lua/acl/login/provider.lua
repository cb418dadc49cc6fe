--- Talks to an identity provider, and checks the JWTs that it signs.
local async = require("async")
local duration = require("util.duration")
local json = require("json")
local jwt = require("jwt")
local sys = require("core.sys")
local tables = require("util.tables")

local provider = {}

local SECOND = duration.SECOND
local TIMEOUT, MOST_REPLY = 15 * SECOND, 1024 * 1024

--- Anybody can ask to log in, so a document is fetched again only after the shorter of these.
local FRESH_FOR, RETRY_AFTER = 5 * duration.MINUTE, 5 * SECOND

--- In seconds: how far clocks may differ, and the life of a token that states none.
local USUAL_SKEW, UNSTATED_LIFE = 60, 150

provider.ALGORITHMS = { "RS256", "RS384", "RS512", "ES256", "ES384", "ES512" }

---@param verb string
---@param address any
---@param authorities string PEM; if it is empty, the system's
---@param headers table<string, string>?
---@param body string?
---@return table? object, string? problem
function provider.ask(verb, address, authorities, headers, body)
  if type(address) ~= "string" or address:find("[%c ]") then
    return nil, "the provider names no usable URL for that"
  end
  local material, unusable
  if authorities ~= "" then
    material, unusable = require("tls.registry").trusting(authorities)
  end
  if unusable then
    return nil, "the method's CA certificate: " .. unusable
  end
  local in_time, status, text = async.timeout(TIMEOUT, function()
    local options = { headers = headers, body = body, tls = { material = material }, most = MOST_REPLY }
    return require("net.http.fetch")(verb, address, options)
  end)
  if not (in_time and status) then
    return nil, in_time and text or address .. " did not answer"
  end
  local object = json.decode(text)
  if type(object) ~= "table" then
    return nil, ("%s answered %d, and not with a JSON object"):format(address, status)
  elseif status ~= 200 then
    local reason = tostring(object.error_description or object.error or "no reason given")
    return nil, ("%s answered %d: %s"):format(address, status, reason:sub(1, 200))
  end
  return object
end

---@type table<string, { at: integer, asking: async.Task }>
local documents = {}

---@param address any
---@param authorities string
---@param doubted boolean? what was fetched before may be out of date
---@return table?, string?
local function document(address, authorities, doubted)
  local key = tostring(address) .. "\0" .. authorities
  local known = documents[key]
  local failed = known and known.asking.done and not known.asking:join()
  if not known or sys.steady() - known.at > ((doubted or failed) and RETRY_AFTER or FRESH_FOR) then
    known = { at = sys.steady(), asking = async.spawn(provider.ask, "GET", address, authorities) }
    documents[key] = known
  end
  return known.asking:join()
end

---@param config table an ACLAuthMethodConfig
---@return string
function provider.authorities(config)
  return table.concat(config.DiscoveryCaPem or {}, "\n")
end

---@param config table
---@return table? metadata, string? problem
function provider.discover(config)
  local base = config.OIDCDiscoveryURL:gsub("%f[/]/+$", "")
  local found, problem = document(base .. "/.well-known/openid-configuration", provider.authorities(config))
  if found and tostring(found.issuer):gsub("%f[/]/+$", "") ~= base then
    return nil, ("the provider at %s calls itself %q"):format(base, tostring(found.issuer))
  end
  return found, problem
end

---@param config table
---@param doubted boolean
---@return { pem: string, id: string? }[]? keys, string? issuer_or_problem
local function keys_of(config, doubted)
  if (config.JWTValidationPubKeys or {})[1] then
    return tables.map(config.JWTValidationPubKeys, function(pem)
      return { pem = pem }
    end)
  end
  local address, authorities, issuer = config.JWKSURL, config.JWKSCACert, nil
  if address == "" then
    local metadata, problem = provider.discover(config)
    if not metadata then
      return nil, problem
    end
    address, authorities, issuer = metadata.jwks_uri, provider.authorities(config), metadata.issuer
  end
  local set, problem = document(address, authorities, doubted)
  local keys = set and {}
  for _, jwk in ipairs(set and type(set.keys) == "table" and set.keys or {}) do
    keys[#keys + 1] = type(jwk) == "table" and jwk.use ~= "enc" and jwt.from_jwk(jwk) or nil
  end
  return keys, problem or issuer
end

---@param token string
---@param keys { pem: string, id: string? }[]
---@param algorithms string[]
---@return table? claims
local function signed_by(token, keys, algorithms)
  local id = jwt.key_id(token)
  for _, key in ipairs(keys) do
    for _, algorithm in ipairs((id and key.id or id) == id and algorithms or {}) do
      local claims = jwt.verify(token, { pem = key.pem, algorithm = algorithm })
      if claims then
        return claims
      end
    end
  end
end

---@param claims table
---@param config table
---@return string? problem
local function check_times(claims, config)
  local skew = config.ClockSkewLeeway == 0 and USUAL_SKEW or math.max(0, config.ClockSkewLeeway / SECOND)
  local begins, expires = claims.nbf or claims.iat, claims.exp
  if not (begins or expires) then
    return "the token has no exp, nbf or iat"
  elseif type(begins or 0) ~= "number" or type(expires or 0) ~= "number" then
    return "the token's exp, nbf or iat is not a number"
  end
  return jwt.check_times({
    exp = (expires or begins + UNSTATED_LIFE) + math.max(0, config.ExpirationLeeway / SECOND),
    nbf = begins and begins - math.max(0, config.NotBeforeLeeway / SECOND),
  }, sys.now() / SECOND, skew)
end

--- Whether a claim, which may be a list, has one of the values. With none to have, it does.
---@param claim any
---@param values string[]?
---@return boolean
function provider.is_among(claim, values)
  local wanted = tables.set(values)
  return not next(wanted)
    or tables.filter(type(claim) == "table" and claim or { claim }, function(value)
        return wanted[value]
      end)[1]
      ~= nil
end

---@param token string
---@param config table
---@return table? claims, string? problem
function provider.verify(token, config)
  local algorithms = (config.SigningAlgs or {})[1] and config.SigningAlgs or { "RS256" }
  local claims, keys, issuer
  for _, doubted in ipairs({ false, true }) do
    if not claims then
      keys, issuer = keys_of(config, doubted)
      claims = keys and signed_by(token, keys, algorithms)
    end
  end
  if not claims then
    return nil, not keys and issuer or "it is not signed with one of the method's keys and algorithms"
  elseif issuer and claims.iss ~= issuer or not provider.is_among(claims.iss, config.BoundIssuer) then
    return nil, "its issuer (iss) is not one that the method accepts"
  elseif not provider.is_among(claims.aud, config.BoundAudiences) then
    return nil, "its audience (aud) is not one that the method accepts"
  end
  local problem = check_times(claims, config)
  return not problem and claims or nil, problem
end

return provider
