--- Makes certificate authorities, and certificates that they sign.
local certificate = require("tls.certificate")
local core = require("core.tls")
local crypto = require("core.crypto")
local der = require("tls.der")
local sys = require("core.sys")
local tables = require("util.tables")

local issue = {}

local OID, element, sequence = certificate.OID, der.element, der.sequence
local TRUE = element(der.BOOLEAN, "\xff")
local SECONDS_A_DAY = 86400

local WITH_SHA256 = {
  ECDSA = sequence(element(der.OID, "\x2a\x86\x48\xce\x3d\x04\x03\x02")),
  RSA = sequence(element(der.OID, "\x2a\x86\x48\x86\xf7\x0d\x01\x01\x0b"), "\5\0"),
}
local SERVER_AND_CLIENT_AUTHENTICATION =
  sequence(element(der.OID, "\x2b\6\1\5\5\7\3\1"), element(der.OID, "\x2b\6\1\5\5\7\3\2"))
local SIGNS_AND_CERTIFIES, SIGNS_AND_ENCIPHERS = element(der.BITS, "\1\x86"), element(der.BITS, "\5\xa0")

--- A certificate and its key, as DER.
---@class tls.Pair
---@field certificate string
---@field key string

---@class tls.Request
---@field subject table<string, string> by attribute, such as `CN`
---@field days integer
---@field from integer? its first second, by default now
---@field serial string?
---@field key string? by default a new one
---@field names tls.Names? of a leaf
---@field domains string[]? within which an authority's DNS names must lie

--- Positive, and of 16 bytes whatever its value.
---@return string
function issue.serial()
  return string.char(sys.random(1):byte() & 0x3f | 0x40) .. sys.random(15)
end

---@param attributes table<string, string>
---@return string
local function distinguished_name(attributes)
  local parts = {}
  for _, name in ipairs(certificate.ATTRIBUTES) do
    local value = attributes[name] or ""
    if value ~= "" then
      local tag = value:find("[^%w '()+,./:=?-]") and der.UTF8 or der.PRINTABLE
      parts[#parts + 1] = element(der.SET, sequence(element(der.OID, OID[name]), element(tag, value)))
    end
  end
  return sequence(table.unpack(parts))
end

---@param seconds integer
---@return string
local function time(seconds)
  local text = tostring(os.date("!%Y%m%d%H%M%SZ", seconds))
  return text < "2050" and element(der.UTC_TIME, text:sub(3)) or element(der.GENERAL_TIME, text)
end

---@param name string
---@param critical boolean
---@param value string
---@return string
local function extension(name, critical, value)
  return sequence(element(der.OID, OID[name]), critical and TRUE or "", element(der.OCTETS, value))
end

---@param tag integer
---@param names string[]?
---@return string[]
local function general_names(tag, names)
  return tables.map(names or {}, function(name)
    return element(tag, name)
  end)
end

---@param request tls.Request
---@param extensions string[]
---@param authority tls.Certificate? nil if it signs itself
---@param authority_key string?
---@return tls.Pair
local function make(request, extensions, authority, authority_key)
  local key = request.key or core.generate_key()
  local public, subject = assert(core.public_key(key)), distinguished_name(request.subject)
  local key_id = crypto.digest("sha256", public)
  local signer = authority or { subject = subject, public_key = public, key_id = key_id }
  local algorithm, from = WITH_SHA256[certificate.key_kind(signer.public_key)], request.from or os.time()
  local signed = sequence(
    element(certificate.VERSION, element(der.INTEGER, "\2")),
    element(der.INTEGER, request.serial or issue.serial()),
    algorithm,
    signer.subject,
    sequence(time(from), time(from + request.days * SECONDS_A_DAY)),
    subject,
    public,
    element(
      certificate.EXTENSIONS,
      sequence(
        table.concat(extensions),
        extension("key_id", false, element(der.OCTETS, key_id)),
        signer.key_id and extension("authority_key_id", false, sequence(element(0x80, signer.key_id))) or ""
      )
    )
  )
  local signature = assert(core.sign(authority_key or key, signed))
  return { key = key, certificate = sequence(signed, algorithm, element(der.BITS, "\0", signature)) }
end

---@param request tls.Request
---@return tls.Pair
function issue.authority(request)
  local subtrees = table.concat(tables.map(general_names(certificate.DNS, request.domains), sequence))
  return make(request, {
    extension("key_usage", true, SIGNS_AND_CERTIFIES),
    extension("basic_constraints", true, sequence(TRUE)),
    request.domains
        and extension("name_constraints", true, sequence(element(certificate.PERMITTED, subtrees)))
      or nil,
  })
end

--- A certificate for both ends of a connection.
---@param request tls.Request
---@param authority tls.Pair? nil if it signs itself
---@return tls.Pair?, string?
function issue.leaf(request, authority)
  local names = tables.extend(
    general_names(certificate.DNS, request.names[certificate.DNS]),
    general_names(certificate.IP, request.names[certificate.IP])
  )
  local extensions = {
    extension("key_usage", true, SIGNS_AND_ENCIPHERS),
    extension("extended_usage", false, SERVER_AND_CLIENT_AUTHENTICATION),
    extension("basic_constraints", true, sequence()),
    names[1] and extension("alt_names", false, sequence(table.concat(names))),
  }
  if not authority then
    return make(request, extensions)
  end
  local signer, problem = certificate.parse(authority.certificate)
  local public, fault = core.public_key(authority.key)
  if not signer or not public then
    return nil, problem or fault
  elseif not signer.is_authority then
    return nil, "the CA file is not the certificate of an authority"
  elseif public ~= signer.public_key then
    return nil, "the CA key does not match the CA certificate"
  end
  return make(request, extensions, signer, authority.key)
end

return issue
