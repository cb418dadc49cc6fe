--- The further API loops of a server, as the main loop sees them. While it is busy, it lends them connections
--- whose requests need nothing of its own. It has still admitted each, counts it, and can close it.
--- `api.loop` is the other end.
local async = require("async")
local duration = require("util.duration")
local json = require("json")
local metrics = require("util.metrics")
local schema = require("schema")
local sys = require("core.sys")
local thread = require("core.thread")
local timer = require("core.loop").timer
local logger = require("log").named("http")

--- A connection then comes back, which evens out the loops, and leaves idle ones to the main loop's timeouts.
local LEASE = 2 * duration.SECOND

--- A loop that has had no connection for this long ends.
local IDLE = 2 * duration.SECOND

--- How long a connection that was offered counts as one of the main loop's busy ones.
local RECENT = duration.SECOND

local MOST_LOANS = 128

--- A message is its kind, the number of a loan or a question, and then the rest.
local HEAD = "<zj"

---@class api.Loop
---@field link core.Thread
---@field loans table<integer, fun(unread: string?, session: core.TlsSession?)>
---@field count integer of `loans`
---@field dismissed boolean? it gets no more, and ends when it has given back those that it has
---@field idle core.Waiter runs while it has no loans

---@class api.Loops
---@field package agent api.Agent
---@field package server server.Server
---@field package service rpc.Service
---@field package all table<api.Loop, true>
---@field package recent { count: integer, since: integer, [net.Connection]: true? }
---@field package last_loan integer
---@field package watchers async.Task[]
local Loops = {}
Loops.__index = Loops

---@param loop api.Loop
---@param kind string
---@param number integer
---@param detail string?
---@param session core.TlsSession?
local function tell(loop, kind, number, detail, session)
  loop.link:send(HEAD:pack(kind, number) .. (detail or ""), session)
end

---@param loop api.Loop
local function dismiss(loop)
  if not loop.dismissed then
    loop.dismissed = true
    tell(loop, "dismiss", 0)
  end
end

---@param loop api.Loop
local function rest(loop)
  loop.idle = timer(IDLE, function()
    dismiss(loop)
  end)
end

--- What a loop may ask. Each gives an answer, or nil and a problem.
---@type table<string, fun(self: api.Loops, question: string): string?, string?>
local QUESTIONS = {
  call = function(self, question)
    local name, start = string.unpack("z", question)
    return self.service.call(name, question:sub(start))
  end,
  tokens = function(self)
    self.server.callers:catch_up_briefly()
    return ""
  end,
  script = function(self, question)
    local words = assert(schema.type("any"):unpack(question))
    local given = assert(schema.type("Script"):unpack(words[1]))
    -- Its thread loads a script again unless it is given the same table.
    local known = self.server:look(require("server.state").scripts.named, given.Name)
    local script = known and known.ModifyIndex == given.ModifyIndex and known or given
    local value, problem = require("server.scripts.threads").ask(self.server, script, table.unpack(words, 2))
    return value and schema.type("any"):pack(value), problem
  end,
  key = function(self, id)
    self.server.keyring:refresh()
    local key, problem = self.server.keyring:key(id ~= "" and id or nil)
    return key and key.id .. "\0" .. key.cipher, problem
  end,
}

---@param loop api.Loop
---@param kind string
---@param number integer
---@param question string
function Loops:answer(loop, kind, number, question)
  local ok, answer, problem = async.try(QUESTIONS[kind], self, question)
  if not ok then
    logger:error("request failed", "error", answer)
    answer, problem = nil, "internal error: " .. answer:match("[^\n]*")
  end
  if self.all[loop] then
    tell(loop, answer and "answer" or "problem", number, answer or problem)
  end
end

function Loops:publish()
  local count = 1
  for _ in pairs(self.all) do
    count = count + 1
  end
  metrics.gauge("drover.api.loops", count)
end

