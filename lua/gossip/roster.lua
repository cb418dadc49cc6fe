--- What one server believes of the others, and how it weighs what it is told. No I/O and no clock.
local crypto = require("core.crypto")
local limits = require("net.limits")
local schema = require("schema")
local tables = require("util.tables")

---@class gossip.Member
---@field Name string
---@field Addr string an IP address
---@field Port integer
---@field Tags table<string, string> `id` tells servers of one name apart
---@field Status "alive"|"suspect"|"failed"|"leaving"|"left"|"pruned"
---@field Incarnation integer only the member raises it, to overrule what is said of it
---@field rounds integer? spent in this status; not sent
schema.record("GossipMember", {
  { "Name", "string" },
  { "Addr", "string" },
  { "Port", "int" },
  { "Tags", "map[string]" },
  { "Status", "string" },
  { "Incarnation", "int" },
})

--- Within one incarnation, a later status overrules an earlier one.
local RANK = { alive = 1, suspect = 2, failed = 3, leaving = 4, left = 5, pruned = 6 }

--- How many rounds a status lasts, and what follows it.
local DAY = 24 * 60 * 60
local DECAY = {
  suspect = { 4, "failed" },
  leaving = { 30, "left" },
  failed = { 3 * DAY, "pruned" },
  left = { DAY, "pruned" },
}

---@class gossip.Roster
---@field me gossip.Member
---@field members table<string, gossip.Member> by name, `me` included
---@field package on_change fun(member: gossip.Member, before: gossip.Member?)
---@field package hashed string?
local Roster = {}
Roster.__index = Roster

---@param me gossip.Member
---@param on_change fun(member: gossip.Member, before: gossip.Member?)
---@return gossip.Roster
function Roster.new(me, on_change)
  return setmetatable({ me = me, members = { [me.Name] = me }, on_change = on_change }, Roster)
end

---@param member gossip.Member
---@return boolean
function Roster.is_live(member)
  return member.Status == "alive" or member.Status == "suspect"
end
local is_live = Roster.is_live

--- The live member whose name `claimant` bears. A server may change its address or its ID, but one
--- that differs in both is another server.
---@param claimant gossip.Member
---@return gossip.Member?
function Roster:rival(claimant)
  local known = self.members[claimant.Name]
  local elsewhere = known and (known.Addr ~= claimant.Addr or known.Port ~= claimant.Port)
  return elsewhere and is_live(known) and known.Tags.id ~= claimant.Tags.id and known or nil
end

---@param member gossip.Member
---@param status string
function Roster:set(member, status)
  local before, changed = self.members[member.Name], tables.merge(member, { Status = status, rounds = 0 })
  self.members[member.Name], self.hashed = status ~= "pruned" and changed or nil, nil
  self.on_change(changed, before)
end

--- Says something of this server that overrules all up to `incarnation`.
---@param status "alive"|"leaving"|"left"
---@param incarnation integer?
function Roster:declare(status, incarnation)
  local me = self.me
  local before = tables.merge(me)
  me.Status, me.Incarnation, self.hashed = status, (incarnation or me.Incarnation) + 1, nil
  self.on_change(me, before)
end

---@return boolean
function Roster:is_full()
  local count = 0
  for _ in pairs(self.members) do
    count = count + 1
  end
  return count >= limits.gossip_members
end

---@param claim gossip.Member
function Roster:merge(claim)
  local known, status = self.members[claim.Name], claim.Status
  if not RANK[status] or is_live(claim) and self:rival(claim) then
    return
  elseif not known then
    -- Otherwise servers would hand a forgotten member back and forth for ever.
    return is_live(claim) and not self:is_full() and self:set(claim, status) or nil
  end
  -- The far side of a partition takes everyone here for failed; each gets the time to deny it.
  status = status == "failed" and is_live(known) and "suspect" or status
  local newer = claim.Incarnation > known.Incarnation
    or claim.Incarnation == known.Incarnation and RANK[status] > RANK[known.Status]
  if newer and known ~= self.me then
    self:set(claim, status)
  elseif newer and known.Status == "alive" then
    self:declare("alive", claim.Incarnation)
  end
end

--- Lets a round pass. Rounds are counted, not timed, so a server that was paused condemns nobody.
function Roster:age()
  for _, member in pairs(tables.merge(self.members)) do
    local decay = member ~= self.me and DECAY[member.Status]
    if decay then
      member.rounds = member.rounds + 1
      if member.rounds > decay[1] then
        self:set(member, decay[2])
      end
    end
  end
end

--- The other members, in no order.
---@param wanted fun(member: gossip.Member): boolean
---@return gossip.Member[]
function Roster:others(wanted)
  local others = {}
  for _, member in pairs(self.members) do
    others[#others + 1] = member ~= self.me and wanted(member) and member or nil
  end
  return others
end

--- Equal on servers that agree about who is live.
---@return string
function Roster:digest()
  if not self.hashed then
    local parts = {}
    for name, member in tables.sorted(self.members) do
      parts[#parts + 1] = is_live(member) and string.pack(">s4i8", name, member.Incarnation) or nil
    end
    self.hashed = crypto.digest("sha256", table.concat(parts)):sub(1, 8)
  end
  return self.hashed
end

return Roster
