--- Restarting and stopping on an operator's word: delays, questions, and batch jobs.
local async = require("async")
local cluster = require("tests.lib.cluster")
local duration = require("util.duration")
local probe = require("tests.lib.task_probe")
local process = require("process")
local sys = require("core.sys")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task
local NO_DEPLOYMENT = block("update", "max_parallel = 0")
local STORY = 'for s in INT TERM; do trap "echo $s >> $DIR/story; exit" $s; done; echo up >> $DIR/story; '
  .. "while :; do sleep 0.02; done"

local function wait_instances(agent, count)
  test.wait_for(count .. " instances", function()
    return #agent:get("/v1/service/api") == count
  end)
end

test.case("a restart withdraws the group's services, and waits out its shutdown delay", function()
  local agent, service = cluster.dev(), block("service", 'name = "api"', 'provider = "nomad"')
  agent:run(job("j", group("g", NO_DEPLOYMENT, 'shutdown_delay = "2s"', service, task("t", STORY))))
  local alloc = agent:wait_allocs("j", "running")[1]
  probe.lines(agent, "story", 1)
  wait_instances(agent, 1)
  local began = sys.steady()
  local restart <close> = async.spawn(agent.cli, agent, { "alloc", "restart", alloc.ID })
  wait_instances(agent, 0)
  test.equal(agent:lines("story"), { "up" })
  restart:join()
  assert(sys.steady() - began >= 2 * duration.SECOND, "the delay was cut short")
  test.equal(probe.lines(agent, "story", 3), { "up", "INT", "up" })
  wait_instances(agent, 1)
end)

test.case("delays are skipped on request, and follow an update in place", function()
  cluster.only_drover("Nomad keeps the group's delay, and the task's first kill_signal")
  local agent = cluster.dev()
  local function version(group_delay, ...)
    local delay = ('shutdown_delay = "%s"'):format(group_delay)
    agent:wait_eval(agent:run(job("j", group("g", NO_DEPLOYMENT, delay, task("t", STORY, ...)))))
  end
  version("1h", 'shutdown_delay = "1h"')
  local alloc = agent:wait_allocs("j", "running")[1]
  probe.lines(agent, "story", 1)
  agent:cli({ "job", "restart", "-yes", "-no-shutdown-delay", "j" })
  probe.lines(agent, "story", 3)
  version("0s", 'kill_signal = "SIGTERM"')
  agent:cli({ "job", "stop", "-detach", "j" })
  test.equal(agent:wait_allocs("j", "complete")[1].ID, alloc.ID)
  test.equal(agent:lines("story"), { "up", "INT", "up", "TERM" })
end)

test.case("-reschedule replaces a batch allocation, whatever its reschedule block says", function()
  local agent = cluster.dev()
  agent:run(job("j", 'type = "batch"', group("g", probe.ONCE, task("t"))))
  local old = agent:wait_allocs("j", "running")[1]
  agent:cli({ "job", "restart", "-yes", "-reschedule", "j" })
  assert(agent:wait_allocs("j", "running")[1].ID ~= old.ID)
end)

test.case("on a terminal, job restart asks between batches and after an error", function()
  local agent = cluster.dev()
  local init = task("init", "echo init >> $DIR/inits", block("lifecycle", 'hook = "prestart"'))
  agent:run(job("j", group("g", "count = 3", NO_DEPLOYMENT, init, task("t"))))
  agent:wait_allocs("j", "running", 3)
  local function restart(flags, answers)
    local command = ("%s job restart -address %s %s j"):format(cluster.DROVER, agent.address, flags)
    return assert(process.run({ "script", "-qec", command, "/dev/null" }, { stdin = answers }))
  end
  local function wait_restarts(total)
    test.wait_for(total .. " restarts", function()
      local sum = 0
      for _, alloc in ipairs(agent:allocs("j")) do
        sum = sum + alloc.TaskStates.t.Restarts
        assert(alloc.TaskStates.t.State == "running")
      end
      return sum == total
    end)
  end
  wait_restarts(0)
  test.contains(restart("-batch-wait ask", "y\nn\n").stdout, "Job restart canceled")
  wait_restarts(2)
  local result = restart("-batch-wait ask -all-tasks", "10ms\n")
  test.equal({ result.code, select(2, result.stdout:gsub("Waiting 10ms", "")) }, { 0, 2 })
  wait_restarts(5)
  probe.lines(agent, "inits", 6)

  result = restart("-task init", "y\n\n")
  test.equal({ result.code, select(2, result.stdout:gsub("Task not running", "")) }, { 1, 2 })
end)

return test.run()
