--- Tells the servers what the allocations do. A change is sent at once; those that come while a
--- call is under way go together in the next.
local async = require("async")
local backoff = require("client.backoff")
local logger = require("log").named("client")

local reporter = {}

local MOST_PER_CALL = 256

--- What the servers are told.
---@param runner client.AllocRunner
---@return table update part of an Allocation
local function report_of(runner)
  local status, description = runner:status()
  local states = {}
  for _, task in ipairs(runner.tasks) do
    states[task.name] = task.progress.State
  end
  return {
    ID = runner.id,
    NodeID = runner.client.node_id,
    ClientStatus = status,
    ClientDescription = description,
    TaskStates = states,
    DeploymentID = runner.state.DeploymentID,
    DeploymentStatus = runner.state.Health,
    NetworkStatus = runner.state.Network,
  }
end

---@class client.Reporter
---@field package client client.Client
---@field package waiting table<client.AllocRunner, true>
---@field package sending table<client.AllocRunner, true>
---@field package changed async.Signal
---@field package then_beat boolean?
local Reporter = {}
Reporter.__index = Reporter

---@param client client.Client
---@return client.Reporter
function reporter.new(client)
  return setmetatable({ client = client, waiting = {}, sending = {}, changed = async.signal() }, Reporter)
end

---@param runner client.AllocRunner
function Reporter:add(runner)
  self.waiting[runner] = true
  self.changed:notify()
end

--- Sends every allocation again, and a heartbeat after them.
function Reporter:resend_all()
  for _, runner in pairs(self.client.allocs) do
    self.then_beat = true
    self:add(runner)
  end
end

--- Whether the servers have yet to hear something about the allocation.
---@param runner client.AllocRunner
---@return boolean
function Reporter:owes(runner)
  return runner:has_unsaved_changes() or self.waiting[runner] or self.sending[runner] or false
end

--- Waits until nothing is left to send.
function Reporter:drain()
  while next(self.waiting) or next(self.sending) do
    self.changed:wait()
  end
end

---@return string? problem
function Reporter:send()
  local updates = {}
  for runner in pairs(self.waiting) do
    self.waiting[runner] = nil
    if self.client.allocs[runner.id] == runner then
      self.sending[runner], updates[#updates + 1] = true, report_of(runner)
    end
    if #updates == MOST_PER_CALL then
      break
    end
  end
  local problem = updates[1] and select(2, self.client:call("Node.UpdateAlloc", { Alloc = updates }))
  for runner in pairs(self.sending) do
    self.sending[runner] = nil
    if problem then
      self.waiting[runner] = true
    elseif runner:is_over() then
      self.client.collector:wake()
    end
  end
  self.changed:notify()
  return problem
end

function Reporter:run()
  local failures = 0
  while true do
    while not next(self.waiting) do
      self.changed:wait()
    end
    self.client.presence:wait_until_registered()
    local problem = self:send()
    failures = problem and failures + 1 or 0
    if problem then
      logger[failures == 6 and "warn" or "debug"](logger, "cannot report allocations", "error", problem)
      self.client.presence.changed:wait(backoff(failures))
    elseif self.then_beat and not next(self.waiting) then
      self.then_beat = false
      self.client.presence:hurry()
    end
  end
end

return reporter
