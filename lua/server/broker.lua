--- Gives waiting evaluations to the schedulers: the highest priority first, and one at a time for
--- each job. It holds nothing that the state does not, so a new leader starts it afresh.
local async = require("async")
local duration = require("util.duration")
local evals = require("server.state.evals")
local keys = require("server.state.keys")
local loop = require("core.loop")
local metrics = require("util.metrics")
local scheduling = require("server.state.scheduling")
local schema = require("schema")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("server.broker")

local RETRY_DELAY = duration.SECOND

--- This many jobs that arrive together are a burst, which lasts until there has been a lull. Their submitters are
--- waiting, so they go first: the jobs' evaluations are put off, but only until they are this old.
local BURST, LULL, MOST_PUT_OFF = 8, 50 * duration.MILLISECOND, 5 * duration.SECOND

--- The rest of a longer queue stays in the store, and is read when there is room for a page.
local MOST_HELD, PAGE = 50000, 1000

local SUBMITTED, BLOCKED = "job-register", "queued-allocs"

local Ticket = schema.type("EvalTicket")

--- Nobody waits for these, so a later evaluation of the same job can stand for them.
local ROUTINE = tables.set({ "deployment-watcher", "alloc-failure", "alloc-reschedule", "node-update" })

---@class server.Broker
---@field package server server.Server
---@field package waiting table<string, table[]> by job, while it is ready or with a scheduler
---@field package ready table<integer, async.Queue> jobs by priority
---@field package held table<string, integer> since when each evaluation has waited
---@field package counts table<string, integer> of the waiting evaluations: `all`, and by trigger
---@field package from string? the key at which the queue is read on
---@field package behind boolean? there was no room for all of it
---@field package burst { priority: integer, ends: integer }? the latest
---@field package alarm core.Waiter? while an evaluation is put off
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
---@param change integer
function Broker:count(ticket, change)
  local counts, trigger = self.counts, ticket.TriggeredBy
  counts.all, counts[trigger] = counts.all + change, (counts[trigger] or 0) + change
end

---@param ticket table
function Broker:add(ticket)
  if self.held[ticket.ID] then
    return
  end
  local job = keys.jobs(ticket.Namespace, ticket.JobID)
  self.held[ticket.ID] = sys.steady()
  self:count(ticket, 1)
  if self.waiting[job] then
    table.insert(self.waiting[job], ticket)
  else
    self.waiting[job] = { ticket }
    self:make_ready(job)
  end
end

---@param ticket table
---@return string
local function id_of(ticket)
  return ticket.ID
end

