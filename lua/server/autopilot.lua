--- The leader's upkeep of Raft's members. It adds the servers that gossip finds, gives them a vote
--- once they have been healthy for a while, and removes those that have left or died.
local Membership = require("server.membership")
local Roster = require("gossip.roster")
local async = require("async")
local duration = require("util.duration")
local formats = require("server.formats")
local settings = require("server.state.autopilot")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("server.autopilot")

local INTERVAL = 500 * duration.MILLISECOND

--- Whatever gossip says, a server that Raft has heard within this time is not gone.
local SILENCE = duration.SECOND

--- A failed server that has no replacement keeps its place for this long, which covers a restart.
local MOURNING = 30 * duration.SECOND

--- A member of Raft, as the leader sees it.
---@class server.Standing: core.Peer
---@field member gossip.Member?
---@field healthy boolean
---@field since integer when `healthy` last changed, on the steady clock
---@field gone boolean neither gossip nor Raft hears it
---@field promoted integer? when this leader gave it its vote

---@class server.Autopilot
---@field package server server.Server
---@field package term integer
---@field package standings server.Standing[]
---@field package turned_away table<string, true> by ID
local Autopilot = {}
Autopilot.__index = Autopilot

--- The server's autopilot. What it has observed lasts for one term.
---@param server server.Server
---@return server.Autopilot
function Autopilot.of(server)
  local term = server.status.term
  if not (server.autopilot and server.autopilot.term == term) then
    server.autopilot =
      setmetatable({ server = server, term = term, standings = {}, turned_away = {} }, Autopilot)
  end
  return server.autopilot
end

---@return server.Standing[] standings, table config
function Autopilot:observe()
  local server, now = self.server, sys.steady()
  local config = server:look(settings.get)
  local status, members = server.replica:status(), server.membership:by_id()
  local stretch = server.config.Server.RaftMultiplier or 1 -- heartbeats are that much rarer
  self.standings = tables.map(status.peers, function(peer)
    local standing = peer --[[@as server.Standing]]
    local member = members[peer.id]
    if peer.id == server.id then
      peer.last_contact, peer.last_index = 0, status.last_index
    end
    local live, silence = member ~= nil and Roster.is_live(member), peer.last_contact or math.maxinteger
    standing.member, standing.gone = member, not live and silence > SILENCE * stretch
    standing.healthy = live
      and silence // stretch <= config.LastContactThreshold
      and status.last_index - peer.last_index <= config.MaxTrailingLogs
      and peer.last_index > 0
    local before = tables.find(self.standings, "id", peer.id)
    standing.since = before and before.healthy == standing.healthy and before.since or now
    standing.promoted = before and before.promoted
    return standing
  end)
  return self.standings, config
end

---@class server.Change
---@field why string
---@field id string
---@field address string? nil removes the server
---@field voter boolean?

--- The first change that gossip calls for: a server that is new, has moved, or is no longer to vote.
---@param standings server.Standing[]
---@param members table<string, gossip.Member>
---@return server.Change?
local function arrival(standings, members)
  for id, member in tables.sorted(members) do
    local address, standing = Membership.address(member), tables.find(standings, "id", id)
    local occupant = tables.find(standings, "address", address)
    if member.Status == "alive" then
      if occupant and occupant ~= standing and occupant.gone then
        return { why = "removing a server whose address has passed to another", id = occupant.id }
      elseif not standing and not occupant then
        return { why = "adding a server", id = id, address = address, voter = false }
      elseif standing and standing.address ~= address then
        return { why = "a server has moved", id = id, address = address, voter = standing.voter }
      end
    end
  end
end

---@param standings server.Standing[]
---@param config table an AutopilotConfig
---@param now integer
---@return server.Change?
local function vote(standings, config, now)
  local healthy_voters = #tables.filter(standings, function(standing)
    return standing.voter and standing.healthy
  end)
  for _, standing in ipairs(standings) do
    local wanted = standing.healthy and not assert(standing.member).Tags.nonvoter
    local stable = standing.healthy and now - standing.since >= config.ServerStabilizationTime
    if stable and wanted ~= standing.voter and (wanted or healthy_voters > 1) then
      local why = wanted and "giving a server a vote" or "taking the vote of a non-voting server"
      return { why = why, id = standing.id, address = standing.address, voter = wanted }
    end
  end
