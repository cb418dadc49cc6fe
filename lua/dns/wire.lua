--- DNS messages as bytes (RFC 1035, and RFC 6891 for EDNS): reading a query, and writing its response.
local wire = {}

wire.TYPES = { A = 1, SOA = 6, AAAA = 28, SRV = 33, OPT = 41, IXFR = 251, AXFR = 252, ANY = 255 }
wire.CODES = { NOERROR = 0, FORMERR = 1, SERVFAIL = 2, NXDOMAIN = 3, NOTIMP = 4, REFUSED = 5, BADVERS = 16 }

local TYPES, CODES = wire.TYPES, wire.CODES

local HEADER, MOST_NAME, MOST_LABEL = 12, 255, 63
local INTERNET, ANY_CLASS = 1, 255
local RESPONSE, OPCODE, AUTHORITATIVE, TRUNCATED, ECHOED = 0x8000, 0x7800, 0x0400, 0x0200, 0x0110
local POINTER, EXTENDED_ERROR, WANTS_DNSSEC = 0xC0, 15, 0x8000

--- A datagram larger than the second may be split on its way.
local PLAIN_DATAGRAM, LARGEST_DATAGRAM, LARGEST_MESSAGE = 512, 1232, 65535

--- The name that was asked about, wherever a record names it.
wire.ASKED = string.pack(">I2", POINTER << 8 | HEADER)

---@class dns.Query
---@field id integer
---@field flags integer
---@field question string as it came; empty if it could not be read
---@field labels string[] in lower case
---@field type integer
---@field edns { size: integer, flags: integer }?
---@field code integer? it must be answered with this, and nothing else

--- Each record is one that `wire.record` made.
---@class dns.Answer
---@field code integer
---@field why string? for whoever asked, if they use EDNS
---@field answers string[]?
---@field authority string[]?
---@field additional string[]?

--- Nothing comes before a question that its name could point to, so a pointer is an error there.
---@param bytes string
---@param at integer
---@return string[]? labels, integer? after
local function read_name(bytes, at)
  local labels, start = {}, at
  while true do
    local length = bytes:byte(at)
    if not length or length > MOST_LABEL or at + length - start >= MOST_NAME then
      return nil
    elseif length == 0 then
      return labels, at + 1
    end
    labels[#labels + 1], at = bytes:sub(at + 1, at + length):lower(), at + length + 1
  end
end

--- Never follows a pointer, so no packet can make it loop.
---@param bytes string
---@param at integer
---@return integer? after
local function skip_name(bytes, at)
  local length = bytes:byte(at)
  while length and length > 0 and length <= MOST_LABEL do
    at = at + length + 1
    length = bytes:byte(at)
  end
  return length == 0 and at + 1 or length and length >= POINTER and at + 2 or nil
end

--- Goes through the records after the question, of which only OPT matters.
---@param query dns.Query
---@param bytes string
---@param at integer
---@param count integer
---@return integer? code
local function read_records(query, bytes, at, count)
  local version = 0
  for _ = 1, count do
    local fields = skip_name(bytes, at)
    if not fields or fields + 9 > #bytes then
      return CODES.FORMERR
    end
    local kind, size, _, its_version, flags, length, data = string.unpack(">I2I2BBI2I2", bytes, fields)
    if kind == TYPES.OPT then
      if query.edns or fields ~= at + 1 then
        return CODES.FORMERR
      end
      query.edns, version = { size = size, flags = flags }, its_version
    end
    at = data + length
  end
  return at ~= #bytes + 1 and CODES.FORMERR or version > 0 and CODES.BADVERS or nil
end

---@param bytes string
---@return dns.Query? query nil for what must get no response: a response, or less than a header
function wire.read(bytes)
  if #bytes < HEADER or string.unpack(">I2", bytes, 3) & RESPONSE ~= 0 then
    return nil
  end
  local id, flags, questions, answers, authority, additional = string.unpack(">I2I2I2I2I2I2", bytes)
  local query = { id = id, flags = flags, question = "", labels = {}, type = 0 }
  local labels, after = read_name(bytes, HEADER + 1)
  if questions ~= 1 or not (labels and after) or after + 3 > #bytes then
    query.code = flags & OPCODE ~= 0 and CODES.NOTIMP or CODES.FORMERR
    return query
  end
  local class
  query.labels, query.question = labels, bytes:sub(HEADER + 1, after + 3)
  query.type, class = string.unpack(">I2I2", bytes, after)
  query.code = read_records(query, bytes, after + 4, answers + authority + additional)
    or flags & OPCODE ~= 0 and CODES.NOTIMP
    or class ~= INTERNET and class ~= ANY_CLASS and CODES.REFUSED
    or nil
  return query
end

---@param text string with dots, and perhaps one at its end
---@return string? name nil if it is no host's name
function wire.name(text)
  local name = ""
  for label in (text:gsub("%.$", "") .. "."):gmatch("([^.]*)%.") do
    if #label > MOST_LABEL or not label:find("^[%w_-]+$") then
      return nil
    end
    name = name .. string.pack("s1", label)
  end
  return #name < MOST_NAME and name .. "\0" or nil
end

---@param name string from `wire.name`, or `wire.ASKED`
---@param kind integer
---@param ttl integer seconds
---@param data string
---@return string
function wire.record(name, kind, ttl, data)
  return name .. string.pack(">I2I2I4s2", kind, INTERNET, ttl, data)
end

---@param query dns.Query
---@param answer dns.Answer
---@return string record empty for a query without EDNS
local function edns_record(query, answer)
  if not query.edns then
    return ""
  end
  local options = answer.why and string.pack(">I2s2", EXTENDED_ERROR, "\0\0" .. answer.why:sub(1, 160)) or ""
  local flags = query.edns.flags & WANTS_DNSSEC
  return string.pack(">BI2I2BBI2s2", 0, TYPES.OPT, LARGEST_DATAGRAM, answer.code >> 4, 0, flags, options)
end

--- What does not fit is left out. Only the loss of additional records does not count as truncation.
---@param query dns.Query
---@param answer dns.Answer
---@param in_datagram boolean
---@return string
function wire.write(query, answer, in_datagram)
  local offered = query.edns and query.edns.size or 0
  local size = in_datagram and math.min(math.max(offered, PLAIN_DATAGRAM), LARGEST_DATAGRAM)
    or LARGEST_MESSAGE
  local last = edns_record(query, answer)
  local room, kept, counts, truncated = size - HEADER - #query.question - #last, {}, { 0, 0, 0 }, false
  for section, records in ipairs({ answer.answers or {}, answer.authority or {}, answer.additional or {} }) do
    for _, record in ipairs(records) do
      room = room - #record
      if room < 0 then
        truncated = truncated or section < 3
        break
      end
      kept[#kept + 1], counts[section] = record, counts[section] + 1
    end
  end
  local knows = answer.code == CODES.NOERROR or answer.code == CODES.NXDOMAIN
  local flags = RESPONSE | query.flags & (OPCODE | ECHOED) | answer.code & 15
  flags = flags | (knows and AUTHORITATIVE or 0) | (truncated and TRUNCATED or 0)
  local questions, additional = query.question ~= "" and 1 or 0, counts[3] + (query.edns and 1 or 0)
  return string.pack(">I2I2I2I2I2I2", query.id, flags, questions, counts[1], counts[2], additional)
    .. query.question
    .. table.concat(kept)
    .. last
end

return wire
