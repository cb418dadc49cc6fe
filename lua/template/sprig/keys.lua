--- Sprig's keys, certificates and cipher. What they need is loaded only when one is called.
local crypto = require("core.crypto")
local sys = require("core.sys")
local tables = require("util.tables")
local values = require("template.values")

---@type table<string, fun(...: any): any>
local sprig = {}

local text, must = values.text, values.must

local BLOCK, KEY_SIZE, LONGEST_LIFE = 16, 32, 1000000
--- In PKCS #8, what comes before the 32 bytes of the key.
local ED25519 = "\x30\x2e\2\1\0\x30\5\6\3\x2b\x65\x70\4\x22\4\x20"
local Certificate = { __name = "sprig.certificate" }

---@param password string
---@return string
local function key_from(password)
  return (text(password) .. ("\0"):rep(KEY_SIZE)):sub(1, KEY_SIZE)
end

function sprig.encryptAES(password, plain)
  local padding, start = BLOCK - #text(plain) % BLOCK, sys.random(BLOCK)
  local padded = plain .. string.char(padding):rep(padding)
  return plain == "" and ""
    or crypto.to_base64(start .. must(crypto.cbc(padded, key_from(password), start, true)))
end

function sprig.decryptAES(password, encoded)
  if text(encoded) == "" then
    return ""
  end
  local sealed = must(crypto.from_base64(encoded), "illegal base64 data")
  local padded = must(crypto.cbc(sealed:sub(BLOCK + 1), key_from(password), sealed:sub(1, BLOCK), false))
  local padding = padded:byte(-1) or 0
  return must(
    padding >= 1 and padding <= BLOCK and padded:sub(1, -padding - 1) or nil,
    "the password is wrong"
  )
end

function sprig.genPrivateKey(kind)
  local to_pem = require("tls.der").to_pem
  if text(kind) == "rsa" or kind == "" then
    return to_pem(require("async").await(require("core.signer").generate_rsa), "RSA PRIVATE KEY")
  elseif kind == "ecdsa" then
    return to_pem(require("core.tls").generate_key(), "EC PRIVATE KEY")
  end
  return must(
    kind == "ed25519" and to_pem(ED25519 .. sys.random(KEY_SIZE), "PRIVATE KEY") or nil,
    ('the kind of key is "rsa", "ecdsa" or "ed25519", not %q'):format(kind)
  )
end

function sprig.derivePassword(...)
  return require("template.sprig.passwords")(...)
end

---@param pem string
---@param kind string
---@return string
local function from_pem(pem, kind)
  return must(require("tls.der").from_pem(text(pem), kind))[1]
end

---@param pem string
---@return string
local function signing_key(pem)
  local key = from_pem(pem, "PRIVATE KEY")
  return must(require("core.tls").public_key(key)) and key
end

---@param name string
---@param days integer
---@param key string? PEM; by default a new one
---@param make fun(request: tls.Request): tls.Pair?, string?
---@return table
local function certify(name, days, key, make)
  must(values.int(days) >= 0 and days <= LONGEST_LIFE or nil, "the number of days is out of range")
  key = key or sprig.genPrivateKey("rsa")
  local pair = must(make({ subject = { CN = text(name) }, days = days, key = signing_key(key) }))
  return setmetatable(
    { Cert = require("tls.der").to_pem(pair.certificate, "CERTIFICATE"), Key = key },
    Certificate
  )
end

---@param addresses any
---@param hosts any
---@param authority tls.Pair?
---@return fun(request: tls.Request): tls.Pair?, string?
local function leaf(addresses, hosts, authority)
  local tags = require("tls.certificate")
  local names = {
    [tags.DNS] = tables.map(hosts and values.expect("list", hosts), text),
    [tags.IP] = tables.map(addresses and values.expect("list", addresses), function(address)
      return must(require("util.ip").parse(text(address)), ("%q is not an IP address"):format(address))
    end),
  }
  return function(request)
    return require("tls.issue").leaf(tables.merge(request, { names = names }), authority)
  end
end

function sprig.genCA(name, days, key)
  return certify(name, days, key, require("tls.issue").authority)
end

function sprig.genSelfSignedCert(name, addresses, hosts, days, key)
  return certify(name, days, key, leaf(addresses, hosts))
end

function sprig.genSignedCert(name, addresses, hosts, days, authority, key)
  must(getmetatable(authority) == Certificate or nil, "the authority must come from genCA or buildCustomCert")
  local pair = { certificate = from_pem(authority.Cert, "CERTIFICATE"), key = signing_key(authority.Key) }
  return certify(name, days, key, leaf(addresses, hosts, pair))
end

sprig.genCAWithKey, sprig.genSelfSignedCertWithKey = sprig.genCA, sprig.genSelfSignedCert
sprig.genSignedCertWithKey = sprig.genSignedCert

function sprig.buildCustomCert(certificate, key)
  local decode = require("template.sprig.encodings").b64dec
  local made = { Cert = decode(certificate), Key = decode(key) }
  must(require("tls.certificate").parse(from_pem(made.Cert, "CERTIFICATE")))
  return signing_key(made.Key) and setmetatable(made, Certificate)
end

return sprig