---@param loop api.Loop
---@param message string?
---@param session core.TlsSession?
function Loops:receive(loop, message, session)
  if not message then
    self.all[loop], loop.dismissed = nil, true
    loop.link:join()
    for _, settle in pairs(loop.loans) do
      settle(nil)
    end
    return self:publish()
  end
  local kind, number, start = HEAD:unpack(message)
  if QUESTIONS[kind] then
    async.spawn(self.answer, self, loop, kind, number, message:sub(start))
    return
  end
  loop.loans[number](kind == "back" and message:sub(start) or nil, session)
  loop.loans[number], loop.count = nil, loop.count - 1
  if loop.count == 0 then
    rest(loop)
  end
end

---@param common string the headers that every response has
---@return api.Loop?
function Loops:start(common)
  local server = self.server
  local briefing = { settings = server.settings, consuls = server.config.Consuls, leading = server.leading }
  local link, problem = thread.start("api.loop", json.encode(briefing) .. "\0" .. common)
  if not link then
    return logger:warn("cannot start another API loop", "error", problem)
  end
  local loop = { link = link, loans = {}, count = 0 }
  self.all[loop] = true
  rest(loop)
  link:listen(function(message, session)
    self:receive(loop, message, session)
  end)
  self:publish()
  return loop
end

--- The loop with the fewest connections, or a new one, if it would still have fewer than the main loop.
---@param connection net.Connection
---@param common string
---@return api.Loop?
function Loops:choose(connection, common)
  local recent, now = self.recent, sys.steady()
  if now - recent.since > RECENT then
    recent = { count = 0, since = now }
    self.recent = recent
  end
  recent.count, recent[connection] = recent.count + (recent[connection] and 0 or 1), true
  local best, spare = nil, (self.server.config.Server.NumAPILoops or sys.cpus()) - 1
  for loop in pairs(self.all) do
    if not loop.dismissed then
      best, spare = best and best.count <= loop.count and best or loop, spare - 1
    end
  end
  if not (best and best.count < math.min(recent.count - 1, MOST_LOANS)) then
    best = spare > 0 and recent.count > 1 and self:start(common) or nil
  end
  if best then
    recent.count, recent[connection] = recent.count - 1, nil
  end
  return best
end

--- Called by a connection's task between two requests. If a loop takes it, this returns when it is back.
---@param connection net.Connection
---@param common string
function Loops:offer(connection, common)
  local loop = self:choose(connection, common)
  local fd, session
  if loop then
    fd, session = connection:lend()
  end
  if not (loop and fd) then
    return
  end
  self.last_loan = self.last_loan + 1
  local number = self.last_loan
  loop.idle:close()
  metrics.count("drover.api.lent")
  tell(loop, "lend", number, tostring(fd), session)
  local _ <close> = timer(LEASE, function()
    if self.all[loop] then
      tell(loop, "recall", number)
    end
  end)
  local unread, returned = async.await(function(wake)
    loop.loans[number], loop.count, connection.on_end = wake, loop.count + 1, wake
    return function()
      connection.on_end = nil
      if loop.loans[number] and self.all[loop] then
        tell(loop, "drop", number)
      end
    end
  end)
  if unread then
    connection:take_back(unread, returned)
  else
    connection:close()
  end
end

--- Has each loop finish the requests that it has begun, and end. What they were told at their start is out of date.
function Loops:dismiss()
  for loop in pairs(self.all) do
    dismiss(loop)
  end
end

function Loops:close()
  for _, watcher in ipairs(self.watchers) do
    watcher:cancel()
  end
  for loop in pairs(self.all) do
    self.all[loop], loop.dismissed = nil, true
    tell(loop, "stop", 0)
    loop.link:join()
  end
end

---@param agent api.Agent
---@return api.Loops
function Loops.new(agent)
  local server = assert(agent.server)
  local self = setmetatable({
    agent = agent,
    server = server,
    service = require("api.service")(agent),
    all = {},
    recent = { count = 0, since = 0 },
    last_loan = 0,
    watchers = {},
  }, Loops)
  for position, signal in ipairs({ server.changed, server.keyring.changed }) do
    self.watchers[position] = async.spawn(function()
      while true do
        signal:wait()
        self:dismiss()
      end
    end)
  end
  return self
end

return Loops
