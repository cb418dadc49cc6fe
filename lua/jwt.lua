--- JSON Web Tokens and Keys. A key says which algorithm it is for; a token's own word is never taken.
--- libjwt is loaded when the first token is signed or read.
local async = require("async")
local crypto = require("core.crypto")
local der = require("tls.der")
local json = require("json")
local signer = require("core.signer")

local jwt = {}

---@class jwt.Key
---@field algorithm string RS, ES or HS, with 256, 384 or 512
---@field pem string private to sign, and public to verify; for HS, the secret
---@field id string? the `kid`
---@field headers table<string, string>? more for a token that it signs

--- So that a crowd of signatures leaves the pool to files.
local MOST_AT_ONCE = 2

local RSA_OID, EC_OID = "\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01", "\x2a\x86\x48\xce\x3d\x02\x01"
local DER_NULL, UNCOMPRESSED = "\5\0", "\4"
local CURVES = {
  ["P-256"] = { oid = "\x2a\x86\x48\xce\x3d\x03\x01\x07", size = 32, algorithm = "ES256" },
  ["P-384"] = { oid = "\x2b\x81\x04\x00\x22", size = 48, algorithm = "ES384" },
  ["P-521"] = { oid = "\x2b\x81\x04\x00\x23", size = 66, algorithm = "ES512" },
}

--- The unpadded, URL-safe base64 of tokens and keys.
---@param bytes string
---@return string
function jwt.to_base64(bytes)
  return (crypto.to_base64(bytes):gsub("[+/=]", { ["+"] = "-", ["/"] = "_", ["="] = "" }))
end

