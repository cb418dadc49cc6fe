--- The signed JWT with which the cluster can prove itself to an OIDC provider, in place of a secret.
local crypto = require("core.crypto")
local files = require("util.files")
local jwt = require("jwt")
local sys = require("core.sys")
local tables = require("util.tables")

local assertion = {}

local LIFE_SECONDS = 300
local RESERVED = tables.set({ "alg", "typ", "kid", "x5t", "x5t#S256" })
local THUMBPRINTS = { x5t = "sha1", ["x5t#S256"] = "sha256" }

--- By source; the first is the default.
local ALGORITHMS = {
  nomad = { "RS256" },
  private_key = { "RS256", "RS384", "RS512" },
  client_secret = { "HS256", "HS384", "HS512" },
}

---@param key table an OIDCClientAssertionKey
---@return string? problem
local function check_key(key)
  local names = #tables.filter({ key.KeyID, key.PemCert, key.PemCertFile }, function(text)
    return text ~= ""
  end)
  if (key.PemKey == "") == (key.PemKeyFile == "") then
    return "PrivateKey needs exactly one of PemKey and PemKeyFile"
  elseif names ~= 1 then
    return "PrivateKey needs exactly one of KeyID, PemCert and PemCertFile"
  elseif key.PemKeyFile:find("^[^/]") or key.PemCertFile:find("^[^/]") then
    return "PemKeyFile and PemCertFile must be absolute paths"
  elseif
    key.KeyIDHeader ~= "" and not (key.KeyID ~= "" and { kid = true } or THUMBPRINTS)[key.KeyIDHeader]
  then
    return 'KeyIDHeader must be "kid" with a KeyID, and "x5t" or "x5t#S256" with a certificate'
  end
end

--- Also fills in the defaults.
---@param config table an ACLAuthMethodConfig
---@return string? problem
function assertion.check(config)
  local wanted = config.OIDCClientAssertion
  local algorithms = ALGORITHMS[wanted.KeySource]
  if not algorithms then
    return "KeySource must be nomad, private_key or client_secret"
  end
  wanted.KeyAlgorithm = wanted.KeyAlgorithm ~= "" and wanted.KeyAlgorithm or algorithms[1]
  wanted.Audience = (wanted.Audience or {})[1] and wanted.Audience or { config.OIDCDiscoveryURL }
  for name in pairs(wanted.ExtraHeaders or {}) do
    if RESERVED[name] then
      return ("ExtraHeaders cannot set %q"):format(name)
    end
  end
  if not tables.set(algorithms)[wanted.KeyAlgorithm] then
    return "KeyAlgorithm must be one of " .. table.concat(algorithms, ", ")
  elseif (wanted.KeySource == "private_key") ~= (wanted.PrivateKey ~= nil) then
    return 'PrivateKey and the KeySource "private_key" go together'
  elseif
    wanted.KeySource == "client_secret"
    and #config.OIDCClientSecret * 8 < tonumber(wanted.KeyAlgorithm:sub(3))
  then
    return "OIDCClientSecret is too short for " .. wanted.KeyAlgorithm
  end
  return wanted.PrivateKey and check_key(wanted.PrivateKey)
end

---@param text string
---@param path string
---@return string?, string?
local function given_or_read(text, path)
  if text ~= "" then
    return text
  end
  return files.read(path)
end

---@param key table an OIDCClientAssertionKey
---@param headers table<string, string> gets the one that names the key
---@return string? pem, string? problem
local function load_key(key, headers)
  if key.KeyID ~= "" then
    headers.kid = key.KeyID
  else
    local text, problem = given_or_read(key.PemCert, key.PemCertFile)
    local chain = text and require("tls.der").from_pem(text, "CERTIFICATE")
    if not chain then
      return nil, problem or "the certificate is not in PEM"
    end
    local name = key.KeyIDHeader ~= "" and key.KeyIDHeader or "x5t#S256"
    headers[name] = jwt.to_base64(crypto.digest(THUMBPRINTS[name], chain[1]))
  end
  return given_or_read(key.PemKey, key.PemKeyFile)
end

---@param server server.Server
---@param config table
---@return string? token, string? problem
function assertion.sign(server, config)
  local wanted, now = config.OIDCClientAssertion, sys.now() // require("util.duration").SECOND
  local headers, key, problem = tables.merge(wanted.ExtraHeaders), { pem = config.OIDCClientSecret }, nil
  if wanted.KeySource == "nomad" then
    local root
    root, problem = server.keyring:key(server:look(require("server.state").keyring.active_id))
    key = root and tables.merge(root.signing) or {}
  elseif wanted.PrivateKey then
    key.pem, problem = load_key(wanted.PrivateKey, headers)
  end
  if not key.pem then
    return nil, problem
  end
  key.algorithm, key.headers = wanted.KeyAlgorithm, headers
  return jwt.sign({
    iss = config.OIDCClientID,
    sub = config.OIDCClientID,
    aud = wanted.Audience,
    jti = sys.uuid(),
    iat = now,
    nbf = now - 1,
    exp = now + LIFE_SECONDS,
  }, key)
end

return assertion
