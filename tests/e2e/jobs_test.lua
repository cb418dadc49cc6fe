--- The life of service and batch jobs: placing, updating, waiting for room, failing and stopping.
local cluster = require("tests.lib.cluster")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task
local AT_ONCE = block("update", "max_parallel = 0")

local function field(list, name)
  return tables.map(list, function(item)
    return item[name]
  end)
end

local function wanted(agent, id)
  return tables.filter(agent:allocs(id), function(alloc)
    return alloc.DesiredStatus == "run"
  end)
end

test.case("a change is made in place or by replacement, and an unchanged job has no new version", function()
  local agent = cluster.dev()
  local function web(count, greeting, ...)
    return job(
      "web",
      group(
        "g",
        AT_ONCE,
        "count = " .. count,
        task("t", nil, block("env", ('SAY = "%s"'):format(greeting))),
        ...
      )
    )
  end
  agent:run(web(2, "hello"))
  local first = field(agent:wait_allocs("web", "running", 2), "ID")
  agent:wait_eval(agent:run(web(2, "hello")))
  test.equal(agent:get("/v1/job/web").Version, 0)

  agent:wait_eval(agent:run(web(3, "hello", block("restart", "attempts = 7"))))
  local grown = agent:wait_allocs("web", "running", 3)
  test.equal({ grown[1].ID, grown[2].ID }, first)
  test.equal(field(grown, "JobVersion"), { 1, 1, 1 })
  test.equal(agent:get("/v1/allocation/" .. first[1]).Job.TaskGroups[1].RestartPolicy.Attempts, 7)

  agent:run(web(2, "bye"))
  agent:wait_allocs("web", "complete", 3)
  local replaced = agent:wait_allocs("web", "running", 2)
  test.equal(field(replaced, "Name"), { "web.g[0]", "web.g[1]" })
  test.equal(agent:get("/v1/allocation/" .. replaced[1].ID).PreviousAllocation, first[1])
  local counts = agent:get("/v1/job/web/summary").Summary.g
  test.equal({ counts.Running, counts.Complete, counts.Starting, counts.Queued }, { 2, 3, 0, 0 })
end)

test.case("a replacement takes over its predecessor's static port and memory", function()
  local agent = cluster.dev()
  local function web(version)
    local resources = block("resources", "cpu = 20", "memory = 3000")
    return job(
      "web",
      group(
        "g",
        AT_ONCE,
        block("network", block('port "p"', "static = 8080")),
        task("t", "exec sleep 60" .. version, resources)
      )
    )
  end
  agent:run(web(1))
  agent:wait_allocs("web", "running")
  test.equal(agent:wait_eval(agent:run(web(2))).FailedTGAllocs, nil)
  agent:wait_allocs("web", "complete")
  test.equal(agent:wait_allocs("web", "running")[1].JobVersion, 1)
  local rival =
    job("rival", group("g", "count = 2", block("network", block('port "p"', "static = 8080")), task("t")))
  test.contains(next(agent:wait_eval(agent:run(rival)).FailedTGAllocs.g.DimensionExhausted), "port collision")
end)

test.case("what does not fit waits in a blocked evaluation, and says why", function()
  local agent = cluster.dev()
  local function big(name, count)
    return job(
      name,
      group(
        "g",
        AT_ONCE,
        "count = " .. count,
        task("t", nil, block("resources", "cpu = 20", "memory = 1500"))
      )
    )
  end
  agent:run(big("first", 1))
  agent:wait_allocs("first", "running")
  local eval = agent:wait_eval(agent:run(big("second", 3)))
  local failure = eval.FailedTGAllocs.g
  test.equal(
    { failure.DimensionExhausted, failure.CoalescedFailures, eval.QueuedAllocations },
    { { memory = 1 }, 1, { g = 2 } }
  )
  test.equal(agent:get("/v1/evaluation/" .. eval.BlockedEval).Status, "blocked")
  test.equal(agent:get("/v1/job/second/summary").Summary.g.Queued, 2)

  agent:cli({ "job", "stop", "-detach", "first" })
  agent:wait_allocs("second", "running", 2)
  test.equal(agent:get("/v1/evaluation/" .. eval.BlockedEval).Status, "blocked")
  cluster.client(agent)
  agent:wait_allocs("second", "running", 3)
  test.wait_for("the blocked evaluation to end", function()
    return agent:get("/v1/evaluation/" .. eval.BlockedEval).Status == "complete"
  end)
  test.equal(agent:get("/v1/job/second/summary").Summary.g.Queued, 0)
end)

test.case("the deepest config that is accepted can be sent inside every other record", function()
  cluster.only_drover("Nomad has no such limit")
  local agent = cluster.dev()
  local function submit(depth)
    local config = '{"command":"/bin/true","args":' .. ("["):rep(depth - 1) .. ("]"):rep(depth - 1) .. "}"
    local tasks = ('[{"Name":"t","Driver":"raw_exec","Config":%s}]'):format(config)
    local groups = ('[{"Name":"g","RestartPolicy":{"Attempts":0},"Tasks":%s}]'):format(tasks)
    return agent:http(
      "PUT",
      "/v1/jobs",
      ('{"Job":{"ID":"deep","Type":"batch","TaskGroups":%s}}'):format(groups)
    )
  end
  local refusal = submit(65)
  test.equal(refusal.status, 400)
  test.contains(refusal.body, "nested more than 64 deep")
  test.equal(submit(64).status, 200)
  local alloc = test.wait_for("the client to judge it", function()
    return tables.find(agent:allocs("deep"), "ClientStatus", "failed")
  end)
  for _, path in ipairs({
    "job/deep/versions?diffs=true",
    "allocation/" .. alloc.ID,
    "node/" .. alloc.NodeID .. "/allocations",
  }) do
    test.contains(agent:http("GET", "/v1/" .. path).body, ("["):rep(63))
  end
end)

