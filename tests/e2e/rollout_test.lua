--- Deployments, system jobs, drains and disconnects, through real clients.
local cluster = require("tests.lib.cluster")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

local function versioned(name, kind, version, script, ...)
  local update = block("update", 'min_healthy_time = "200ms"', ...)
  local parts = {
    update,
    block("restart", "attempts = 0"),
    task("t", script, block("env", ('V = "%d"'):format(version))),
  }
  return job(
    name,
    ('type = "%s"'):format(kind),
    group("g", kind == "service" and "count = 2" or "", table.unpack(parts))
  )
end

local function deployment(agent, name, version, status)
  return test.wait_for(("version %d to be %s"):format(version, status), function()
    local found = tables.find(agent:get(("/v1/job/%s/deployments"):format(name)), "JobVersion", version)
    return assert(found.Status == status and found, found.StatusDescription)
  end, 60)
end

local function wait_versions(agent, name, want)
  test.wait_for("the versions that run", function()
    local versions = tables.map(agent:allocs(name, "running"), function(alloc)
      return alloc.JobVersion
    end)
    table.sort(versions)
    return test.equal(versions, want) or true
  end)
end

local function promote(agent, id)
  test.wait_for("the promotion", function()
    return agent.client.Deployment.Promote({ DeploymentID = id, All = true })
  end)
end

test.case("a canary runs beside the old version until it is promoted", function()
  local agent = cluster.dev()
  agent:run(versioned("web", "service", 0, nil, "canary = 1"))
  deployment(agent, "web", 0, "successful")
  test.equal(agent:get("/v1/job/web").Stable, true)
  agent:run(versioned("web", "service", 1, nil, "canary = 1"))
  wait_versions(agent, "web", { 0, 0, 1 })
  local trial = deployment(agent, "web", 1, "running")
  test.equal(trial.StatusDescription, "Deployment is running but requires manual promotion")
  promote(agent, trial.ID)
  local done = deployment(agent, "web", 1, "successful").TaskGroups.g
  test.equal({ done.DesiredTotal, done.PlacedAllocs, done.HealthyAllocs, done.Promoted }, { 2, 2, 2, true })
  wait_versions(agent, "web", { 1, 1 })
  assert(tables.find(agent:allocs("web", "running"), "ID", done.PlacedCanaries[1]), "the canary was replaced")
end)

test.case("a version that fails is reverted", function()
  local agent = cluster.dev()
  local rules = { "auto_revert = true", 'healthy_deadline = "5s"', 'progress_deadline = "6s"' }
  agent:run(versioned("web", "service", 0, nil, table.unpack(rules)))
  deployment(agent, "web", 0, "successful")
  agent:run(versioned("web", "service", 1, "exit 1", table.unpack(rules)))
  test.equal(
    deployment(agent, "web", 1, "failed").StatusDescription,
    "Failed due to progress deadline - rolling back to job version 0"
  )
  deployment(agent, "web", 2, "successful")
  wait_versions(agent, "web", { 2, 2 })
end)

test.case("a system job follows the nodes, and tries a version on a share of them", function()
  local server = cluster.server()
  cluster.client(server)
  server:run(versioned("logs", "system", 0, nil))
  deployment(server, "logs", 0, "successful")
  cluster.client(server)
  wait_versions(server, "logs", { 0, 0 })
  server:run(versioned("logs", "system", 1, nil, "canary = 50"))
  wait_versions(server, "logs", { 0, 1 })
  promote(server, deployment(server, "logs", 1, "running").ID)
  deployment(server, "logs", 1, "successful")
  wait_versions(server, "logs", { 1, 1 })
end)

test.case("a drain's deadline stops batch work, and can leave system jobs", function()
  local server = cluster.server()
  local old = cluster.client(server)
  for _, kind in ipairs({ "service", "batch", "system" }) do
    server:run(job(kind, ('type = "%s"'):format(kind), group("g", task("t"))))
    server:wait_allocs(kind, "running")
  end
  local new = cluster.client(server)
  local path = "/v1/node/" .. old.node_id
  server:put(
    path .. "/drain",
    { DrainSpec = { Deadline = 2000000000, IgnoreSystemJobs = true }, Meta = { why = "test" } }
  )
  assert(server:http("PUT", path .. "/eligibility", { Eligibility = "eligible" }).status >= 400)
  server:wait_allocs("service", "complete")
  test.equal(server:wait_allocs("service", "running")[1].NodeID, new.node_id)
  server:wait_allocs("batch", "complete")
  server:wait_allocs("system", "running", 2)
  local node = test.wait_for("the drain to end", function()
    return server:get(path).LastDrain.Status == "complete" and server:get(path)
  end)
  test.equal(
    { node.Drain, node.SchedulingEligibility, node.LastDrain.Meta },
    { false, "ineligible", { why = "test" } }
  )
  test.equal(#server:allocs("batch"), 1)
  test.equal(
    require("util.tables").find(node.Events, "Message", "Node drain complete").Details,
    { deadline_reached = "true" }
  )
end)

test.case("an allocation whose node comes back in time runs on", function()
  local server =
    cluster.server({ config = block("server", 'min_heartbeat_ttl = "1s"', 'heartbeat_grace = "2s"') })
  local flaky = cluster.client(server)
  for name, patience in pairs({ patient = "10m", hasty = "2s" }) do
    local rules = block("disconnect", ('lost_after = "%s"'):format(patience))
    server:run(job(name, group("g", block("update", "max_parallel = 0"), rules, task("t"))))
    server:wait_allocs(name, "running")
  end
  flaky:signal("SIGSTOP")
  local unknown = server:wait_allocs("patient", "unknown")[1]
  test.equal(server:get("/v1/node/" .. flaky.node_id).Status, "disconnected")
  test.equal(server:get("/v1/job/patient/summary").Summary.g.Unknown, 1)
  server:wait_allocs("hasty", "lost")
  flaky:signal("SIGCONT")
  test.equal(server:wait_allocs("patient", "running")[1].ID, unknown.ID)
  test.equal(#server:allocs("patient"), 1)
end)

return test.run()
