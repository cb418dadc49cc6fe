--- Three servers and 10,000 clients, each with a connection of its own, over which it sends heartbeats and
--- holds a blocking query. They meet single changes, a burst, a snapshot and an election.
local Servers = require("tests.bench.servers")
local async = require("async")
local copies = require("tests.bench.copies")
local duration = require("util.duration")
local fleet = require("tests.bench.fleet")
local measure = require("tests.bench.measure")
local remote = require("api.remote")
local sys = require("core.sys")
local tables = require("util.tables")
local usage = require("tests.bench.usage")

local NODES, CHANGES, JOBS, COPIES = 10000, 100, 200, 100

--- All connections come from one address. By default 10,000 nodes have over 200 s between heartbeats, and
--- five minutes after an election, which would make a short run prove nothing.
local FAILOVER_TTL = 45
local CONFIG = ([[
limits {
  rpc_max_conns_per_client = 0
}
server {
  max_heartbeats_per_second = 500
  failover_heartbeat_ttl    = "%ds"
}
]]):format(FAILOVER_TTL)

local Crowd = {}
Crowd.__index = Crowd

--- Runs until the connection fails.
function Crowd:attend(session, member)
  async.race(function()
    while true do
      async.sleep(math.max(member.due - sys.steady(), 0))
      local began = sys.steady()
      local request = { Region = "global", AuthToken = member.token, NodeID = member.id, Status = "ready" }
      local reply = remote.call(session, "Node.UpdateStatus", request)
      if not reply then
        return
      end
      self.slowest, member.beaten = math.max(self.slowest, measure.ms_since(began)), began
      member.due = sys.steady() + reply.HeartbeatTTL
    end
  end, function()
    while true do
      local news, index = fleet.await_news(session, member, member.index or 0)
      if not news then
        return
      end
      self.answers, self.heard, member.index = self.answers + 1, self.heard + #news, index
    end
  end)
end

--- Like a real client, it goes to another server after a pause of its own.
function Crowd:stay_connected(member, number)
  for turn = number, math.maxinteger do
    local session <close> = fleet.dial(self.servers[turn % #self.servers + 1].ip)
    if session then
      self:attend(session, member)
    end
    async.sleep(math.random(duration.SECOND))
  end
end

--- Takes the nodes over from the fleet's shared connection.
function Crowd.new(servers, nodes)
  local self = setmetatable({ servers = servers, tasks = {}, answers = 0, heard = 0, slowest = 0 }, Crowd)
  for number, member in ipairs(nodes.members) do
    member.taken_over = true
    self.tasks[number] = async.spawn(self.stay_connected, self, member, number)
    if number % 100 == 0 then
      self:await("answers", number - 100)
    end
  end
  self:await("answers", #nodes.members)
  nodes:close()
  return self
end

function Crowd:await(what, count)
  self.servers[1]:poll(("the clients had %d %s"):format(count, what), function()
    return self[what] >= count, self[what]
  end)
end

function Crowd:__close()
  for _, task in ipairs(self.tasks) do
    task:cancel()
  end
end

--- Places single copies one after another. Returns the leader's processor time for each.
local function time_changes(leader, crowd, first)
  local before, heard = usage.cpu(leader), crowd and crowd.heard
  for number = first, first + CHANGES - 1 do
    local answers = crowd and crowd.answers
    copies.place(leader, number, number, 1)
    if crowd then
      crowd:await("heard", heard + number - first + 1)
      assert(crowd.answers <= answers + 1, "a change woke a client that it does not concern")
    end
  end
  return (usage.cpu(leader) - before) / CHANGES
end

local function take_snapshot(leader)
  local response = assert(leader.client:open("GET", "/v1/operator/snapshot"))
  repeat
    local piece, problem = response:read()
    assert(not problem, problem)
  until not piece
end

--- A node that was ever marked down keeps the index of that.
local function verify_none_down(leader, count)
  local ready = assert(leader.client.Node.List({ Filter = "LastMissedHeartbeatIndex == 0" }))
  assert(#ready == count, ("%d nodes were marked down"):format(count - #ready))
  assert(#tables.filter(ready, function(node)
    return node.Status == "ready"
  end) == count, "a node is not ready")
end

return {
  alone = true,
  on_request = true,
  figures = {
    { key = "memory", label = "Clients: the leader's anonymous memory", unit = "MiB" },
    { key = "change", label = "Clients: its CPU for a one-copy job", unit = "us" },
    { key = "alone", label = "Clients: the same with none connected", unit = "us" },
    { key = "burst", label = "Clients: placed and heard of, in a burst", unit = "1/s", higher = true },
    { key = "slowest", label = "Clients: the slowest heartbeat, with a snapshot", unit = "ms" },
    { key = "election", label = "Clients: the slowest after an election", unit = "ms" },
  },
  run = function(subject, scale)
    local servers <close> = Servers.new(subject, 3)
    for _, agent in ipairs(servers) do
      agent:configure(CONFIG)
    end
    local leader, count, jobs = servers:start():leader(), math.ceil(NODES * scale), math.ceil(JOBS * scale)
    local nodes <close> = copies.plain_fleet(count, leader.ip)
    local result = { alone = time_changes(leader, nil, 1) }
    local crowd <close> = Crowd.new(servers, nodes)
    result.change = time_changes(leader, crowd, CHANGES + 1)

    local began, total = sys.steady(), 2 * CHANGES + jobs * COPIES
    crowd.slowest = 0
    copies.place(leader, 2 * CHANGES + 1, 2 * CHANGES + jobs, COPIES)
    crowd:await("heard", total)
    result.burst = jobs * COPIES / measure.ms_since(began) * 1000
    take_snapshot(leader)
    result.slowest, result.memory, crowd.slowest = crowd.slowest, usage.anonymous(leader), 0

    leader:kill()
    local killed = sys.steady()
    async.sleep((FAILOVER_TTL + 3) * duration.SECOND)
    result.election = crowd.slowest
    for _, member in ipairs(nodes.members) do
      assert((member.beaten or 0) > killed, "a client has not reached the new leader")
    end
    local survivor = servers[1] == leader and servers[2] or servers[1]
    verify_none_down(survivor, count)
    assert(crowd.heard == total, "a client heard of an allocation twice")
    copies.verify_each(survivor, nodes, total, function() end)
    return result
  end,
}
