--- Gives waiting evaluations to the schedulers: the highest priority first, and one at a time for
--- each job. It holds nothing that the state does not, so a new leader starts it afresh.
local async = require("async")
local duration = require("util.duration")
local evals = require("server.state.evals")
local keys = require("server.state.keys")
local metrics = require("util.metrics")
local scheduling = require("server.state.scheduling")
local schema = require("schema")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("server.broker")

local RETRY_DELAY = duration.SECOND

--- Nobody waits for these, so a later evaluation of the same job can stand for them.
local ROUTINE = tables.set({ "deployment-watcher", "alloc-failure", "alloc-reschedule", "node-update" })

---@class server.Broker
---@field package server server.Server
---@field package waiting table<string, table[]> by job, while it is ready or with a scheduler
---@field package ready table<integer, async.Queue> jobs by priority
---@field package held table<string, integer> since when each evaluation has waited
---@field package paused boolean?
---@field package stopped boolean?
local Broker = {}
Broker.__index = Broker

---@param job string
function Broker:make_ready(job)
  local priority = self.waiting[job][1].Priority
  self.ready[priority] = self.ready[priority] or async.queue()
  self.ready[priority]:push(job)
end

---@param ticket table
function Broker:add(ticket)
  if self.held[ticket.ID] then
    return
  end
  local job = keys.jobs(ticket.Namespace, ticket.JobID)
  self.held[ticket.ID] = sys.steady()
  if self.waiting[job] then
    table.insert(self.waiting[job], ticket)
  else
    self.waiting[job] = { ticket }
    self:make_ready(job)
  end
end

---@param job string
---@return table ticket
function Broker:take(job)
  local tickets, superseded, first = self.waiting[job], {}, 1
  while tickets[first + 1] and ROUTINE[tickets[first].TriggeredBy] and first <= 500 do
    superseded[first], first = tickets[first].ID, first + 1
  end
  metrics.since("nomad.nomad.broker.wait_time", self.held[tickets[first].ID])
  for position = 1, first do
    self.held[tickets[position].ID] = nil
  end
  self.waiting[job] = table.move(tickets, first + 1, #tickets, 1, {})
  tickets[first].Superseded = superseded[1] and tables.extend(superseded, tickets[first].Superseded)
    or tickets[first].Superseded
  return tickets[first]
end

---@param job string
---@param ticket table
---@param problem string?
function Broker:finished(job, ticket, problem)
  if problem and not self.stopped then
    logger:warn("an evaluation will be tried again", "eval_id", ticket.ID, "error", problem)
    async.spawn(function()
      async.sleep(RETRY_DELAY)
      self:add(ticket)
      self:dispense()
    end)
  end
  if self.waiting[job][1] then
    self:make_ready(job)
  else
    self.waiting[job] = nil
  end
  -- The broker of a later term may be waiting for the room that this one has given back.
  assert(self.server.broker or self):dispense()
end

--- How many evaluations a scheduler could take, has, or will get after another of the same job.
---@return { ready: integer, unacked: integer, pending: integer }
function Broker:depths()
  local depths = { ready = 0, unacked = 0, pending = 0 }
  for _, jobs in pairs(self.ready) do
    depths.ready = depths.ready + jobs:size()
  end
  for _, tickets in pairs(self.waiting) do
    depths.unacked, depths.pending = depths.unacked + 1, depths.pending + #tickets
  end
  depths.unacked, depths.pending = depths.unacked - depths.ready, depths.pending - depths.ready
  return depths
end

function Broker:dispense()
  local pool = self.server.schedulers
  while not self.stopped and not self.paused and next(self.ready) do
    local worker, priority = pool:free(), -1
    if not worker then
      return
    end
    for each in pairs(self.ready) do
      priority = math.max(priority, each)
    end
    local job = self.ready[priority]:pop()
    self.ready[priority] = self.ready[priority]:size() > 0 and self.ready[priority] or nil
    local ticket, began = self:take(job), sys.steady()
    pool:give(worker, ticket, function(problem)
      metrics.since("nomad.nomad.broker.process_time", began)
      self:finished(job, ticket, problem)
    end)
  end
end

--- Runs until it is cancelled.
---@param server server.Server
function Broker.run(server)
  local self = setmetatable({ server = server, waiting = {}, ready = {}, held = {} }, Broker)
  server.broker = self
  local _ <close> = async.defer(function()
    self.stopped, server.broker = true, server.broker ~= self and server.broker or nil
  end)
  local Ticket, from, capacity = schema.type("EvalTicket"), nil, nil
  local first = true
  server:follow({ keys.eval_queue(), evals.CAPACITY, scheduling.KEY }, function(db)
    self.paused = scheduling.config(db).PauseEvalBroker
    local _, tickets = db:scan(keys.eval_queue(), from)
    from = keys.eval_queue(keys.number(db.index + 1))
    if first or db:get(evals.CAPACITY) ~= capacity then
      first, capacity = false, db:get(evals.CAPACITY)
      tables.extend(tickets, select(2, db:scan(keys.blocked_evals())))
    end
    for _, packed in ipairs(tickets) do
      self:add(assert(Ticket:unpack(packed)))
    end
    self:dispense()
  end)
end

return Broker
