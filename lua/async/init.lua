--- Coroutines over the event loop.
---
--- A task runs until it waits. Waking one only queues it, so no task ever runs inside another's
--- call. Cancelling raises `async.CANCELLED` where the task waits; it cleans up with `<close>`
--- variables. An error ends that task alone, and is logged with its traceback.
local loop = require("core.loop")
local steady = require("core.sys").steady
local logger = require("log").named("lua")

local async = {}

--- In nanoseconds: how long tasks that give way may keep the loop from its events, at least and at most; and
--- the time over which `async.load` is taken.
local SLICE, LONGEST_SLICE, WINDOW = 2000000, 50000000, 100000000

--- The share of its latest time that this thread has spent in tasks.
async.load = 0.0

async.CANCELLED = setmetatable({}, {
  __tostring = function()
    return "cancelled"
  end,
})

---@class async.Task
---@field done boolean
---@field package coroutine thread
---@field package wait (function|table|false)? what ends the current wait
---@field package cancelled boolean? a cancellation that has not been raised yet
---@field package results table?
---@field package joiners table<function, true>?
local Task = {}
Task.__index = Task

---@type async.Task?
local current
---@type async.Task[]
local ready, ready_count = {}, 0
local stepping = false

--- The tasks that have given way, in order.
---@type async.Task[]
local later, later_first, later_last = {}, 1, 0
local slice_end = 0

---@param task async.Task
local function enqueue(task)
  ready_count = ready_count + 1
  ready[ready_count] = task
  if stepping then
    stepping = false
    loop.interrupt()
  end
end

--- A message handler for `xpcall` that adds a traceback, and lets a cancellation pass unchanged.
---@param problem any
---@return any
function async.traceback(problem)
  return problem == async.CANCELLED and problem or debug.traceback(tostring(problem), 2)
end

---@param ok boolean
---@param ... any
---@return boolean ok, any ...
local function pass_cancellation(ok, ...)
  if not ok and ... == async.CANCELLED then
    error(async.CANCELLED)
  end
  return ok, ...
end

--- As `pcall`, but the error has a traceback, and a cancellation is not caught.
---@param body function
---@param ... any
---@return boolean ok, any ...
function async.try(body, ...)
  return pass_cancellation(xpcall(body, async.traceback, ...))
end

---@param task async.Task
---@param results table what xpcall returned
local function finish(task, results)
  task.done, task.results = true, results
  if not results[1] and results[2] ~= async.CANCELLED and not task.joiners then
    logger:error("task failed", "error", results[2])
  end
  for wake in pairs(task.joiners or {}) do
    wake()
  end
end

--- Starts `body(...)` as a task, after the caller next waits.
---@param body function
---@param ... any
---@return async.Task
function async.spawn(body, ...)
  local task = setmetatable({ done = false }, Task)
  local arguments = table.pack(...)
  task.coroutine = coroutine.create(function()
    if task.cancelled then
      return finish(task, { false, async.CANCELLED, n = 2 })
    end
    finish(task, table.pack(xpcall(body, async.traceback, table.unpack(arguments, 1, arguments.n))))
  end)
  enqueue(task)
  return task
end

---@param task async.Task
local function raise_if_cancelled(task)
  if task.cancelled then
    task.cancelled = nil
    error(async.CANCELLED)
  end
end

local NO_VALUES = {}

---@alias async.Wake fun(...: any)
---@alias async.Undo function|{ close: function }|userdata

--- Waits until `wake` is called, and returns its arguments. `start` may return a function, or an
--- object with `close`, that undoes its work; that is called however the wait ends.
---@param start fun(wake: async.Wake): async.Undo?
---@return any ...
function async.await(start)
  local task = coroutine.isyieldable() and current
    or error("only a task can wait, and not under `require`", 2)
  if task.cancelled then
    raise_if_cancelled(task)
  end
  local suspended, values = false, nil
  local function wake(...)
    if task.wait == wake then
      task.wait, values = false, select("#", ...) == 0 and NO_VALUES or table.pack(...)
      if suspended then
        enqueue(task)
      end
    end
  end
  task.wait = wake
  local undo = start(wake)
  if task.wait then
    suspended = true
    coroutine.yield()
  end
  if undo and type(undo) == "function" then
    undo()
  elseif undo then
    undo:close()
  end
  if values == NO_VALUES then
    return
  elseif not values then
    raise_if_cancelled(task)
  end
  ---@cast values table
  return table.unpack(values, 1, values.n)
