local async = require("async")
local files = require("util.files")
local jwt = require("jwt")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local KINDS = {
  RS256 = { "RSA", "rsa_keygen_bits:2048" },
  ES256 = { "EC", "ec_paramgen_curve:P-256" },
  ES384 = { "EC", "ec_paramgen_curve:P-384" },
  ES512 = { "EC", "ec_paramgen_curve:P-521" },
}

local function key_pair(algorithm)
  local path, kind = test.directory() .. "/key.pem", KINDS[algorithm]
  assert(process.run({ "openssl", "genpkey", "-algorithm", kind[1], "-pkeyopt", kind[2], "-out", path }))
  local public = assert(process.run({ "openssl", "pkey", "-in", path, "-pubout" })).stdout
  return { algorithm = algorithm, pem = assert(files.read(path)), id = "k1" }, {
    algorithm = algorithm,
    pem = public,
    id = "k1",
  }
end

test.case("a key survives being a JWK, and verifies what its private half signed", function()
  for algorithm in tables.sorted(KINDS) do
    local private, public = key_pair(algorithm)
    local claims, jwk = { sub = "web", iat = 1766642544123456789 }, assert(jwt.to_jwk(public))
    local token = assert(jwt.sign(claims, private))
    test.equal(jwt.key_id(token), "k1")
    test.equal(jwt.from_jwk(jwk), public)
    jwk.alg = nil
    test.equal(jwt.verify(token, assert(jwt.from_jwk(jwk))), claims)
    test.fails("not signed with this key", jwt.verify(token, select(2, key_pair(algorithm))))
  end
end)

test.case("malformed keys are refused", function()
  for _, jwk in ipairs({
    "RSA",
    { kty = "oct", k = "AQAB" },
    { kty = "RSA", n = 5, e = "AQAB" },
    { kty = "RSA", n = "!", e = "AQAB" },
    { kty = "RSA", n = "AQAB", e = "AQAB", alg = "HS256" },
    { kty = "EC", crv = "P-256", x = "AQAB", y = "AQAB" },
    { kty = "EC" },
  }) do
    test.fails("the JWK", jwt.from_jwk(jwk))
  end
  for _, pem in ipairs({ "", "-----BEGIN PUBLIC KEY-----\nAQAB\n-----END PUBLIC KEY-----\n" }) do
    test.fails("not a public RSA or ECDSA key", jwt.to_jwk({ pem = pem }))
  end
  test.fails("does not suit", jwt.sign({ sub = "web" }, { algorithm = "RS256", pem = "text" }))
end)

test.case("times are checked with their leeway", function()
  test.equal(jwt.check_times({}, 100), nil)
  test.equal(jwt.check_times({ nbf = 100, exp = 100 }, 100), nil)
  test.equal(jwt.check_times({ nbf = 105, exp = 95 }, 100, 5), nil)
  test.contains(jwt.check_times({ exp = 99 }, 100), "expired")
  test.contains(jwt.check_times({ nbf = 101 }, 100), "not valid yet")
  test.contains(jwt.check_times({ exp = "never" }, 100), "not a number")
end)

test.case("cancelled signatures do not hold up the others", function()
  local private, public = key_pair("ES256")
  local tasks = {}
  for number = 1, 20 do
    tasks[number] = async.spawn(jwt.sign, { number = number }, private)
  end
  async.pause()
  for number = 1, 19 do
    tasks[number]:cancel()
  end
  test.equal(jwt.verify(tasks[20]:join(), public), { number = 20 })
end)

return test.run()
