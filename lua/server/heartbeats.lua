--- The leader's clock for each node. One that is silent past its time is marked down.
local async = require("async")
local duration = require("util.duration")
local loop = require("core.loop")
local state = require("server.state")
local sys = require("core.sys")
local logger = require("log").named("server.heartbeat")

local MOST_AT_ONCE = 50

--- A timer that is this late shows that the server was held up, and the heartbeat may be waiting to be read.
local STALL = 100 * duration.MILLISECOND

---@class server.Heartbeats
---@field package server server.Server
---@field package timers table<string, core.Waiter>
---@field count integer of nodes that are expected
---@field package silent async.Queue?
local Heartbeats = {}
Heartbeats.__index = Heartbeats

---@param server server.Server
---@return server.Heartbeats
function Heartbeats.new(server)
  return setmetatable({ server = server, timers = {}, count = 0 }, Heartbeats)
end

---@param id string
function Heartbeats:forget(id)
  if self.timers[id] then
    self.timers[id]:close()
    self.timers[id], self.count = nil, self.count - 1
  end
end

---@param id string
---@param within integer
---@param excused boolean? it has been given more time once
function Heartbeats:expect(id, within, excused)
  local silent = self.silent
  if silent then
    self:forget(id)
    self.count = self.count + 1
    local due = sys.steady() + within
    self.timers[id] = loop.timer(within, function()
      if not excused and sys.steady() - due > STALL then
        return self:expect(id, self.server.settings.heartbeat.grace, true)
      end
      self:forget(id)
      silent:push(id)
    end)
  end
end

--- The time allowed grows with the cluster, which bounds the rate of heartbeats.
---@param id string
---@return integer ttl, integer nodes
function Heartbeats:beat(id)
  local settings = self.server.settings.heartbeat
  local ttl = math.max(settings.least, math.floor(self.count / settings.rate * duration.SECOND))
  ttl = ttl + math.random(0, ttl)
  self:expect(id, ttl + settings.grace)
  return ttl, self.count
end

--- Runs for as long as this server leads. Every node starts with a fresh period of grace.
function Heartbeats:run()
  local server, silent = self.server, async.queue()
  self.silent = silent
  local _ <close> = async.defer(function()
    for id in pairs(self.silent == silent and self.timers or {}) do
      self:forget(id)
    end
    self.silent = self.silent ~= silent and self.silent or nil
  end)
  for _, node in ipairs(server:look(state.nodes.briefs)) do
    if not state.nodes.is_silent(node) then
      self:expect(node.ID, server.settings.heartbeat.failover)
    end
  end

  while true do
    local ids = {}
    repeat
      local id = silent:pop()
      if not self.timers[id] then
        logger:warn("a node missed its heartbeat", "node_id", id)
        ids[#ids + 1] = id
      end
    until ids[1] and (silent:size() == 0 or #ids == MOST_AT_ONCE)
    local ok, problem = server:write("Node.SetStatus", { NodeIDs = ids, Status = "down" })
    for _, id in ipairs(ok and {} or ids) do
      logger:error("cannot mark a node down", "node_id", id, "error", problem)
      self:expect(id, server.settings.heartbeat.grace)
    end
  end
end

return Heartbeats