end

--- A cheaper `await`, for a place where one task at a time waits, and is given no values.
---@param spot { parked: async.Task? }
function async.park(spot)
  local task = coroutine.isyieldable() and current
    or error("only a task can wait, and not under `require`", 2)
  if task.cancelled then
    raise_if_cancelled(task)
  end
  task.wait, spot.parked = spot, task
  coroutine.yield()
  if task.wait == nil then
    raise_if_cancelled(task)
  end
end

--- Wakes the task that is parked there, if one is.
---@param spot { parked: async.Task? }
function async.unpark(spot)
  local task = spot.parked
  if task and task.wait == spot then
    task.wait = false
    enqueue(task)
  end
end

--- Ends the task at its current or next wait. It need not have ended when this returns.
function Task:cancel()
  if self.done then
    return
  end
  self.cancelled = true
  if self.wait and self ~= current then
    self.wait = nil
    enqueue(self)
  end
end
Task.__close = Task.cancel

---@param tasks async.Task[]
---@return integer which the first of them to have ended
local function first_done(tasks)
  while true do
    for which, task in ipairs(tasks) do
      if task.done then
        return which
      end
    end
    async.await(function(wake)
      for _, task in ipairs(tasks) do
        task.joiners = task.joiners or {}
        task.joiners[wake] = true
      end
      return function()
        for _, task in ipairs(tasks) do
          task.joiners[wake] = nil
        end
      end
    end)
  end
end

--- Waits for the task to end and returns its results, or none if it was cancelled. Its error is
--- raised again here.
---@return any ...
function Task:join()
  first_done({ self })
  local results = assert(self.results)
  if results[1] then
    return table.unpack(results, 2, results.n)
  elseif results[2] ~= async.CANCELLED then
    error(results[2], 0)
  end
end

--- Runs the functions side by side until one returns, and cancels the others.
---@param ... function
---@return integer which, any ... its position and its results
function async.race(...)
  local tasks = {}
  local _ <close> = async.defer(function()
    for _, task in ipairs(tasks) do
      task:cancel()
    end
  end)
  for which, body in ipairs({ ... }) do
    tasks[which] = async.spawn(body)
  end
  local which = first_done(tasks)
  return which, tasks[which]:join()
end

--- Runs the functions side by side, and waits for all of them.
---@param bodies function[]
function async.all(bodies)
  local tasks = {}
  local _ <close> = async.defer(function()
    for _, task in ipairs(tasks) do
      task:cancel()
    end
  end)
  for which, body in ipairs(bodies) do
    tasks[which] = async.spawn(body)
  end
  for _, task in ipairs(tasks) do
    task:join()
  end
end

---@param duration integer nanoseconds
function async.sleep(duration)
  async.await(function(wake)
    return loop.timer(duration, wake)
  end)
end

--- Lets other tasks, and then the loop, take a turn.
function async.pause()
  local task = current or error("only a task can wait", 2)
  enqueue(task)
  coroutine.yield()
  raise_if_cancelled(task)
end

--- For work that can wait. Unless the loop has time to spare, the caller goes on after the other tasks that have
--- given way, and after all that never do.
function async.give_way()
  if later_first <= later_last or steady() > slice_end then
    local task = current or error("only a task can wait", 2)
    later_last = later_last + 1
    later[later_last] = task
    coroutine.yield()
    raise_if_cancelled(task)
  end
end

---@param which integer
---@param ... any
---@return boolean, any ...
local function was_first(which, ...)
  return which == 1, ...
end

--- Runs `body`, cancelling it after `duration` nanoseconds.
---@param duration integer
---@param body function
---@return boolean in_time, any ... the results of `body`
function async.timeout(duration, body)
  return was_first(async.race(body, function()
    async.sleep(duration)
  end))
