local Yard = require("tests.lib.yard")
local cluster = require("tests.lib.cluster")
local test = require("tests.lib.test")

local ROUTE = "/v1/operator/scheduler/configuration"

test.case("the settings are seeded once, and changed by check and set", function()
  local server = cluster.server({
    config = [[server { default_scheduler_config {
      scheduler_algorithm = "spread"
      preemption_config { batch_scheduler_enabled = true }
    } }]],
  })
  local seeded = server:get(ROUTE).SchedulerConfig
  test.equal(seeded.SchedulerAlgorithm, "spread")
  test.equal(seeded.PreemptionConfig, {
    BatchSchedulerEnabled = true,
    ServiceSchedulerEnabled = false,
    SysBatchSchedulerEnabled = false,
    SystemSchedulerEnabled = false,
  })
  test.equal(server:put(ROUTE .. "?cas=0", { PauseEvalBroker = true }).Updated, false)
  test.equal(server:http("PUT", ROUTE .. "?cas=x", { PauseEvalBroker = true }).status, 400)
  test.equal(server:http("PUT", ROUTE, { SchedulerAlgorithm = "x" }).body, "invalid scheduler algorithm: x")
  server:cli(
    { "operator", "scheduler", "set-config", "-check-index=1", "-pause-eval-broker=true" },
    { code = 1 }
  )
  test.equal(server:get(ROUTE).SchedulerConfig, seeded)

  server:cli({
    "operator",
    "scheduler",
    "set-config",
    "-check-index=" .. seeded.ModifyIndex,
    "-memory-oversubscription=true",
    "-preempt-batch-scheduler=false",
  })
  server:kill()
  server:start():wait_leader()
  local shown = server:cli({ "operator", "scheduler", "get-config" }).stdout
  test.contains(shown, "Scheduler Algorithm           = spread\nMemory Oversubscription       = true\n")
  test.contains(shown, "Preemption Batch Scheduler    = false")
  local index = server:get(ROUTE).SchedulerConfig.ModifyIndex
  test.equal(server:put(ROUTE .. "?cas=" .. index, { PauseEvalBroker = false }).Updated, true)
  local reset = server:get(ROUTE).SchedulerConfig
  test.equal({ reset.SchedulerAlgorithm, reset.CreateIndex }, { "binpack", seeded.CreateIndex })
end)

test.case("the algorithm, oversubscription and the pause take effect", function()
  local yard = Yard.new({ {}, {} })
  local size = { "cpu = 2000", "memory = 800", "memory_max = 900" }
  local function warnings()
    return yard.server:cli({ "job", "plan", "-" }, { stdin = Yard.job("new", size), code = 1 }).stdout
  end
  test.contains(warnings(), 'Memory oversubscription is not enabled; Task "g.t" memory_max')
  local one, two = yard:place("one", size)[1], yard:place("two", size)[1]
  test.equal({ two.NodeID, two.AllocatedResources.Tasks.t.Memory.MemoryMaxMB }, { one.NodeID, 0 })

  yard:configure("-scheduler-algorithm=spread", "-memory-oversubscription=true", "-pause-eval-broker=true")
  assert(not warnings():find("oversubscription"))
  local id = yard.server:run(Yard.job("three", size))
  warnings() -- long enough for a scheduler to have taken it
  test.equal(yard.server:get("/v1/evaluation/" .. id).Status, "pending")
  yard:configure("-pause-eval-broker=false")
  yard:wait_placed("three")
  local three = yard:allocs("three")[1]
  assert(three.NodeID ~= one.NodeID, "spread chose the busy node")
  test.equal(three.AllocatedResources.Tasks.t.Memory, { MemoryMB = 800, MemoryMaxMB = 900 })
end)

test.case("an evaluation is carried out though the later one that would stand for it has gone", function()
  local yard = Yard.new({ {} })
  local server, node = yard.server, yard:place("one", {})[1].NodeID
  yard:configure("-pause-eval-broker=true")
  local routine = server:put(("/v1/node/%s/evaluate"):format(node)).EvalIDs[1]
  local later = server:put("/v1/job/one/evaluate", { JobID = "one" }).EvalID
  server:cli({ "eval", "delete", "-yes", later })
  yard:configure("-pause-eval-broker=false")
  test.equal(server:wait_eval(routine).Status, "complete")
end)

test.case("a pool's own settings come first", function()
  cluster.only_drover("the free Nomad has none for pools")
  local yard = Yard.new({ {}, {} })
  local own = { SchedulerAlgorithm = "spread", MemoryOversubscriptionEnabled = true }
  yard.server:put("/v1/node/pools", { Name = "level", SchedulerConfiguration = own })
  local level <close> = require("tests.bench.fleet").register(2, function()
    return { cores = 4, memory_mb = 4000, pool = "level" }
  end, yard.server.ip)
  local size = { "memory_max = 900", top = 'node_pool = "level"' }
  local one, two = yard:place("one", size)[1], yard:place("two", size)[1]
  assert(level.nodes[one.NodeID] and one.NodeID ~= two.NodeID, "the pool was packed")
  test.equal(one.AllocatedResources.Tasks.t.Memory.MemoryMaxMB, 900)
  test.equal(yard:place("three", {})[1].NodeID, yard:place("four", {})[1].NodeID)
end)

test.case("rejected registration still lets jobs stop", function()
  cluster.only_drover("without ACLs, Nomad accepts jobs whatever the setting")
  local yard = Yard.new({ {} })
  yard:place("old", {})
  yard:configure("-reject-job-registration")
  local refused = yard.server:cli({ "job", "run", "-" }, { stdin = Yard.job("new", {}), code = 1 })
  test.contains(refused.stderr, "403 (job registration, dispatch, and scale are disabled")
  test.equal(
    yard.server:http("PUT", "/v1/job/old/scale", { Count = 2, Target = { Group = "g" } }).status,
    403
  )
  test.equal(yard.server:http("PUT", "/v1/job/old/dispatch", { JobID = "old" }).status, 403)
  yard:stop("old")
  test.equal(yard.server:http("PUT", "/v1/job/old/revert", { JobID = "old", JobVersion = 0 }).status, 403)
  yard:configure("-reject-job-registration=false")
  yard:place("new", {})
end)

return test.run()
