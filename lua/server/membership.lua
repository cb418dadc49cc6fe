--- This server's place among the others: how it appears in gossip, and how it founds and leaves a
--- cluster. `server.autopilot` is the leader's side.
local Roster = require("gossip.roster")
local async = require("async")
local duration = require("util.duration")
local net = require("net")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("server")

local FOUNDING_PAUSE, LEAVING_PAUSE = 200 * duration.MILLISECOND, 50 * duration.MILLISECOND
local LEAVING_TIMEOUT = 5 * duration.SECOND

---@class server.Membership
---@field for_nodes table[] NodeServerInfo, of the region's live servers
---@field package server server.Server
---@field package gossip gossip.Pool
---@field package founded boolean? by this server, though the replica may not show it yet
local Membership = {}
Membership.__index = Membership

--- This server, as gossip is to describe it.
---@param config table an AgentConfig
---@param id string
---@return gossip.Member?, string?
function Membership.introduce(config, id)
  local host, port = net.split(config.AdvertiseAddrs.Serf)
  local rpc_host, rpc_port = net.split(config.AdvertiseAddrs.RPC)
  local ips, problem = net.resolve(assert(host))
  if not ips then
    return nil, "advertise.serf: " .. problem
  end
  local expect = config.Server.BootstrapExpect
  return {
    Name = config.NodeName .. "." .. config.Region,
    Addr = tables.filter(ips, function(ip)
      return not ip:find(":", 1, true)
    end)[1] or ips[1],
    Port = port,
    Tags = {
      role = "nomad",
      id = id,
      region = config.Region,
      dc = config.Datacenter,
      build = sys.version,
      rpc_addr = rpc_host,
      port = tostring(rpc_port),
      raft_vsn = "3",
      format = tostring(require("server.formats").NEWEST),
      expect = expect > 0 and tostring(expect) or nil,
      bootstrap = expect == 1 and "1" or nil,
      nonvoter = config.Server.NonVotingServer and "1" or nil,
    },
  }
end

--- Where other servers call a member: its gossip address, with its RPC port.
---@param member gossip.Member
---@return string
function Membership.address(member)
  return net.join(member.Addr, tonumber(member.Tags.port) --[[@as integer]])
end

---@param member gossip.Member
---@return table ServerMember
function Membership.describe(member)
  local version = require("gossip.wire").VERSION
  return tables.merge(member, {
    Status = Roster.is_live(member) and "alive" or member.Status,
    ProtocolMin = version,
    ProtocolMax = version,
    ProtocolCur = version,
  })
end

---@param region string? this server's by default
---@return gossip.Member[] members by name, this server included
function Membership:live(region)
  region = region or self.gossip.me.Tags.region
  return tables.filter(self.gossip:list(), function(member)
    return member.Tags.region == region and Roster.is_live(member)
  end)
end

--- The region's members by their Raft IDs. A server that was renamed counts under its new name.
---@return table<string, gossip.Member>
function Membership:by_id()
  local members = {}
  for _, member in pairs(self.gossip.roster.members) do
    local other = members[member.Tags.id]
    if
      member.Tags.region == self.gossip.me.Tags.region
      and not (other and other.Incarnation > member.Incarnation)
    then
      members[member.Tags.id] = member
    end
  end
  return members
end

--- Where a member of Raft is now. Only a leader can record a move, and there may be none until the
--- servers that moved have reached each other.
---@param address string as Raft has it
---@return string
function Membership:locate(address)
  local peer = tables.find(self.server.status.peers, "address", address)
  local member = peer and self:by_id()[peer.id]
  return member and Roster.is_live(member) and Membership.address(member) or address
end

---@return string[] regions that have a live server
function Membership:regions()
  local regions = { [self.gossip.me.Tags.region] = true }
  for _, member in ipairs(self.gossip.roster:others(Roster.is_live)) do
    regions[member.Tags.region] = true
  end
  return tables.keys(regions)
end

---@param member gossip.Member
function Membership:note(member)
  self.for_nodes = tables.map(self:live(), function(each)
    local tags = each.Tags
    return {
      RPCAdvertiseAddr = net.join(tags.rpc_addr, tonumber(tags.port) --[[@as integer]]),
      Datacenter = tags.dc,
    }
  end)
  if member.Status == "failed" or member.Status == "left" then
    self.server.peers:doubt(Membership.address(member))
  end
end

-- Founding

---@return boolean
function Membership:has_cluster()
  return self.founded or self.server.replica:status().peers[1] ~= nil