end

local Deferred = {
  __close = function(self)
    self[1]()
  end,
}

--- For clean-up at the end of a block: `local _ <close> = async.defer(function() ... end)`.
---@param action function
---@return table
function async.defer(action)
  return setmetatable({ action }, Deferred)
end

--- Something that tasks can wait for, any number of times.
---@class async.Signal
---@field package waiters table<function, true>
local Signal = {}
Signal.__index = Signal

---@return async.Signal
function async.signal()
  return setmetatable({ waiters = {} }, Signal)
end

--- Waits for the next `notify`, or at most `duration` nanoseconds.
---@param duration integer?
---@return boolean notified
function Signal:wait(duration)
  return async.await(function(wake)
    local timer = duration and loop.timer(duration, wake)
    self.waiters[wake] = true
    return function()
      self.waiters[wake] = nil
      if timer then
        timer:close()
      end
    end
  end) == true
end

--- Wakes every task that is waiting now.
function Signal:notify()
  for wake in pairs(self.waiters) do
    wake(true)
  end
end

--- Values handed from task to task, first in first out.
---@class async.Queue
---@field package first integer
---@field package last integer
---@field package added async.Signal
---@field package [integer] any
local Queue = {}
Queue.__index = Queue

---@return async.Queue
function async.queue()
  return setmetatable({ first = 1, last = 0, added = async.signal() }, Queue)
end

---@param value any
function Queue:push(value)
  self.last = self.last + 1
  self[self.last] = value
  self.added:notify()
end

--- Waits for a value.
---@return any
function Queue:pop()
  while self.first > self.last do
    self.added:wait()
  end
  local value = self[self.first]
  self[self.first], self.first = nil, self.first + 1
  return value
end

---@return any value the next that `pop` would give, if there is one
function Queue:peek()
  return self[self.first]
end

---@return integer
function Queue:size()
  return self.last - self.first + 1
end

--- Tasks woken meanwhile run too, but for a bounded number of rounds, so that I/O is not starved.
local function run_ready()
  for _ = 1, 4 do
    local batch, count = ready, ready_count
    if count == 0 then
      return
    end
    ready, ready_count = {}, 0
    for position = 1, count do
      current = batch[position]
      assert(coroutine.resume(current.coroutine))
    end
    current = nil
  end
end

--- Those that gave way get as much time as the others have just had, within bounds, so neither kind starves.
---@param began integer
---@return integer now
local function run_later(began)
  local now = steady()
  slice_end = now + math.max(SLICE, math.min(now - began, LONGEST_SLICE))
  while later_first <= later_last and now <= slice_end do
    current = later[later_first]
    later[later_first], later_first = nil, later_first + 1
    assert(coroutine.resume(current.coroutine))
    current, now = nil, steady()
  end
  if later_first > later_last then
    later_first, later_last = 1, 0
  end
  return now
end

local window_began, busy = steady(), 0

---@return boolean more whether a task can go on at once
local function run_round()
  local began = steady()
  slice_end = began + SLICE
  run_ready()
  local now = later_last > 0 and run_later(began) or steady()
  busy = busy + now - began
  if now - window_began >= WINDOW then
    async.load, window_began, busy = busy / (now - window_began), now, 0
  end
  return ready_count > 0 or later_last > 0
end

--- The life of a Lua state: runs `require(module)(...)` as a task until it returns.
---@param module string or the path of a file, if it has a slash
---@param ... string
---@return integer status
function async.main(module, ...)
  local task = async.spawn(function(...)
    return (module:find("/") and dofile(module) or require(module))(...)
  end, ...)
  task.joiners = {}
  local alive = true
  while true do
    local more = run_round()
    if task.done then
      return math.tointeger(task:join() or 0) or 0
    end
    assert(alive or more or loop.step(false), "every task waits, and nothing can wake one")
    stepping = not more and ready_count == 0
    alive = loop.step(stepping) or ready_count > 0
    stepping = false
  end
end

return async
