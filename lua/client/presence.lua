--- Registers the node, and keeps it alive with heartbeats.
local async = require("async")
local backoff = require("client.backoff")
local duration = require("util.duration")
local sys = require("core.sys")
local logger = require("log").named("client")

local presence = {}

--- A server that has not answered by then is left for another.
local PATIENCE = 8 * duration.SECOND
local SHORTEST_PAUSE = 100 * duration.MILLISECOND

---@class client.Presence
---@field registered boolean
---@field ttl integer
---@field last_beat integer? on the steady clock
---@field eligibility string? as a server last told it
---@field changed async.Signal notified after each answer
---@field package client client.Client
---@field package outdated boolean? the node has changed since it was last sent
---@field package urgent boolean?
local Presence = {}
Presence.__index = Presence

---@param client client.Client
---@return client.Presence
function presence.new(client)
  return setmetatable({ client = client, registered = false, ttl = 0, changed = async.signal() }, Presence)
end

---@param method string
---@param request table
---@return table? reply
---@return string? problem
function Presence:send(method, request)
  local client = self.client
  local session, unreachable = client.link:connect()
  if not session then
    return nil, unreachable
  end
  local in_time, reply, problem = async.timeout(PATIENCE, function()
    return client:call(method, request)
  end)
  if not reply then
    problem = in_time and problem or "the server did not answer"
    if
      not in_time
      or problem:find("No cluster leader", 1, true)
      or problem:find("No path to region", 1, true)
    then
      session:close()
    end
    return nil, problem
  end
  self.ttl, self.last_beat, self.eligibility = reply.HeartbeatTTL, sys.steady(), reply.SchedulingEligibility
  client.credentials:take(reply.SignedIdentity)
  client.link:learn(reply.Servers)
  return reply
end

---@return string? problem
function Presence:register()
  local client = self.client
  local token = client.credentials:for_registration()
  -- With no allocations to account for, the node can take new ones from this moment.
  client.node.Status = next(client.allocs) and "initializing" or "ready"
  self.outdated = false
  local reply, problem = self:send("Node.Register", { Node = client.node, AuthToken = token })
  self.outdated = self.outdated or not reply
  if reply then
    self.registered = true
    logger:info("node registration complete", "node_id", client.node_id)
  elseif tostring(problem):find("Permission denied$") then
    client.credentials:refused()
  end
  return problem
end

---@param after_trouble boolean
---@return string? problem
function Presence:beat(after_trouble)
  local late = self.last_beat and sys.steady() - self.last_beat > self.ttl
  local reply, problem = self:send("Node.UpdateStatus", {
    NodeID = self.client.node_id,
    Status = "ready",
    ForceIdentityRenewal = self.client.credentials.renewing,
  })
  if reply and (after_trouble or late) then
    -- Servers that have missed a node count it as ready only once they know its allocations again.
    self.client.reporter:resend_all()
  elseif problem and (problem:find("node not found", 1, true) or problem:find("Permission denied$")) then
    self:register_again()
  end
  return problem
end

--- Sends a heartbeat now.
function Presence:hurry()
  self.urgent = true
  self.client.link.dropped:notify()
end

--- Tells the servers that what the node offers has changed.
function Presence:announce()
  self.outdated = true
  self:hurry()
end

function Presence:register_again()
  self.registered = false
  self.client.credentials:doubt()
  self:hurry()
end

function Presence:wait_until_registered()
  while not self.registered do
    self.changed:wait()
  end
end

---@return boolean
function Presence:is_current()
  return self.last_beat ~= nil and sys.steady() - self.last_beat <= self.ttl + PATIENCE
end

function Presence:run()
  local failures, last_problem = 0, nil
  while true do
    local troubled = failures > 0 or not self.registered
    self.urgent = false
    local problem = (self.outdated or not self.registered) and self:register() or self:beat(troubled)
    self.changed:notify()
    failures = problem and failures + 1 or 0
    if problem then
      -- The first few tries fail as a matter of course while a server starts.
      local level = problem ~= last_problem and failures > 5 and "warn" or "debug"
      last_problem = level == "warn" and problem or last_problem
      logger[level](logger, self.registered and "heartbeat failed" or "registration failed", "error", problem)
      if self.client.link.addresses[1] then
        async.sleep(backoff(failures))
      else
        self.client.link.dropped:wait()
      end
    elseif not self.urgent then
      last_problem = nil
      self.client.link.dropped:wait(math.max(self.ttl * 3 // 4, SHORTEST_PAUSE))
    end
  end
end

return presence
