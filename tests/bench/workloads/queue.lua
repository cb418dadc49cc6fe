--- What a long batch queue costs while it waits.
local async = require("async")
local copies = require("tests.bench.copies")
local duration = require("util.duration")
local json = require("json")
local measure = require("tests.bench.measure")
local sys = require("core.sys")

local JOBS, CAP, NODES, AT_ONCE, IDLE_SECONDS = 100000, 10, 10, 32, 30

local TASK = { Name = "t", Driver = "raw_exec", Config = { command = "/bin/true" } }
local PARENT = {
  ID = "work",
  Type = "batch",
  ParameterizedJob = { Payload = "optional" },
  Queue = { Name = "line" },
  TaskGroups = { { Name = "g", Tasks = { TASK } } },
}

--- As a percentage of one core.
local function idle_cpu(agent, seconds)
  measure.idle_memory(agent)
  local before = measure.cpu(agent)
  async.sleep(seconds * duration.SECOND)
  return (measure.cpu(agent) - before) / seconds * 100
end

local function dispatch(agent, priority)
  return assert(agent.client.Job.Dispatch({ JobID = "work", Priority = priority }))
end

local function wait_for_eval(agent, dispatched)
  agent:poll("the evaluations were done", function()
    return assert(agent.client.Eval.GetEval({ EvalID = dispatched.EvalID })).Status == "complete"
  end)
end

--- Ends one job, and checks that the most urgent takes its place.
local function check_turn(agent, nodes, count)
  local urgent, allocs = dispatch(agent, 90).DispatchedJobID, assert(agent.client.Alloc.List({}))
  assert(#allocs == CAP, ("%d jobs have started"):format(#allocs))
  nodes:finish({ allocs[1] })
  agent:poll("the next job started", function()
    return assert(agent.client.Job.Allocations({ JobID = urgent }))[1]
  end)
  local queue = assert(agent.client.Queue.Get({ Name = "line" }))
  assert(queue.Running == CAP and queue.Waiting == count - CAP, "the queue has lost count")
end

return {
  alone = true,
  figures = {
    { key = "rate", label = "Queue: dispatches", unit = "1/s", higher = true },
    { key = "before", label = "Queue: processor while it is empty", unit = "%" },
    { key = "after", label = "Queue: processor while 100,000 wait", unit = "%", at_most = 0.5 },
    { key = "collection", label = "Queue: processor for one collection", unit = "ms" },
    { key = "why", label = "Queue: job why for the last in line", unit = "ms", at_most = 100 },
  },
  run = function(subject, scale)
    local agent <close> = subject:agent("server"):start()
    agent:wait_until_ready()
    local nodes <close> = copies.fleet(NODES)
    local count, seconds =
      math.max(math.ceil(JOBS * scale), 2 * CAP), math.ceil(IDLE_SECONDS * math.min(scale, 1))
    assert(agent.client.Queue.Apply({ Name = "line", MaxRunning = CAP }))
    assert(agent:submit(json.encode({ Job = PARENT })))
    local result, began = { before = idle_cpu(agent, seconds) }, sys.steady()
    measure.in_parallel(AT_ONCE, count - 1, function(number)
      dispatch(agent, 10 + number % 50)
    end)
    local last = dispatch(agent, 1)
    wait_for_eval(agent, last)
    result.rate = count / measure.ms_since(began) * 1000

    result.after = idle_cpu(agent, seconds)
    result.why = measure.median(5, function()
      local asked = sys.steady()
      local why = assert(agent.client.Job.Why({ JobID = last.DispatchedJobID }))
      local took, place = measure.ms_since(asked), ("position %d of %d"):format(count - CAP, count - CAP)
      assert(why.Reasons[1].Message:find(place, 1, true), why.Reasons[1].Message)
      return took
    end)
    local spent = measure.cpu(agent)
    assert(agent.client.System.GarbageCollect({}))
    result.collection = (measure.cpu(agent) - spent) * 1000
    check_turn(agent, nodes, count)
    return result
  end,
}
