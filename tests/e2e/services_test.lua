--- The catalogue of services, their checks, and what follows from those.
local cluster = require("tests.lib.cluster")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

local PORT = block("network", block('port "http"'))
local SERVE = "echo $$ >> $DIR/pids; exec busybox httpd -f -p $NOMAD_ADDR_http -h $DIR"
local QUICK = block("update", 'min_healthy_time = "200ms"')

local function service(name, ...)
  return block("service", ('name = "%s"'):format(name), 'provider = "nomad"', 'port = "http"', ...)
end

local function check(...)
  return block("check", 'type = "http"', 'path = "/page"', 'interval = "1s"', 'timeout = "1s"', ...)
end

local function instances(agent, name, count)
  return test.wait_for(("%d instances of %s"):format(count, name), function()
    local found = agent:get("/v1/service/" .. name)
    return #found == count and found
  end)
end

local function wait_checks(agent, alloc, status)
  return test.wait_for("the check to be a " .. status, function()
    local _, result = next((assert(agent.client.Allocations.Checks({ AllocID = alloc.ID }))))
    return result.Status == status and result
  end)
end

for _, kinds in ipairs({ {}, { "drover", "nomad" }, { "nomad", "drover" } }) do
  local name = kinds[1] and (", with %s's server and %s's client"):format(kinds[1], kinds[2]) or ""
  test.case("entries follow their tasks, also across a crash of the client" .. name, function()
    if kinds[1] then
      cluster.only_drover("it names both programs")
    end
    local server = cluster.server({ program = kinds[1] })
    local client = cluster.client(server, { program = kinds[2] })
    local own = service("api", 'tags = ["copy-${NOMAD_ALLOC_INDEX}", "${node.unique.name}"]')
    server:run(job("web", group("g", "count = 2", PORT, service("whole"), task("t", nil, own))))
    local allocs, entries = server:wait_allocs("web", "running", 2), instances(server, "api", 2)
    local entry = tables.find(entries, "AllocID", allocs[1].ID)
    local port = server:get("/v1/allocation/" .. allocs[1].ID).AllocatedResources.Shared.Ports[1]
    test.equal(
      { entry.Address, entry.Port, entry.Tags },
      { port.HostIP, port.Value, { "copy-0", client.name } }
    )
    test.equal(entry.ID, ("_nomad-task-%s-t-api-http"):format(allocs[1].ID))
    instances(server, "whole", 2)
    test.equal({
      #server:get("/v1/job/web/services"),
      #server:get(("/v1/allocation/%s/services"):format(allocs[1].ID)),
    }, { 4, 2 })
    test.equal(server:get("/v1/service/api?choose=1%7Ckey"), server:get("/v1/service/api?choose=1%7Ckey"))
    test.equal(#server:get("/v1/service/api?choose=1%7Ckey"), 1)
    test.contains(server:cli({ "service", "list" }).stdout, ("[%s,copy-0,copy-1]"):format(client.name))
    test.contains(server:cli({ "service", "info", "api" }).stdout, ("%s:%d"):format(port.HostIP, port.Value))

    client:kill()
    server:cli({ "service", "delete", "api", entry.ID })
    instances(server, "api", 1)
    client:start()
    instances(server, "api", 2)
    server:cli({ "job", "stop", "-detach", "web" })
    instances(server, "api", 0)
    instances(server, "whole", 0)
  end)
end

test.case("a deployment waits for checks, and a canary has its own tags", function()
  local agent = cluster.dev()
  local function web(version)
    local own = service("api", 'tags = ["live"]', 'canary_tags = ["trial"]', check())
    local update = block("update", 'min_healthy_time = "200ms"', "canary = 1")
    return job("web", group("g", PORT, update, task("t", SERVE, own, block("env", "V = " .. version))))
  end
  agent:run(web(0))
  local alloc = agent:wait_allocs("web", "running")[1]
  test.wait_for("the server to listen", function()
    return wait_checks(agent, alloc, "failure").StatusCode == 404
  end)
  test.equal(agent:get("/v1/job/web/deployment").TaskGroups.g.HealthyAllocs, 0)
  agent:write("page", "")
  test.equal(wait_checks(agent, alloc, "success").Output, "nomad: http ok")
  test.equal(select(2, next(agent:get(("/v1/allocation/%s/checks"):format(alloc.ID)))).Status, "success")
  test.contains(agent:cli({ "alloc", "checks", alloc.ID }).stdout, "healthiness")
  test.contains(agent:cli({ "alloc", "status", alloc.ID }).stdout, "healthiness  success")
  test.wait_for("the deployment", function()
    return agent:get("/v1/job/web/deployment").Status == "successful"
  end)

  agent:run(web(1))
  local canary = agent:wait_allocs("web", "running", 2)[2]
  test.equal(tables.find(instances(agent, "api", 2), "AllocID", canary.ID).Tags, { "trial" })
  test.wait_for("the promotion", function()
    return agent.client.Deployment.Promote({
      DeploymentID = agent:get("/v1/job/web/deployment").ID,
      All = true,
    })
  end)
  test.wait_for("the canary's tags to change", function()
    return instances(agent, "api", 1)[1].Tags[1] == "live"
  end)
end)

test.case("a check that deployments ignore does not hold one up", function()
  local agent = cluster.dev()
  agent:run(job("web", group("g", PORT, QUICK, service("api", check('on_update = "ignore"')), task("t"))))
  test.equal(wait_checks(agent, agent:wait_allocs("web", "running")[1], "failure").Mode, "readiness")
  test.wait_for("the deployment", function()
    return agent:get("/v1/job/web/deployment").Status == "successful"
  end)
end)

test.case("check_restart restarts a task, which counts against its restart policy", function()
  local agent = cluster.dev()
  local rules = block("restart", "attempts = 1", 'delay = "100ms"', 'mode = "fail"')
  local failing = service("api", check(block("check_restart", "limit = 2", 'grace = "500ms"')))
  agent:run(job("web", group("g", PORT, rules, task("t", SERVE, failing))))
  test.equal(agent:wait_allocs("web", "failed")[1].TaskStates.t.Restarts, 1)
  test.equal(#agent:lines("pids"), 2)
  instances(agent, "api", 0)
end)

test.case("a group's check restarts all its tasks", function()
  local agent = cluster.dev()
  local rules = block("restart", "attempts = 9", 'delay = "100ms"')
  local closed =
    block("check", 'type = "tcp"', 'interval = "1s"', 'timeout = "1s"', "check_restart { limit = 1 }")
  agent:run(job("web", group("g", PORT, rules, service("api", closed), task("t"), task("other"))))
  test.wait_for("both tasks to restart", function()
    local states = agent:allocs("web")[1].TaskStates
    return states.t.Restarts > 0 and states.other.Restarts > 0
  end)
end)

test.case("a poststop task and its checks do not hold up a deployment", function()
  cluster.only_drover("Nomad waits for the checks")
  local agent = cluster.dev()
  local last = task("last", "true", block("lifecycle", 'hook = "poststop"'), service("api", check()))
  agent:run(job("web", group("g", PORT, QUICK, task("t"), last)))
  test.wait_for("the deployment", function()
    return agent:get("/v1/job/web/deployment").Status == "successful"
  end)
end)

test.case("an entry goes before the shutdown delay starts", function()
  local agent = cluster.dev()
  agent:run(job("web", group("g", PORT, 'shutdown_delay = "10m"', service("api"), task("t", SERVE))))
  instances(agent, "api", 1)
  agent:wait_allocs("web", "running")
  agent:cli({ "job", "stop", "-detach", "web" })
  instances(agent, "api", 0)
  assert(cluster.is_running(agent:lines("pids")[1]))
  agent:kill()
end)

return test.run()
