--- Reads X.509 certificates. Signatures are mbedTLS's to check.
local der = require("tls.der")

local certificate = {}

--- The bodies of object identifiers.
certificate.OID = {
  key_id = "\x55\x1d\x0e",
  key_usage = "\x55\x1d\x0f",
  alt_names = "\x55\x1d\x11",
  basic_constraints = "\x55\x1d\x13",
  name_constraints = "\x55\x1d\x1e",
  authority_key_id = "\x55\x1d\x23",
  extended_usage = "\x55\x1d\x25",
  rsa = "\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01",
  CN = "\x55\x04\x03",
  SERIALNUMBER = "\x55\x04\x05",
  C = "\x55\x04\x06",
  L = "\x55\x04\x07",
  ST = "\x55\x04\x08",
  STREET = "\x55\x04\x09",
  O = "\x55\x04\x0a",
  OU = "\x55\x04\x0b",
  POSTALCODE = "\x55\x04\x11",
}
local OID = certificate.OID

--- The attributes of a distinguished name, in the order in which they are written.
certificate.ATTRIBUTES = { "C", "ST", "L", "STREET", "POSTALCODE", "O", "OU", "CN", "SERIALNUMBER" }

--- The tags of the kinds of general name.
certificate.DNS, certificate.IP = 0x82, 0x87
certificate.VERSION, certificate.EXTENSIONS, certificate.PERMITTED = 0xa0, 0xa3, 0xa0

--- General names by tag. An address is its bytes; in a constraint its mask follows.
---@alias tls.Names table<integer, string[]>

---@class tls.Certificate
---@field serial string big-endian
---@field issuer string as DER
---@field subject string as DER
---@field expiry string as YYYYMMDDhhmmss, in UTC
---@field public_key string
---@field key_id string?
---@field common_name string? set by `tls.names`, if the authorities may vouch for it as a DNS name
---@field is_authority boolean
---@field names tls.Names
---@field permitted tls.Names
---@field excluded tls.Names

---@param names tls.Names
---@param name tls.Element
local function add(names, name)
  names[name.tag] = names[name.tag] or {}
  table.insert(names[name.tag], name.body)
end

---@type table<string, fun(parsed: tls.Certificate, value: string)>
local EXTENSIONS = {
  [OID.key_id] = function(parsed, value)
    parsed.key_id = der.split(value)[1].body
  end,
  [OID.basic_constraints] = function(parsed, value)
    local first = der.inside(value)[1]
    parsed.is_authority = first ~= nil and first.tag == der.BOOLEAN and first.body ~= "\0"
  end,
  [OID.alt_names] = function(parsed, value)
    for _, name in ipairs(der.inside(value)) do
      add(parsed.names, name)
    end
  end,
  [OID.name_constraints] = function(parsed, value)
    for _, list in ipairs(der.inside(value)) do
      for _, subtree in ipairs(der.split(list.body)) do
        add(
          list.tag == certificate.PERMITTED and parsed.permitted or parsed.excluded,
          der.split(subtree.body)[1]
        )
      end
    end
  end,
}

---@param bytes string
---@return tls.Certificate
local function parse(bytes)
  local fields = der.split(der.inside(bytes)[1].body)
  if fields[1].tag == certificate.VERSION then
    table.remove(fields, 1)
  end
  local expiry = der.split(fields[4].body)[2]
  local century = expiry.tag == der.GENERAL_TIME and "" or expiry.body:find("^[0-4]") and "20" or "19"
  local parsed = {
    serial = fields[1].body,
    issuer = fields[3].whole,
    expiry = assert((century .. expiry.body):match("^" .. ("%d"):rep(14))),
    subject = fields[5].whole,
    public_key = fields[6].whole,
    is_authority = false,
    names = {},
    permitted = {},
    excluded = {},
  }
  local last = fields[#fields]
  for _, extension in ipairs(last.tag == certificate.EXTENSIONS and der.inside(last.body) or {}) do
    local parts = der.split(extension.body)
    if EXTENSIONS[parts[1].body] then
      EXTENSIONS[parts[1].body](parsed, parts[#parts].body)
    end
  end
  return parsed
end

---@param bytes string
---@return tls.Certificate?, string?
function certificate.parse(bytes)
  local ok, parsed = pcall(parse, bytes)
  return ok and parsed or nil, not ok and "the certificate is malformed" or nil
end

---@param public_key string
---@return "RSA"|"ECDSA"
function certificate.key_kind(public_key)
  return der.split(der.inside(public_key)[1].body)[1].body == OID.rsa and "RSA" or "ECDSA"
end

--- The values in a distinguished name, by attribute, such as `CN`.
---@param name string
---@return table<string, string[]>
function certificate.attributes(name)
  local by_oid, found = {}, {}
  pcall(function()
    for _, set in ipairs(der.inside(name)) do
      for _, pair in ipairs(der.split(set.body)) do
        local parts = der.split(pair.body)
        by_oid[parts[1].body] = by_oid[parts[1].body] or {}
        table.insert(by_oid[parts[1].body], parts[2].body)
      end
    end
  end)
  for _, attribute in ipairs(certificate.ATTRIBUTES) do
    found[attribute] = by_oid[OID[attribute]] or {}
  end
  return found
end

return certificate
