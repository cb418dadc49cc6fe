--- Gossip's messages as bytes: a version, a byte that says whether the rest is sealed, and msgpack.
--- A UDP packet is one message. A TCP connection carries one question and its answer, each after its
--- length. Each end first sends a random challenge that the other seals its message to, so a
--- recorded exchange cannot be played again.
local crypto = require("core.crypto")
local limits = require("net.limits")
local schema = require("schema")
local socket = require("core.socket")
local sys = require("core.sys")
require("gossip.roster")

local wire = { VERSION = 1 }

local PLAIN, SEALED = string.char(wire.VERSION, 0), string.char(wire.VERSION, 1)
local CHALLENGE_BYTES = 16

---@class gossip.Message
---@field Kind string?
---@field From gossip.Member?
---@field To string? a name, since the address may have passed to a stranger; empty in a join
---@field Sequence integer?
---@field Digest string? of the members that the sender takes for alive
---@field Members gossip.Member[]?
---@field Words string[]? the arguments of a question, or its answer
---@field Error string?
schema.record("GossipMessage", {
  { "Kind", "string" },
  { "From", "GossipMember" },
  { "To", "string" },
  { "Sequence", "int" },
  { "Digest", "bytes" },
  { "Members", "[]GossipMember" },
  { "Words", "[]string" },
  { "Error", "string" },
})

---@param member gossip.Member
---@return boolean
function wire.is_sound(member)
  local tags = member.Tags or {}
  local port = tags.port and tags.port:find("^%d%d?%d?%d?%d?$") and tonumber(tags.port)
  local size = #member.Name + #member.Status
  for name, value in pairs(tags) do
    size = size + #name + #value + 4
  end
  return member.Name ~= ""
    and size <= limits.gossip_member
    and socket.is_ip(member.Addr)
    and member.Port >= 0
    and member.Port <= 65535
    and member.Incarnation < math.maxinteger // 2
    and (port or math.huge) <= 65535
    and tags.region ~= nil
    and tags.rpc_addr ~= nil
    and #(tags.id or "") <= 63
    and (tags.id or ""):find("^%g+$") ~= nil
end

---@param keys string[]
---@param message gossip.Message
---@param challenge string empty for a packet
---@return string
function wire.encode(keys, message, challenge)
  local packed = schema.type("GossipMessage"):pack(message)
  return keys[1] and SEALED .. assert(crypto.seal(packed, keys[1], SEALED .. challenge)) or PLAIN .. packed
end

---@param keys string[]
---@param bytes string
---@param challenge string
---@return string? packed, string? problem
local function unwrap(keys, bytes, challenge)
  local head, rest = bytes:sub(1, 2), bytes:sub(3)
  if head ~= PLAIN and head ~= SEALED then
    return nil, "it is not a version of gossip that this server speaks"
  elseif (head == SEALED) ~= (keys[1] ~= nil) then
    return nil, "only one of the two servers has a gossip key"
  elseif head == PLAIN then
    return rest
  end
  for _, key in ipairs(keys) do
    local packed = crypto.unseal(rest, key, SEALED .. challenge)
    if packed then
      return packed
    end
  end
  return nil, "no installed gossip key decrypts the message"
end

---@param keys string[]
---@param bytes string
---@param challenge string
---@return gossip.Message?, string?
function wire.decode(keys, bytes, challenge)
  local message
  local packed, problem = unwrap(keys, bytes, challenge)
  if packed then
    message, problem = schema.type("GossipMessage"):unpack(packed)
  end
  if not message then
    return nil, problem
  end
  local sound = #(message.Members or {}) <= limits.gossip_members
    and message.From
    and wire.is_sound(message.From)
  for _, member in ipairs(message.Members or {}) do
    sound = sound and wire.is_sound(member)
  end
  return sound and message or nil, not sound and "the message describes no valid server" or nil
end

--- One end of a TCP connection.
---@class gossip.Exchange
---@field package connection net.Connection
---@field package keyring gossip.Keyring
---@field package ours string
---@field package theirs string
---@field package unread string
local Exchange = {}
Exchange.__index = Exchange

---@param count integer
---@return string?, string?
function Exchange:take(count)
  local pieces, have = { self.unread }, #self.unread
  while have < count do
    local bytes, problem = self.connection:read()
    if not bytes then
      return nil, problem or "the other end closed the connection; do both have the same gossip key?"
    end
    pieces[#pieces + 1], have = bytes, have + #bytes
  end
  local all = table.concat(pieces)
  self.unread = all:sub(count + 1)
  return all:sub(1, count)
end

---@param message gossip.Message
function Exchange:send(message)
  self.connection:send(string.pack(">s4", wire.encode(self.keyring.keys, message, self.theirs)))
end

---@return gossip.Message?, string?
function Exchange:receive()
  local bytes, problem = self:take(4)
  local length = bytes and string.unpack(">I4", bytes)
  if length and length > limits.gossip_message then
    return nil, "the message is too large"
  elseif length then
    bytes, problem = self:take(length)
  end
  if not bytes then
    return nil, problem
  end
  return wire.decode(self.keyring.keys, bytes, self.ours)
end

---@param connection net.Connection
---@param keyring gossip.Keyring
---@return gossip.Exchange?, string?
function wire.greet(connection, keyring)
  local self = { connection = connection, keyring = keyring, ours = sys.random(CHALLENGE_BYTES), unread = "" }
  setmetatable(self, Exchange)
  connection:send(string.char(wire.VERSION), self.ours)
  if self:take(1) ~= string.char(wire.VERSION) then
    return nil, "the other end does not speak this version of drover's gossip"
  end
  local theirs, problem = self:take(CHALLENGE_BYTES)
  self.theirs = theirs
  return theirs and self, problem
end

return wire