---@param text any
---@return string?
function jwt.from_base64(text)
  if type(text) == "string" then
    return (crypto.from_base64(text:gsub("[-_]", { ["-"] = "+", _ = "/" }) .. ("="):rep(-#text % 4)))
  end
end

local running, waiting = 0, async.queue()

local function start_waiting()
  while running < MOST_AT_ONCE and waiting:size() > 0 do
    local order = waiting:pop()
    local wake, key = order.wake, order.key
    if wake then
      running = running + 1
      signer.sign(order.claims, key.algorithm, key.pem, order.headers, function(token, problem)
        running = running - 1
        wake(token, problem)
        start_waiting()
      end)
    end
  end
end

--- Waits for the thread pool.
---@param claims table
---@param key jwt.Key
---@return string? token, string? problem
function jwt.sign(claims, key)
  local headers = require("util.tables").merge(key.headers, { kid = key.id })
  local order = { claims = json.encode(claims), key = key, headers = next(headers) and json.encode(headers) }
  return async.await(function(wake)
    order.wake = wake
    waiting:push(order)
    start_waiting()
    return function()
      order.wake = nil
    end
  end)
end

--- The key that a token says it was signed with. Nothing is verified.
---@param token string
---@return string?, string?
function jwt.key_id(token)
  return crypto.jwt_key_id(token)
end

--- Checks the signature and its algorithm. Times, audience and issuer are for the caller.
---@param token string
---@param key jwt.Key
---@return table? claims, string? problem
function jwt.verify(token, key)
  local text, problem = crypto.jwt_verify(token, key.algorithm, key.pem)
  if not text then
    return nil, problem
  end
  local claims = json.decode(text)
  if type(claims) ~= "table" or json.is_array(claims) then
    return nil, "the token's claims are not a JSON object"
  end
  return claims
end

---@param claims table
---@param now number seconds since the epoch
---@param leeway number? seconds by which clocks may differ
---@return string? problem
function jwt.check_times(claims, now, leeway)
  local expires, begins = claims.exp or math.huge, claims.nbf or -math.huge
  if type(expires) ~= "number" or type(begins) ~= "number" then
    return "the token's exp or nbf is not a number"
  elseif now - (leeway or 0) > expires then
    return "the token is expired (exp)"
  elseif now + (leeway or 0) < begins then
    return "the token is not valid yet (nbf)"
  end
end

---@param algorithm string the DER inside an AlgorithmIdentifier
---@param key string
---@return string
local function public_pem(algorithm, key)
  return der.to_pem(der.sequence(der.sequence(algorithm), der.element(der.BITS, "\0", key)), "PUBLIC KEY")
end

---@param key string an RSA public key in the DER of PKCS #1
---@return string
function jwt.rsa_pem(key)
  return public_pem(der.element(der.OID, RSA_OID) .. DER_NULL, key)
end

---@param info string a SubjectPublicKeyInfo; it raises if that is malformed
---@return table?
local function numbers_of(info)
  local parts = der.inside(info)
  local algorithm, key = der.split(parts[1].body), parts[2].body:sub(2)
  if algorithm[1].body == RSA_OID then
    local n, e = table.unpack(der.inside(key))
    return { kty = "RSA", n = jwt.to_base64((n.body:gsub("^\0+", ""))), e = jwt.to_base64(e.body) }
  end
  for name, curve in pairs(algorithm[1].body == EC_OID and CURVES or {}) do
    if algorithm[2].body == curve.oid and #key == 1 + 2 * curve.size then
      local x, y = key:sub(2, 1 + curve.size), key:sub(-curve.size)
      return { kty = "EC", crv = name, x = jwt.to_base64(x), y = jwt.to_base64(y) }
    end
  end
end

---@param key { pem: string, algorithm: string?, id: string? } a public one
---@return table? jwk, string? problem
function jwt.to_jwk(key)
  local blocks = der.from_pem(key.pem, "PUBLIC KEY")
  local ok, jwk = pcall(numbers_of, blocks and blocks[1])
  if not (ok and jwk) then
    return nil, "the key is not a public RSA or ECDSA key in PEM"
  end
  jwk.use, jwk.alg, jwk.kid = "sig", key.algorithm, key.id
  return jwk
end

---@param magnitude string
---@return string
local function der_integer(magnitude)
  magnitude = magnitude:gsub("^\0+", "")
  return der.element(der.INTEGER, (magnitude:byte() or 0x80) >= 0x80 and "\0" or "", magnitude)
end

--- A key that names no algorithm is for RS256, or for the one that suits its curve.
---@param jwk any
---@return jwt.Key? key, string? problem
function jwt.from_jwk(jwk)
  if type(jwk) ~= "table" or jwk.kty ~= "RSA" and jwk.kty ~= "EC" then
    return nil, "the JWK is not an RSA or EC key"
  end
  local id, algorithm = type(jwk.kid) == "string" and jwk.kid or nil, jwk.alg
  if jwk.kty == "RSA" then
    local n, e = jwt.from_base64(jwk.n), jwt.from_base64(jwk.e)
    if not (n and e) or n == "" or e == "" then
      return nil, "the JWK's n or e is missing or malformed"
    elseif algorithm and not (algorithm == "RS256" or algorithm == "RS384" or algorithm == "RS512") then
      return nil, "the JWK's algorithm is not RS256, RS384 or RS512"
    end
    local pem = jwt.rsa_pem(der.sequence(der_integer(n), der_integer(e)))
    return { id = id, algorithm = algorithm or "RS256", pem = pem }
  end
  local curve, x, y = CURVES[jwk.crv], jwt.from_base64(jwk.x), jwt.from_base64(jwk.y)
  if not (curve and x and y and #x == curve.size and #y == curve.size) then
    return nil, "the JWK is not a point on P-256, P-384 or P-521"
  elseif algorithm and algorithm ~= curve.algorithm then
    return nil, "the JWK's algorithm does not suit its curve"
  end
  local pem =
    public_pem(der.element(der.OID, EC_OID) .. der.element(der.OID, curve.oid), UNCOMPRESSED .. x .. y)
  return { id = id, algorithm = curve.algorithm, pem = pem }
end

return jwt