end

---@param standings server.Standing[]
---@param config table an AutopilotConfig
---@param now integer
---@return server.Change?
local function departure(standings, config, now)
  local voters, live_voters, last_arrival = 0, 0, 0
  for _, standing in ipairs(standings) do
    voters = voters + (standing.voter and 1 or 0)
    live_voters = live_voters + (standing.voter and not standing.gone and 1 or 0)
    last_arrival = math.max(last_arrival, standing.promoted or 0)
  end
  for _, standing in ipairs(standings) do
    local status = standing.member and standing.member.Status
    if standing.gone and (status == "left" or status == "leaving") then
      return { why = "removing a server that has left", id = standing.id }
    end
    local dead = standing.gone and (now - standing.since >= MOURNING or last_arrival > standing.since)
    local spare = not standing.voter or voters > config.MinQuorum and live_voters * 2 > voters
    if dead and spare and config.CleanupDeadServers then
      return { why = "removing a dead server", id = standing.id }
    end
  end
end

--- The next change to Raft's members, if one is due.
---@param standings server.Standing[]
---@param members table<string, gossip.Member> the region's, by ID
---@param config table an AutopilotConfig
---@param now integer
---@return server.Change?
function Autopilot.decide(standings, members, config, now)
  return arrival(standings, members) or vote(standings, config, now) or departure(standings, config, now)
end

---@param change server.Change
---@return true?, string?
function Autopilot:apply(change)
  local server = self.server
  local ok, problem = async.await(function(wake)
    if change.address then
      server.replica:set_member({ id = change.id, address = change.address, voter = change.voter }, wake)
    else
      server.replica:remove_member(change.id, wake)
    end
  end)
  local member, standing = server.membership:by_id()[change.id], tables.find(self.standings, "id", change.id)
  if ok then
    logger:info(change.why, "name", member and member.Name or "unknown", "id", change.id)
  end
  if ok and change.voter and standing and not standing.voter then
    standing.promoted = sys.steady()
  elseif ok and not change.address and member and member.Status == "failed" then
    server.gossip:spread(member, "left")
  end
  return ok, problem
end

--- The region's members, without those that could not read the cluster's state.
---@return table<string, gossip.Member>
function Autopilot:able_members()
  local members, format = self.server.membership:by_id(), self.server:format()
  for id, member in pairs(members) do
    if formats.of(member) < format then
      if not self.turned_away[id] and Roster.is_live(member) then
        logger:warn(
          "a server is too old for the cluster's format: upgrade it",
          "name",
          member.Name,
          "format",
          format
        )
      end
      members[id], self.turned_away[id] = nil, true
    end
  end
  return members
end

--- Runs for as long as this server leads.
function Autopilot:run()
  local server, reported = self.server, nil
  while true do
    local standings, config = self:observe()
    local change = Autopilot.decide(standings, self:able_members(), config, sys.steady())
    local ok, problem
    if change then
      ok, problem = self:apply(change)
    end
    if change and problem and problem ~= reported then
      logger:warn("cannot change the servers of Raft", "id", change.id, "error", problem)
    end
    reported = problem
    if not ok then
      server.gossip.changed:wait(INTERVAL)
    end
  end
end

---@param standings server.Standing[]
---@return boolean healthy all are
---@return integer tolerance how many more voters can be lost
function Autopilot.verdict(standings)
  local healthy, voters, healthy_voters = true, 0, 0
  for _, standing in ipairs(standings) do
    healthy, voters = healthy and standing.healthy, voters + (standing.voter and 1 or 0)
    healthy_voters = healthy_voters + (standing.voter and standing.healthy and 1 or 0)
  end
  return healthy, math.max(0, healthy_voters - (voters // 2 + 1))
end

return Autopilot
