--- Finds the members that have failed, as SWIM does: each round it pings one, and asks others to try
--- before it suspects it. It also repairs what lost packets and partitions have left out of step.
local Roster = require("gossip.roster")
local async = require("async")
local duration = require("util.duration")
local limits = require("net.limits")
local sys = require("core.sys")

local detector = {}

local ROUND = duration.SECOND
local HELPERS = 3
local ROUNDS_TO_RECONNECT, ROUNDS_TO_SYNC = 3, 30

---@generic T
---@param list T[]
---@return T? item which is taken out of the list
local function draw(list)
  return list[1] and table.remove(list, math.random(#list))
end

---@param pool gossip.Pool
---@param member gossip.Member
---@param patience integer
---@param helpers gossip.Member[]? those who are to send the ping in this server's place
---@return gossip.Message? ack
local function ping(pool, member, patience, helpers)
  pool.sequence = pool.sequence + 1
  local sequence = pool.sequence
  local _, ack = async.timeout(patience, function()
    return async.await(function(wake)
      pool.awaited[sequence] = wake
      for _, helper in ipairs(helpers or {}) do
        pool:tell(helper, { Kind = "relay", Sequence = sequence, Words = { member.Name } })
      end
      pool:tell(member, { Kind = "ping", Sequence = sequence })
      return function()
        pool.awaited[sequence] = nil
      end
    end)
  end)
  return ack
end

--- What to do with each kind of packet, once its news has been taken in.
---@type table<string, fun(pool: gossip.Pool, packet: gossip.Message)>
detector.packets = {
  ping = function(pool, packet)
    pool:tell(packet.From, { Kind = "ack", Sequence = packet.Sequence, Digest = pool.roster:digest() })
  end,
  ack = function(pool, packet)
    if pool.awaited[packet.Sequence] then
      pool.awaited[packet.Sequence](packet)
    end
  end,
  relay = function(pool, packet)
    local member = pool.roster.members[packet.Words and packet.Words[1]]
    if not member or pool.relays >= limits.gossip_relays then
      return
    end
    pool.relays = pool.relays + 1
    pool:spawn(function()
      if ping(pool, member, ROUND // 2) then
        pool:tell(packet.From, { Kind = "ack", Sequence = packet.Sequence })
      end
      pool.relays = pool.relays - 1
    end)
  end,
}

---@param pool gossip.Pool
---@param member gossip.Member
local function probe(pool, member)
  local ack = ping(pool, member, ROUND // 2)
  if ack then
    return ack.Digest ~= pool.roster:digest() and pool:spawn(pool.sync, pool, member)
  end
  local candidates, helpers =
    pool.roster:others(function(other)
      return other.Status == "alive" and other.Name ~= member.Name
    end), {}
  for position = 1, HELPERS do
    helpers[position] = draw(candidates)
  end
  -- TCP too, for the networks that lose or forbid UDP.
  local synced = pool:spawn(pool.sync, pool, member)
  if not ping(pool, member, ROUND // 2, helpers) and not (synced.done and synced:join()) then
    pool:spread(member, "suspect")
  end
end

---@param member gossip.Member
---@return boolean
local function has_failed(member)
  return member.Status == "failed"
end

--- Runs until it is cancelled. A server that knows no other sets no timer.
---@param pool gossip.Pool
function detector.run(pool)
  local roster, due, round = pool.roster, {}, 0
  while true do
    pool:await_company()
    local began = sys.steady()
    due = due[1] and due or roster:others(Roster.is_live)
    local drawn = draw(due)
    local member = drawn and roster.members[drawn.Name]
    if member and Roster.is_live(member) then
      probe(pool, member)
    end
    round = round + 1
    local partner = round % ROUNDS_TO_RECONNECT == 1 and draw(roster:others(has_failed))
      or round % ROUNDS_TO_SYNC == 0 and draw(roster:others(Roster.is_live))
    if partner then
      pool:spawn(pool.sync, pool, partner)
    end
    async.sleep(math.max(0, began + ROUND - sys.steady()))
    roster:age()
  end
end

return detector
