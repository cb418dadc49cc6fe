--- ASN.1's distinguished encoding, and the PEM text around it.
local crypto = require("core.crypto")

local der = {}

der.BOOLEAN, der.INTEGER, der.BITS, der.OCTETS, der.OID = 0x01, 0x02, 0x03, 0x04, 0x06
der.UTF8, der.PRINTABLE, der.UTC_TIME, der.GENERAL_TIME = 0x0c, 0x13, 0x17, 0x18
der.SEQUENCE, der.SET = 0x30, 0x31

---@class tls.Element
---@field tag integer
---@field body string
---@field whole string with its tag and length

--- The elements that follow each other in `bytes`. Raises an error if they are malformed.
---@param bytes string
---@return tls.Element[]
function der.split(bytes)
  local elements, at = {}, 1
  while at <= #bytes do
    local tag, length, start = ("BB"):unpack(bytes, at)
    if length >= 0x80 then
      assert(length > 0x80 and length <= 0x83, "bad length")
      length, start = (">I" .. length - 0x80):unpack(bytes, start)
    end
    local stop = start + length - 1
    assert(stop <= #bytes, "cut short")
    elements[#elements + 1] = { tag = tag, body = bytes:sub(start, stop), whole = bytes:sub(at, stop) }
    at = stop + 1
  end
  return elements
end

--- The elements inside the first one of `bytes`.
---@param bytes string
---@return tls.Element[]
function der.inside(bytes)
  return der.split(der.split(bytes)[1].body)
end

---@param tag integer
---@param ... string its body, in parts
---@return string
function der.element(tag, ...)
  local body = table.concat({ ... })
  if #body < 0x80 then
    return string.char(tag, #body) .. body
  end
  local length = (">I4"):pack(#body):gsub("^\0+", "")
  return string.char(tag, 0x80 + #length) .. length .. body
end

---@param ... string
---@return string
function der.sequence(...)
  return der.element(der.SEQUENCE, ...)
end

--- The blocks of a PEM text whose label ends in `kind`. Anything between blocks is passed over.
---@param text string
---@param kind "CERTIFICATE"|"PRIVATE KEY"|"PUBLIC KEY"
---@return string[]? blocks, string? problem
function der.from_pem(text, kind)
  local blocks = {}
  for label, body, after in text:gmatch("%-%-%-%-%-BEGIN ([%u%d ]+)%-%-%-%-%-([^-]*)(%-?%-?%-?%-?%-?%u*)") do
    if label:sub(-#kind) == kind then
      if label:find("ENCRYPTED") or body:find("Proc$") then
        return nil, "the key is encrypted"
      end
      local bytes = after == "-----END" and crypto.from_base64((body:gsub("%s+", "")))
      if not bytes then
        return nil, ("PEM block %d is damaged"):format(#blocks + 1)
      end
      blocks[#blocks + 1] = bytes
    end
  end
  return blocks[1] and blocks, not blocks[1] and ("it holds no %s in PEM"):format(kind:lower()) or nil
end

---@param bytes string
---@param label string
---@return string
function der.to_pem(bytes, label)
  local lines = crypto.to_base64(bytes):gsub(("."):rep(64), "%0\n"):gsub("\n$", "")
  return ("-----BEGIN %s-----\n%s\n-----END %s-----\n"):format(label, lines, label)
end

--- As `from_pem`, for a file. The problem names it.
---@param path string
---@param kind "CERTIFICATE"|"PRIVATE KEY"|"PUBLIC KEY"
---@return string[]? blocks, string? problem
function der.read(path, kind)
  local text, problem = require("util.files").read(path)
  if not text then
    return nil, problem
  end
  local blocks, fault = der.from_pem(text, kind)
  return blocks, fault and ("%s: %s"):format(path, fault)
end

return der
