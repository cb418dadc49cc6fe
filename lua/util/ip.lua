--- IP addresses and networks. An address is its 4 or 16 bytes, as a string.
local ip = {}

---@class ip.Network
---@field address string with its host bits cleared
---@field bits integer length of the prefix

---@param text string
---@return string?
local function parse_v4(text)
  local parts = { text:match("^(%d%d?%d?)%.(%d%d?%d?)%.(%d%d?%d?)%.(%d%d?%d?)$") }
  for position, digits in ipairs(parts) do
    parts[position] = tonumber(digits)
    if parts[position] > 255 or digits:find("^0.") then
      return nil
    end
  end
  return parts[1] and string.char(table.unpack(parts))
end

---@param text string groups with colons between them
---@param is_last boolean so it may end in an IPv4 address
---@return string?
local function parse_groups(text, is_last)
  local bytes = ""
  for group, after in (text == "" and "" or text .. ":"):gmatch("([^:]*):()") do
    local part = group:find("^%x%x?%x?%x?$") and (">I2"):pack(tonumber(group, 16))
      or is_last and after > #text and parse_v4(group)
    if not part then
      return nil
    end
    bytes = bytes .. part
  end
  return bytes
end

---@param text string
---@return string? address
function ip.parse(text)
  if #text > 45 or not text:find(":", 1, true) then
    return parse_v4(text)
  end
  local before, after = text:match("^(.-)::(.*)$")
  local head, tail = parse_groups(before or text, not before), parse_groups(after or "", true)
  if not head or not tail or (before and #head + #tail > 14) or (not before and #head ~= 16) then
    return nil
  end
  return head .. ("\0"):rep(16 - #head - #tail) .. tail
end

local MAPPED = ("\0"):rep(10) .. "\255\255"

---@param address string
---@return string text the canonical form
function ip.format(address)
  if #address == 4 or address:sub(1, 12) == MAPPED then
    return ("%d.%d.%d.%d"):format(address:byte(-4, -1))
  end
  local text = ":" .. ("%x:"):rep(8):format((">I2"):rep(8):unpack(address))
  for zeros = 8, 2, -1 do
    local from, to = text:find(":" .. ("0:"):rep(zeros), 1, true)
    if from then
      return text:sub(2, from - 1) .. "::" .. text:sub(to + 1, -2)
    end
  end
  return text:sub(2, -2)
end

--- Keeps the first `bits` bits.
---@param address string
---@param bits integer
---@return string
function ip.mask(address, bits)
  return (
    address:gsub("()(.)", function(position, char)
      local kept = math.max(0, math.min(8, bits - 8 * (position - 1)))
      return string.char(char:byte() & (0xFF00 >> kept) & 0xFF)
    end)
  )
end

---@param text string such as "10.0.0.0/8"
---@return ip.Network?, string?
function ip.parse_network(text)
  local host, bits = text:match("^([^/]*)/(%d%d?%d?)$")
  local address = host and ip.parse(host)
  bits = tonumber(bits)
  if not address or bits > 8 * #address then
    return nil, ('%q is not a network such as "10.0.0.0/8"'):format(text)
  end
  return {
    address = ip.mask(address, bits --[[@as integer]]),
    bits = bits,
  }
end

---@param network ip.Network
---@param address string
---@return boolean
function ip.contains(network, address)
  return #address == #network.address and ip.mask(address, network.bits) == network.address
end

--- Whether an address is in one of some networks, which are written with spaces between them.
---@param address string
---@param networks string
---@return boolean
function ip.within(address, networks)
  for text in networks:gmatch("%S+") do
    if ip.contains(assert(ip.parse_network(text)), address) then
      return true
    end
  end
  return false
end

return ip
