local Yard = require("tests.lib.yard")
local cluster = require("tests.lib.cluster")
local tables = require("util.tables")
local test = require("tests.lib.test")

local SERVICES_PREEMPT = "-preempt-service-scheduler=true"

--- The jobs that have lost an allocation, once for each.
local function evicted(yard)
  local names = {}
  for _, alloc in ipairs(yard.server:get("/v1/allocations")) do
    names[#names + 1] = alloc.DesiredStatus == "evict" and alloc.JobID or nil
  end
  table.sort(names)
  return table.concat(names, " ")
end

test.case("a system job evicts the lowest priority first, and the evicted come back", function()
  local yard = Yard.new({ {} })
  local low = yard:place("low", { "memory = 1000", priority = 20 })[1]
  yard:place("middle", { "memory = 1000", priority = 30 })
  yard:place("near", { "memory = 2000", priority = 41 })
  test.equal(yard:run("huge", { "memory = 2001", type = "system" }).DimensionExhausted, { memory = 1 })
  yard:stop("huge")

  local spec = { "memory = 1000", type = "system" }
  local planned =
    yard.server:cli({ "job", "plan", "-" }, { stdin = Yard.job("daemon", spec), code = 1 }).stdout
  assert(planned:find("Preemptions:.*" .. low.ID:sub(1, 8)), planned)
  test.equal(evicted(yard), "")

  yard:run("daemon", spec)
  local winner, loser = yard:allocs("daemon")[1], yard:allocs("low", "evict")[1]
  test.equal(evicted(yard), "low")
  test.equal({ winner.PreemptedAllocations, loser.PreemptedByAllocation }, { { low.ID }, winner.ID })
  test.contains(yard.server:cli({ "alloc", "status", low.ID }).stdout, "Preempted by alloc ID " .. winner.ID)
  test.wait_for("the evicted job to be blocked", function()
    local evals = yard.server:get("/v1/job/low/evaluations")
    return tables.find(evals, "TriggeredBy", "preemption") and tables.find(evals, "Status", "blocked")
  end)
  yard.fleet:finish({ loser })
  yard:stop("daemon")
  yard:wait_placed("low")
end)

test.case("services evict once they may: the closest fit, and a port's holder", function()
  local yard = Yard.new({ {} })
  for name, memory in pairs({ large = 2400, right = 1000, small = 300 }) do
    yard:place(name, { "memory = " .. memory, priority = 40 })
  end
  yard:place("web", { "memory = 300", priority = 40, port = 80 })
  assert(yard:run("first", { "memory = 1000" }), "a service evicted by default")
  yard:configure(SERVICES_PREEMPT)
  if cluster.subject == "nomad" then -- it does not wake evaluations for a change of settings
    yard.server:cli({ "job", "eval", "-detach", "first" })
  end
  yard:wait_placed("first")
  test.equal(evicted(yard), "right")
  local _, eval = yard:run("proxy", { "memory = 100", port = 80 })
  test.equal(#yard:allocs("web", "evict"), 1)
  if cluster.subject == "drover" then -- Nomad sometimes takes a second one too
    test.equal({ eval.PlanAnnotations.DesiredTGUpdates.g.Preemptions, evicted(yard) }, { 1, "right web" })
  end
end)

test.case("copies take the lowest priority in the cluster, as it is after an update", function()
  cluster.only_drover("Nomad does not wake a blocked job for a lowered priority")
  local yard = Yard.new({ {}, {}, {} })
  yard:configure(SERVICES_PREEMPT)
  for number, priority in ipairs({ 10, 30, 20 }) do
    yard:place("on" .. number, { "memory = 2000", count = 2, on = number, priority = priority })
  end
  yard:place("on1", { "memory = 2000", count = 2, on = 1, priority = 45 })
  test.equal(#yard:place("wide", { "memory = 2000", count = 3 }), 3)
  test.equal(evicted(yard), "on2 on3 on3")
  local winner = yard:allocs("wide")[1]
  test.contains(
    yard.server:cli({ "alloc", "status", winner.ID }).stdout,
    winner.PreemptedAllocations[1]:sub(1, 8)
  )

  test.equal(yard:run("wide", { "memory = 2000", count = 6 }).CoalescedFailures, 1)
  test.equal(evicted(yard), "on2 on2 on3 on3")
  yard:place("on1", { "memory = 2000", count = 2, on = 1, priority = 40 })
  yard:wait_placed("wide", 6)
end)

test.case("cores and devices are taken from their holders", function()
  local gpu = { Vendor = "v", Type = "gpu", Name = "m", Instances = { { ID = "g1", Healthy = true } } }
  local yard = Yard.new({ { devices = { gpu } } })
  yard:configure(SERVICES_PREEMPT)
  yard:place("idle", { priority = 10 })
  yard:place("render", { 'device "gpu" {}', priority = 20 })
  yard:place("train", { 'device "gpu" {}' })
  test.equal(evicted(yard), "render")
  yard:place("pinned", { "cores = 2", priority = 20 })
  yard:place("urgent", { "cores = 2" })
  test.equal(evicted(yard), cluster.subject == "nomad" and "idle pinned render" or "pinned render")
end)

test.case("the winner starts only when the evicted task has ended", function()
  local agent = cluster.dev()
  local slow = "trap 'sleep 1; echo ended >> $DIR/log; exit' TERM INT; echo up >> $DIR/log; sleep 600 & wait"
  agent:run(Yard.job("low", { "memory = 3000", priority = 10, script = slow }))
  test.wait_for("the first task", function()
    return agent:lines("log")[1]
  end)
  agent:run(
    Yard.job("high", { "memory = 3000", type = "system", script = "echo won >> $DIR/log; sleep 600" })
  )
  test.wait_for("both tasks", function()
    return agent:lines("log")[3]
  end)
  test.equal(agent:lines("log"), { "up", "ended", "won" })
end)

return test.run()
