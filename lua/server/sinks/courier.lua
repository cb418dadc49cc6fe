--- The thread of one sink. It delivers a batch at a time, in order, and saves how far it has come.
local Access = require("server.access")
local Reader = require("server.events.reader")
local async = require("async")
local duration = require("util.duration")
local event = require("schema.event")
local json = require("json")
local metrics = require("util.metrics")
local state = require("server.state")
local sys = require("core.sys")
local logger = require("log").named("server.sinks")

--- A new leader delivers again what was delivered within this long of the old one's end.
local SAVE_INTERVAL = duration.SECOND
local FIRST_PAUSE, LONGEST_PAUSE = 100 * duration.MILLISECOND, 30 * duration.SECOND

--- After a small batch, more are left to gather: a request or a sync for each write would tax a busy leader.
local GATHERING = 10 * duration.MILLISECOND

local BATCH = { changes = 1000, bytes = 512 * 1024 }
local MOST_ERROR = 512

--- What an outlet has of the server.
---@class sinks.Host: server.Access
---@field directory string of file sinks

---@class sinks.Courier
---@field host sinks.Host
---@field name string
---@field labels metrics.Labels
---@field state table a SinkState, which is ahead of the stored one
---@field index integer every event up to this one is delivered
---@field unsaved boolean
---@field changed async.Signal for `unsaved`
local Courier = {}
Courier.__index = Courier

function Courier:touch()
  self.unsaved = true
  self.changed:notify()
end

function Courier:keep_saving()
  while true do
    while not self.unsaved do
      self.changed:wait()
    end
    self.unsaved = false
    local request = { Name = self.name, State = self.state, Reached = self.index }
    self.unsaved = not self.host:write("Sink.SaveProgress", request) or self.unsaved
    self.host:look(function(db)
      local status = state.sinks.get(db, self.name) and state.sinks.status(db, self.name)
      metrics.gauge("drover.sink.lag_events", status and status.LagEvents, self.labels)
    end)
    async.sleep(SAVE_INTERVAL)
  end
end

---@param problem string
function Courier:note_failure(problem)
  local record = self.state
  record.Failures, record.LastErrorTime = record.Failures + 1, sys.now()
  record.LastError = problem:sub(1, MOST_ERROR):gsub("%c+", " "):match("^(.-) ?$")
  metrics.count("drover.sink.failures", 1, self.labels)
  logger:warn("delivery failed", "sink", self.name, "failures", record.Failures, "error", record.LastError)
  self:touch()
end

--- Returns when the outlet has taken the batch.
---@param outlet sinks.Outlet
---@param batch events.Batch
function Courier:insist(outlet, batch)
  local lines, record = {}, self.state
  for _, frame in ipairs(batch.frames) do
    table.move(frame.events, 1, #frame.events, #lines + 1, lines)
  end
  for tries = 0, math.maxinteger do
    local began = sys.steady()
    local problem = outlet.deliver(lines, batch.gap)
    if not problem then
      metrics.since("drover.sink.delivery", began, self.labels)
      break
    end
    self:note_failure(problem)
    local pause = math.min(FIRST_PAUSE << math.min(tries, 20), LONGEST_PAUSE)
    async.sleep(pause // 2 + math.random(pause // 2))
  end
  metrics.count("drover.sink.delivered", #lines, self.labels)
  record.Delivered = record.Delivered + #lines
  if batch.gap then
    record.Gaps, record.LastGap = record.Gaps + 1, batch.gap
    metrics.count("drover.sink.gaps", 1, self.labels)
    logger:error("events were lost", "sink", self.name, "from", batch.gap.From, "to", batch.gap.To)
  end
end

---@param sink table
function Courier:deliver(sink)
  local outlet = require("server.sinks." .. sink.Type).open(sink, self.host)
  local _ <close> = outlet.close and async.defer(outlet.close)
  local reader = Reader.new(assert(event.parse_topics(sink.Topics)), sink.Namespace, self.index, BATCH)
  local function read()
    return self.host:look(function(db)
      return reader:next(db), reader.after, db.index
    end)
  end
  local batch, reached, index = read()
  while true do
    -- The next batch of a backlog is made while the outlet is busy with this one.
    local ahead <close> = batch.more
        and async.spawn(function()
          async.sleep(0)
          return read()
        end)
      or nil
    if batch.count > 0 or batch.gap then
      self:insist(outlet, batch)
    end
    if reached ~= self.index or batch.count > 0 or self.state.Failures > 0 then
      self.index, self.state.Failures = reached, 0
      self:touch()
    end
    if ahead then
      batch, reached, index = ahead:join()
    else
      async.sleep(GATHERING)
      self.host:await_change({ Reader.WATCHED }, index)
      batch, reached, index = read()
    end
  end
end

--- The sink as it is now. If an operator has moved its start, the courier goes there.
---@param db server.Db
---@return table? sink, integer index
function Courier:load(db)
  local sink = state.sinks.get(db, self.name)
  if sink then
    local stored, index = state.sinks.progress(db, self.name)
    if stored.PlacedAt ~= self.state.PlacedAt then
      self.state, self.index = stored, index
    end
  end
  return sink, db.index
end

--- Delivers for each version of the sink in turn.
function Courier:follow()
  local watched = { state.keys.sinks(self.name) }
  while true do
    local sink, index = self.host:look(function(db)
      return self:load(db)
    end)
    local function await_version()
      repeat
        self.host:await_change(watched, index)
        local current
        current, index = self.host:look(function(db)
          return state.sinks.get(db, self.name), db.index
        end)
      until (current or {}).ModifyIndex ~= (sink or {}).ModifyIndex
    end
    async.race(await_version, sink and function()
      while true do
        local _, fault = async.try(self.deliver, self, sink)
        logger:error("delivery stopped, and will start again", "sink", self.name, "error", fault)
        self:note_failure("internal error: " .. fault:match("[^\n]*"))
        async.sleep(LONGEST_PAUSE)
      end
    end or await_version)
  end
end

---@param text string
return function(text)
  local given, replica = json.decode(text), require("core.replica").current()
  if not replica then
    return
  end
  local self = setmetatable({
    host = setmetatable(
      { replica = replica, settings = given.settings, directory = given.directory },
      Access
    ),
    name = given.name,
    labels = { sink = given.name },
    state = {},
    changed = async.signal(),
  }, Courier)
  async.race(function()
    async.await(function(wake)
      assert(require("core.thread").parent):listen(wake)
    end)
  end, function()
    self:follow()
  end, function()
    self:keep_saving()
  end)
  metrics.gauge("drover.sink.lag_events", nil, self.labels)
end
