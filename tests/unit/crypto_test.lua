local crypto = require("core.crypto")
local files = require("util.files")
local process = require("process")
local test = require("tests.lib.test")

local CLAIMS = '{"iat":1766642544123456789,"sub":"web"}'

local function openssl(...)
  local result = assert(process.run({ "openssl", ... }))
  test.equal(result.code, 0, result.stderr)
  return result.stdout
end

local function key_pair(algorithm, option)
  local path = test.directory() .. "/key.pem"
  openssl("genpkey", "-algorithm", algorithm, "-pkeyopt", option, "-out", path)
  return files.read(path), openssl("pkey", "-in", path, "-pubout"), path
end

local function segment(text)
  return (crypto.to_base64(text):gsub("[+/=]", { ["+"] = "-", ["/"] = "_", ["="] = "" }))
end

test.case("decrypts what OpenSSL encrypted", function()
  local private, public, path = key_pair("RSA", "rsa_keygen_bits:2048")
  assert(files.replace(path .. ".txt", "héllo"))
  local sealed = openssl("pkeyutl", "-encrypt", "-inkey", path, "-in", path .. ".txt")
  local call = ('rsadecrypt("%s", file("%s"))'):format(crypto.to_base64(sealed), path)
  test.equal(require("hcl").evaluate(call, { directory = "." }), "héllo")
  test.fails("not encrypted for this key", crypto.rsa_decrypt("short", private))
  test.fails("not an unencrypted private RSA key", crypto.rsa_decrypt(sealed, public))
end)

test.case("bcrypt refuses what it would cut short", function()
  assert(crypto.bcrypt(("a"):rep(72), 4):find("^%$2a%$04%$"))
  test.fails("longer than 72", crypto.bcrypt(("a"):rep(73), 4))
  test.fails("NUL", crypto.bcrypt("a\0b", 4))
  test.fails("from 4 to 31", crypto.bcrypt("a", 3))
end)

test.case("a token verifies with its own key only", function()
  for algorithm, options in pairs({
    RS256 = { "RSA", "rsa_keygen_bits:2048" },
    ES256 = { "EC", "ec_paramgen_curve:P-256" },
  }) do
    local private, public = key_pair(table.unpack(options))
    local _, other = key_pair(table.unpack(options))
    local token = assert(crypto.jwt_sign(CLAIMS, algorithm, private, '{"kid": "key-1"}'))
    test.equal(crypto.jwt_key_id(token), "key-1")
    test.equal(crypto.jwt_verify(token, algorithm, public), CLAIMS)
    local altered = token:gsub("%.[^.]*%.", "." .. segment('{"sub":"db"}') .. ".")
    test.fails("not signed with this key", crypto.jwt_verify(token, algorithm, other))
    test.fails("not signed with this key", crypto.jwt_verify(altered, algorithm, public))
    test.fails("empty", crypto.jwt_verify(token, algorithm, ""))
  end
end)

test.case("a token cannot choose its algorithm", function()
  local _, public = key_pair("EC", "ec_paramgen_curve:P-256")
  local hmac = assert(crypto.jwt_sign(CLAIMS, "HS256", public))
  local unsigned = segment('{"alg":"none"}') .. "." .. segment(CLAIMS) .. "."
  test.equal(crypto.jwt_verify(hmac, "HS256", public), CLAIMS)
  for _, token in ipairs({ hmac, unsigned, "", "a.b.c", ".." }) do
    test.fails("malformed", crypto.jwt_verify(token, "ES256", public))
  end
  test.fails("unsupported signing algorithm", crypto.jwt_verify(unsigned, "none", public))
  test.fails("names no key", crypto.jwt_key_id(hmac))
  test.fails("not a JSON object", crypto.jwt_sign("[", "HS256", "secret"))
  test.fails("does not suit", crypto.jwt_sign(CLAIMS, "RS256", "secret"))
end)

return test.run()
