local async = require("async")
local sys = require("core.sys")
local test = require("tests.lib.test")

local MS, FOREVER = 1000000, 3600 * 1000000000

test.case("a task's results and errors reach whoever joins it", function()
  test.equal({ async.spawn(math.max, 1, 2):join() }, { 2 })
  local task = async.spawn(error, "broken")
  test.raises("broken", task.join, task)
end)

test.case("sleep is never short", function()
  for _ = 1, 20 do
    local began = sys.steady()
    async.sleep(MS)
    assert(sys.steady() - began >= MS)
  end
end)

test.case("cancelling runs the task's clean-up, also through try", function()
  local cleaned, carried_on = false, false
  local task = async.spawn(function()
    local _ <close> = async.defer(function()
      cleaned = true
    end)
    async.try(async.sleep, FOREVER)
    carried_on = true
  end)
  async.pause()
  task:cancel()
  task:join()
  test.equal({ cleaned, carried_on }, { true, false })
end)

test.case("a value that woke a task is not lost to a later cancellation", function()
  local queue, got = async.queue(), {}
  local task = async.spawn(function()
    while true do
      table.insert(got, queue:pop())
    end
  end)
  async.pause()
  queue:push("first")
  task:cancel()
  task:join()
  test.equal(got, { "first" })
end)

test.case("a parked task is woken once, can be cancelled, and is not woken from a later wait", function()
  local spot, other, woken = {}, {}, 0
  local task = async.spawn(function()
    for _, each in ipairs({ spot, other }) do
      async.park(each)
      woken = woken + 1
    end
  end)
  async.pause()
  async.unpark(spot)
  async.unpark(spot)
  async.pause()
  async.unpark(spot)
  async.pause()
  task:cancel()
  async.unpark(other)
  task:join()
  test.equal(woken, 1)
end)

test.case("timeout gives the results, or cancels the body", function()
  local function answer()
    return 4, 2
  end
  test.equal({ async.timeout(FOREVER, answer) }, { true, 4, 2 })
  local ended = async.signal()
  local function stuck()
    local _ <close> = async.defer(function()
      ended:notify()
    end)
    async.sleep(FOREVER)
  end
  test.equal({ async.timeout(MS, stuck) }, { false })
  test.equal(ended:wait(), true)
end)

test.case("a signal's wait can time out", function()
  test.equal(async.signal():wait(MS), false)
end)

test.case("busy tasks do not starve the loop", function()
  local _ <close> = async.spawn(function()
    while true do
      async.pause()
    end
  end)
  test.equal(async.signal():wait(MS), false)
end)

return test.run()