test.case("a plan tells what would happen, and changes nothing", function()
  local agent = cluster.dev()
  local function plan(count, memory)
    local text = job(
      "web",
      group("g", "count = " .. count, task("t", nil, block("resources", "cpu = 20", "memory = " .. memory)))
    )
    local body = agent:cli({ "job", "run", "-output", "-" }, { stdin = text }).stdout
    return agent:put("/v1/job/web/plan", body), text
  end
  local planned, text = plan(2, 2000)
  test.equal(planned.Annotations.DesiredTGUpdates.g.Place, 2)
  test.equal(plan(3, 2000).FailedTGAllocs.g.DimensionExhausted, { memory = 1 })
  test.equal(
    { agent:get("/v1/jobs"), agent:get("/v1/allocations"), agent:get("/v1/deployments") },
    { {}, {}, {} }
  )
  agent:run(text)
  local before = agent:wait_allocs("web", "running", 2)
  local counts = plan(2, 1000).Annotations.DesiredTGUpdates.g
  test.equal({ counts.DestructiveUpdate, counts.Ignore }, { 1, 1 })
  test.equal(field(wanted(agent, "web"), "ID"), field(before, "ID"))
end)

test.case("a constraint that no longer holds moves the allocation", function()
  local server = cluster.server()
  local clients = {}
  for _, rack in ipairs({ "a", "b" }) do
    clients[rack] =
      cluster.client(server, { config = block("client", block("meta", ('rack = "%s"'):format(rack))) })
  end
  for _, rack in ipairs({ "a", "b" }) do
    local constraint = block("constraint", 'attribute = "${meta.rack}"', ('value = "%s"'):format(rack))
    server:wait_eval(server:run(job("web", group("g", AT_ONCE, constraint, task("t")))))
    test.equal(field(wanted(server, "web"), "NodeID"), { clients[rack].node_id })
  end
end)

test.case("a failed allocation is rescheduled after its delay, as often as allowed", function()
  local agent = cluster.dev()
  local policy = block("reschedule", "attempts = 1", 'interval = "1h"', 'delay = "5s"', "unlimited = false")
  agent:run(
    job("once", 'type = "batch"', group("g", policy, block("restart", "attempts = 0"), task("t", "exit 3")))
  )
  local allocs = agent:wait_allocs("once", "failed", 2)
  test.equal(allocs[1].NextAllocation, allocs[2].ID)
  test.equal(allocs[2].RescheduleTracker.Events[1].PrevAllocID, allocs[1].ID)
  assert(allocs[2].CreateTime - allocs[1].TaskStates.t.FinishedAt > 3.5e9, "it did not wait")
  test.wait_for("the job to be dead", function()
    return agent:get("/v1/job/once").Status == "dead"
  end)
  agent:cli({ "job", "eval", "-force-reschedule", "once" })
  agent:wait_allocs("once", "failed", 3)
end)

test.case("a silent node's allocations are lost, and replaced elsewhere", function()
  local server =
    cluster.server({ config = block("server", 'min_heartbeat_ttl = "1s"', 'heartbeat_grace = "2s"') })
  local doomed = cluster.client(server)
  server:run(job("web", group("g", AT_ONCE, task("t"))))
  local first = server:wait_allocs("web", "running")[1]
  local spare = cluster.client(server)
  doomed:kill()
  test.equal(server:wait_allocs("web", "lost")[1].ID, first.ID)
  test.equal(server:wait_allocs("web", "running")[1].NodeID, spare.node_id)
  test.equal(server:get("/v1/node/" .. doomed.node_id).Status, "down")
  doomed:start():wait_ready(server)
  test.equal(server:wait_allocs("web", "complete")[1].ID, first.ID)
end)

test.case(
  "a job that is purged and registered again starts afresh, and collection removes the rest",
  function()
    local agent = cluster.dev()
    local text = job("web", group("g", AT_ONCE, task("t")))
    agent:run(text)
    local old = agent:wait_allocs("web", "running")[1]
    agent:cli({ "job", "stop", "-purge", "web" })
    agent:run(text)
    assert(agent:wait_allocs("web", "running")[1].ID ~= old.ID)
    test.equal(#agent:get("/v1/job/web/versions").Versions, 1)
    test.equal(agent:get("/v1/job/web/summary").Summary.g.Complete, 0)
    agent:cli({ "job", "stop", "web" })
    test.wait_for("everything to be collected", function()
      agent:put("/v1/system/gc")
      return #agent:get("/v1/jobs") + #agent:get("/v1/allocations") + #agent:get("/v1/evaluations") == 0
    end)
  end
)

return test.run()