end

--- The servers that this one would found a cluster with, and their IDs; none if it has a cluster.
---@return gossip.Member[] founders, string[] ids
function Membership:founders()
  local founders = tables.filter(not self:has_cluster() and self:live() or {}, function(member)
    return not member.Tags.nonvoter
  end)
  return founders, tables.map(founders, function(member)
    return member.Tags.id
  end)
end

--- Founds the cluster if enough servers are there, none of which has one, and each of them would
--- choose the same founders. Servers that see different sets so cannot found one each.
---@param expect integer
---@return string? obstacle
function Membership:try_founding(expect)
  local founders, ids = self:founders()
  if #founders < expect then
    return ("%d of %d servers are there"):format(#founders, expect)
  end
  for _, member in ipairs(founders) do
    local theirs, problem = self.gossip:ask(member, "founders")
    if not theirs then
      return ("%s: %s"):format(member.Name, problem)
    elseif not theirs[1] then
      return ("%s has a cluster, whose leader will add this server"):format(member.Name)
    elseif (member.Tags.expect or tostring(expect)) ~= tostring(expect) then
      return ("%s has bootstrap_expect = %s, and this server %d"):format(
        member.Name,
        member.Tags.expect,
        expect
      )
    elseif not tables.deep_equal(theirs, ids) then
      return ("%s sees other servers"):format(member.Name)
    end
  end
  if not tables.deep_equal(select(2, self:founders()), ids) then
    return "the servers have changed"
  end
  self.founded = true
  logger:info("founding a cluster", "servers", #founders)
  local ok, problem = async.await(function(wake)
    self.server.replica:bootstrap(
      tables.map(founders, function(member)
        return { id = member.Tags.id, address = Membership.address(member), voter = true }
      end),
      wake
    )
  end)
  self.founded = ok
  return problem
end

---@param expect integer
function Membership:found(expect)
  local reported
  while not self:has_cluster() do
    local obstacle = self:try_founding(expect)
    if obstacle and obstacle ~= reported and not self:has_cluster() then
      logger:info("waiting for a cluster", "reason", obstacle)
    end
    reported = obstacle
    self.gossip.changed:wait(FOUNDING_PAUSE)
  end
end

-- Leaving

--- On the leader, takes the server that asks out of Raft.
---@param member gossip.Member
---@return string[]?, string?
function Membership:release(member)
  if member.Status ~= "leaving" then
    return nil, "the server is not leaving"
  end
  local ok, problem = async.await(function(wake)
    self.server.replica:remove_member(member.Tags.id, wake)
  end)
  return ok and {}, problem
end

--- Gives up this server's vote and says goodbye, so that the others need not count it as failed.
function Membership:leave()
  local server, roster = self.server, self.gossip.roster
  roster:declare("leaving")
  local in_time = async.timeout(LEAVING_TIMEOUT, function()
    while true do
      local status = server.replica:status()
      local other_voters = tables.filter(status.peers, function(peer)
        return peer.voter and peer.id ~= server.id
      end)
      local leader = self:by_id()[status.leader]
      if not other_voters[1] or not tables.find(status.peers, "id", server.id) then
        return
      elseif leader and self.gossip:ask(leader, "release") then
        return
      end
      server.changed:wait(LEAVING_PAUSE)
    end
  end)
  if not in_time then
    logger:warn("no leader took this server out of Raft")
  end
  roster:declare("left")
end

--- A duty of the leader. Autopilot is not loaded until there is something for it to do.
---@param server server.Server
function Membership.lead(server)
  local function is_alone()
    local peers = server.status.peers
    return not peers[2] and peers[1].address == server.address and not server.membership:live()[2]
  end
  while is_alone() do
    server.gossip.changed:wait()
  end
  require("server.autopilot").of(server):run()
end

function Membership:close()
  self.gossip:close()
end

---@param server server.Server
---@return server.Membership
function Membership.new(server)
  local gossip = server.gossip
  local self = setmetatable({ server = server, gossip = gossip }, Membership)
  function gossip.on_change(member)
    self:note(member)
  end
  function gossip.answers.founders()
    return (select(2, self:founders()))
  end
  function gossip.answers.release(_, from)
    return self:release(from)
  end
  self:note(gossip.me)
  local expect = server.config.Server.BootstrapExpect
  if expect > 1 and not gossip.me.Tags.nonvoter then
    gossip:spawn(self.found, self, expect)
  end
  return self
end

return Membership