---@param job string
---@return table ticket, table[] superseded
function Broker:take(job)
  local tickets, superseded, first = self.waiting[job], {}, 1
  while tickets[first + 1] and ROUTINE[tickets[first].TriggeredBy] and first <= 500 do
    superseded[first], first = tickets[first], first + 1
  end
  metrics.since("nomad.nomad.broker.wait_time", self.held[tickets[first].ID])
  for position = 1, first do
    self.held[tickets[position].ID] = nil
    self:count(tickets[position], -1)
  end
  self.waiting[job] = table.move(tickets, first + 1, #tickets, 1, {})
  tickets[first].Superseded = superseded[1] and tables.map(superseded, id_of)
  return tickets[first], superseded
end

--- An evaluation stands for others only if it is carried out, and it may have been cancelled, deleted or failed.
---@param superseded table[]
function Broker:add_still_open(superseded)
  self.server:look(function(db)
    for _, ticket in ipairs(superseded) do
      if db:get(keys.open_evals(ticket.Namespace, ticket.JobID, ticket.ID)) then
        self:add(ticket)
      end
    end
  end)
end

---@param job string
---@param ticket table
---@param superseded table[]
---@param problem string?
function Broker:finished(job, ticket, superseded, problem)
  if problem and not self.stopped then
    logger:warn("an evaluation will be tried again", "eval_id", ticket.ID, "error", problem)
    async.spawn(function()
      async.sleep(RETRY_DELAY)
      for _, each in ipairs(tables.extend(superseded, { ticket })) do
        self:add(each)
      end
      self:dispense()
    end)
  elseif superseded[1] and not self.stopped then
    self:add_still_open(superseded)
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

--- Blocked evaluations take none of it, or they could keep the queue from ever being read.
---@return integer
function Broker:room()
  return math.max(0, MOST_HELD - self.counts.all + (self.counts[BLOCKED] or 0))
end

---@param db server.Db
function Broker:read_queue(db)
  local room, submitted, lowest = self:room(), 0, math.maxinteger
  local found, tickets = db:scan(keys.eval_queue(), self.from, room)
  for _, packed in ipairs(tickets) do
    local ticket = assert(Ticket:unpack(packed))
    self:add(ticket)
    if ticket.TriggeredBy == SUBMITTED then
      submitted, lowest = submitted + 1, math.min(lowest, ticket.Priority)
    end
  end
  -- What a new leader finds, or what was left in the store, has not just arrived.
  if submitted >= BURST and self.from and not self.behind then
    self.burst = { priority = lowest, ends = sys.steady() + LULL }
  end
  self.behind = #found == room
  if not self.behind then
    self.from = keys.eval_queue(keys.number(db.index + 1))
  elseif found[1] then
    self.from = found[#found] .. "\0"
  end
end

--- Whether the next evaluation of a priority is to wait for a burst. If so, it is looked at again. None does while
--- one with another cause, such as a failure, might be behind it.
---@param priority integer
---@return boolean
function Broker:put_off(priority)
  local burst, now = self.burst, sys.steady()
  if
    not burst
    or priority > burst.priority
    or now >= burst.ends
    or self.counts.all ~= self.counts[SUBMITTED]
  then
    return false
  end
  local due = self.held[self.waiting[self.ready[priority]:peek()][1].ID] + MOST_PUT_OFF
  if now < due and not self.alarm then
    self.alarm = loop.timer(math.min(due, burst.ends) - now, function()
      self.alarm = nil
      self:dispense()
    end)
  end
  return now < due
end

function Broker:dispense()
  if self.behind and not self.stopped and self:room() >= PAGE then
    self.server:look(function(db)
      self:read_queue(db)
    end)
  end
  local pool = self.server.schedulers
  while not self.stopped and not self.paused and next(self.ready) do
    local priority = -1
    for each in pairs(self.ready) do
      priority = math.max(priority, each)
    end
    local worker = not self:put_off(priority) and pool:free()
    if not worker then
      return
    end
    local job = self.ready[priority]:pop()
    self.ready[priority] = self.ready[priority]:size() > 0 and self.ready[priority] or nil
    local began, ticket, superseded = sys.steady(), self:take(job)
    pool:give(worker, ticket, function(problem)
      metrics.since("nomad.nomad.broker.process_time", began)
      self:finished(job, ticket, superseded, problem)
    end)
  end
end

--- Runs until it is cancelled.
---@param server server.Server
function Broker.run(server)
  local self =
    setmetatable({ server = server, waiting = {}, ready = {}, held = {}, counts = { all = 0 } }, Broker)
  server.broker = self
  local _ <close> = async.defer(function()
    self.stopped, server.broker = true, server.broker ~= self and server.broker or nil
  end)
  local first, capacity = true, nil
  server:follow({ keys.eval_queue(), evals.CAPACITY, scheduling.KEY }, function(db)
    self.paused = scheduling.config(db).PauseEvalBroker
    self:read_queue(db)
    if first or db:get(evals.CAPACITY) ~= capacity then
      first, capacity = false, db:get(evals.CAPACITY)
      for _, packed in ipairs(select(2, db:scan(keys.blocked_evals()))) do
        self:add(assert(Ticket:unpack(packed)))
      end
    end
    self:dispense()
  end)
end

return Broker
