--- Tokens, keys and certificates. The seeds are files, since making a key or a signature takes chance.
local check = require("tests.fuzz.check")
local der = require("tls.der")
local files = require("util.files")
local json = require("json")
local jwt = require("jwt")
local samples = require("tests.fuzz.samples")
local tables = require("util.tables")

local PEM = assert(files.read("tests/fuzz/certificates.pem"))

local function certificates()
  return assert(der.from_pem(PEM, "CERTIFICATE"))
end

local function public_key()
  local parsed = assert(require("tls.certificate").parse(certificates()[1]))
  return { algorithm = "ES256", pem = der.to_pem(parsed.public_key, "PUBLIC KEY"), id = "k" }
end

return {
  --- An input's lines are the parts of a token, before base64.
  jwt = {
    rounds = 200,
    seeds = function()
      return {
        '{"alg":"ES256","kid":"k","typ":"JWT"}\n{"sub":"web","exp":1700000000,"nbf":1.5}\n' .. ("s"):rep(64),
      }
    end,
    run = function(input)
      local parts = check.parts(input, "\n")
      local token, claims = table.concat(tables.map(parts, jwt.to_base64), "."), json.decode(parts[2] or "")
      if type(claims) == "table" then
        jwt.check_times(claims, 1700000000, 60)
      end
      assert(not check.result(jwt.verify(token, public_key())), "a token with no signature is believed")
      check.result(jwt.key_id(input))
      return check.result(jwt.key_id(token))
    end,
  },

  jwk = {
    rounds = 1000,
    seeds = function()
      local rsa = {
        kty = "RSA",
        n = jwt.to_base64(("\xc3"):rep(256)),
        e = "AQAB",
        kid = "r",
        alg = "RS256",
        use = "sig",
      }
      return { json.encode(assert(jwt.to_jwk(public_key()))), json.encode(rsa) }
    end,
    run = function(text)
      local key = check.result(jwt.from_jwk((json.decode(text))))
      return key and check.result(jwt.to_jwk(key))
    end,
  },

  certificate = {
    rounds = 1000,
    seeds = function()
      return tables.extend(certificates(), samples.matches("tests/fuzz/certificates.pem", ".+"))
    end,
    run = function(bytes)
      local certificate, names = require("tls.certificate"), require("tls.names")
      check.result(der.from_pem(bytes, "CERTIFICATE"))
      local parsed = check.result(certificate.parse(bytes))
      if parsed then
        names.describe(parsed)
        names.cover(parsed, "server.global.nomad")
        names.cover(parsed, "127.0.0.1")
        certificate.attributes(parsed.subject)
        for _, sound in ipairs(certificates()) do
          names.violation(parsed, certificate.parse(sound).names)
          names.violation(certificate.parse(sound), parsed.names)
        end
      end
      return parsed
    end,
  },
}
