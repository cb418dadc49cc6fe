-- The broker on a store of its own, with a clock that stands still and schedulers that only note what they get.
local Broker = require("server.broker")
local async = require("async")
local duration = require("util.duration")
local keys = require("server.state.keys")
local replica = require("tests.lib.replica")
local schema = require("schema")
local sys = require("core.sys")
local test = require("tests.lib.test")

local Server = { look = require("server.access").look }
Server.__index = Server

function Server:follow(_, reader)
  self.reader = reader
  async.signal():wait()
end

--- Queues evaluations, each of a job of its own, as one write.
function Server:queue(count, trigger, priority)
  local ticket = schema
    .type("EvalTicket")
    :pack({ ID = "########", JobID = "########", TriggeredBy = trigger, Priority = priority })
  local outcome = self.store:write(([[
    for number = %d, %d do
      local id = ("%%08d"):format(number)
      txn:put(%q .. ("%%016x\0%%s\0"):format(txn:index(), id), (string.gsub(%q, "########", id)))
    end
    return true]]):format(self.queued + 1, self.queued + count, keys.eval_queue(), ticket))
  test.equal(outcome, "ok")
  self.queued = self.queued + count
  self:look(self.reader)
end

local function start()
  local store, steady = assert(replica.open({ dir = test.directory() })), sys.steady
  local self = setmetatable({ store = store, replica = store.core, settings = {}, queued = 0 }, Server)
  self.given, self.room, self.now = {}, math.maxinteger, steady()
  self.schedulers = {
    free = function()
      return #self.given < self.room or nil
    end,
    give = function(_, _, ticket)
      table.insert(self.given, tonumber(ticket.ID))
    end,
  }
  local task = async.spawn(Broker.run, self)
  async.pause()
  self:look(self.reader)
  rawset(sys, "steady", function()
    return self.now
  end)
  test.cleanup(function()
    rawset(sys, "steady", steady)
    task:cancel()
    task:join()
    local _ <close> = store
  end)
  return self
end

test.case("a burst of jobs is evaluated after a lull, and a few jobs or an urgent one at once", function()
  local server = start()
  server:queue(7, "job-register", 50)
  test.equal(#server.given, 7)
  server:queue(8, "job-register", 50)
  server:queue(1, "job-register", 60)
  test.equal({ #server.given, server.given[8] }, { 8, 16 })
  server.now = server.now + duration.SECOND
  while #server.given < 16 do
    async.sleep(duration.MILLISECOND)
  end
end)

test.case("a burst holds up no failure's evaluation, and none for long", function()
  local server = start()
  server:queue(8, "job-register", 50)
  server:queue(1, "alloc-failure", 50)
  test.equal(#server.given, 9)
  server:queue(8, "job-register", 50)
  test.equal(#server.given, 9)
  server.now = server.now + 5 * duration.SECOND
  server:queue(8, "job-register", 50)
  test.equal(#server.given, 17)
end)

test.case("the end of a long queue stays in the store, and is given out once, in order", function()
  local server = start()
  server.room = 0
  server:queue(50500, "node-update", 50)
  server:queue(5, "node-update", 50)
  test.equal(server.broker:depths().ready, 50000)
  server.room = math.maxinteger
  server.broker:dispense()
  server.broker:dispense()
  server:queue(1, "node-update", 50)
  test.equal(#server.given, 50506)
  for position, number in ipairs(server.given) do
    assert(position == number, position)
  end
end)

return test.run()
