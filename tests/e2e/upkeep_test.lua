-- What operators do to running jobs and nodes.
local cluster = require("tests.lib.cluster")
local json = require("json")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task
local QUICK = block("update", 'min_healthy_time = "100ms"') .. block("migrate", 'min_healthy_time = "100ms"')
local RECORD_PID = "echo $$ >> $DIR/pids; exec sleep 600"

local function says(agent, args, text, options)
  local result = agent:cli(args, options)
  test.contains(result.stdout .. result.stderr, text)
end

local function first_pid(agent)
  return test.wait_for("the task to start", function()
    return agent:lines("pids")[1]
  end)
end

test.case("job restart restarts the named tasks, or replaces allocations", function()
  local agent = cluster.dev()
  agent:cli(
    { "job", "run", "-" },
    { stdin = job("web", QUICK, group("a", "count = 2", task("x"), task("y")), group("b", task("x"))) }
  )
  local function restart(...)
    return { "job", "restart", "-yes", table.unpack(tables.extend({ ... }, { "web" })) }
  end
  says(agent, restart("-task", "y", "-batch-size", "50%", "-batch-wait", "10ms"), "Waiting 10ms")
  test.wait_for("the restarts to be counted", function()
    for _, alloc in ipairs(agent:allocs("web")) do
      test.equal({ alloc.TaskStates.x.Restarts, (alloc.TaskStates.y or { Restarts = 1 }).Restarts }, { 0, 1 })
    end
    return true
  end)
  says(agent, restart("-reschedule", "-group", "b"), "replaced by")
  test.equal(#agent:allocs("web"), 4)
  agent:wait_allocs("web", "running", 3)
  says(agent, restart("-group", "c"), '"c" not found', { code = 1, program = cluster.DROVER })
  says(agent, restart("-group", "b", "-task", "y"), '"y"', { code = 1, program = cluster.DROVER })
  says(agent, restart("-batch-size", "0"), "greater than zero", { code = 1 })
  says(agent, { "job", "restart", "web" }, "not interactive", { code = 1, stdin = "" })

  agent:run(job("slow", block("update", 'min_healthy_time = "4m"'), group("g", task("t"))))
  agent:wait_allocs("slow", "running")
  says(agent, { "job", "restart", "-yes", "slow" }, 'is "running"', { code = 1 })

  agent:run(job("daemon", 'type = "system"', block("update", "max_parallel = 0"), group("g", task("t"))))
  local old = agent:wait_allocs("daemon", "running")[1]
  agent:cli({ "job", "restart", "-yes", "-reschedule", "daemon" })
  assert(agent:wait_allocs("daemon", "running")[1].ID ~= old.ID)

  agent:cli({ "node", "eligibility", "-disable", "-self" })
  says(
    agent,
    restart("-reschedule", "-on-error", "fail", "-group", "a"),
    "finished with errors",
    { code = 1 }
  )
end)

test.case("node drain follows the drain, and can be cancelled", function()
  local agent = cluster.dev()
  local function node()
    return agent:get("/v1/node/" .. agent.node_id)
  end
  agent:run(job("work", 'type = "batch"', group("g", task("t"))))
  local alloc = agent:wait_allocs("work", "running")[1]
  says(agent, { "node", "drain", "-self", "-monitor" }, "No drain strategy set")
  says(agent, { "node", "drain", "-enable", agent.node_id:sub(1, 8) }, "Canceling", { stdin = "n\n" })
  agent:cli({ "node", "drain", "-self", "-enable", "-detach", "-deadline", "2h", "-m", "why", "-meta", "a=b" })
  test.equal(node().DrainStrategy.Deadline, 7200 * 1000000000)
  agent:cli({ "node", "drain", "-self", "-disable", "-m", "no" })
  test.equal(node().LastDrain.Meta, { message = "why", a = "b", cancel_message = "no" })
  test.equal(node().SchedulingEligibility, "eligible")
  says(agent, { "node", "drain", "-self", "-enable", "-force" }, "have stopped")
  test.equal(agent:get("/v1/allocation/" .. alloc.ID).DesiredStatus, "stop")
  test.equal(node().SchedulingEligibility, "ineligible")
end)

test.case("node metadata changes at once, and outlives a restart", function()
  local server = cluster.server()
  local client =
    cluster.client(server, { config = block("client", block("meta", 'rack = "a"', 'old = "1"')) })
  local wanted = block("constraint", 'attribute = "${meta.role}"', 'value = "db"')
  server:run(job("picky", wanted, group("g", task("t", "echo ${meta.role} > $DIR/role; exec sleep 600"))))
  server:cli({
    "node",
    "meta",
    "apply",
    "-node-id",
    client.node_id,
    "-unset",
    "old,never",
    "role=db",
    "rack=b",
  })
  server:wait_allocs("picky", "running", 1, 60)
  test.equal(
    test.wait_for("the task", function()
      return server:lines("role")[1]
    end),
    "db"
  )
  client:kill()
  client:start():wait_ready(server)
  local meta = json.decode(client:cli({ "node", "meta", "read", "-json" }).stdout)
  test.equal(meta.Dynamic, { role = "db", rack = "b", old = json.null })
  test.equal({ meta.Meta.rack, meta.Static.rack, meta.Meta.old }, { "b", "a" })
  says(client, { "node", "meta", "read" }, "old  = <unset>")
  says(client, { "node", "meta", "apply", "a b=1" }, "dotted hcl identifiers", { code = 1 })
end)

test.case("drain_on_shutdown ends the tasks before the agent", function()
  local server = cluster.server()
  local config = "leave_on_terminate = true\n"
    .. block("client", block("drain_on_shutdown", 'deadline = "1m"'))
  local client = cluster.client(server, { config = config })
  server:run(job("web", QUICK, group("g", task("t", RECORD_PID))))
  local pid = first_pid(server)
  test.equal(client:stop("SIGTERM"), 0)
  assert(not cluster.is_running(pid), "the task outlived the agent")
  test.equal(server:get("/v1/node/" .. client.node_id).SchedulingEligibility, "ineligible")
end)

test.case("stop_on_client_after stops only what asks for it", function()
  local server = cluster.server({ config = block("server", 'min_heartbeat_ttl = "1s"') })
  cluster.client(server)
  server:run(job("stays", group("g", task("t", "echo $$ > $DIR/other; exec sleep 600"))))
  server:run(
    job("goes", group("g", block("disconnect", 'stop_on_client_after = "2s"'), task("t", RECORD_PID)))
  )
  server:wait_allocs("stays", "running")
  local pid = first_pid(server)
  server:kill()
  test.wait_for("the task to be stopped", function()
    return not cluster.is_running(pid)
  end, 60)
  assert(cluster.is_running(server:lines("other")[1]), "the other task was stopped too")
end)

test.case("evaluations are deleted only while scheduling is paused", function()
  local agent = cluster.server()
  local function pause(paused)
    agent:cli({ "operator", "scheduler", "set-config", "-pause-eval-broker=" .. tostring(paused) })
  end
  local done = agent:wait_eval(agent:run(job("first", group("g", "count = 0", task("t"))))).ID
  says(agent, { "eval", "delete", done }, "pause", { code = 1 })
  pause(true)
  local ids = tables.map({ "a", "b", "c", "kept" }, function(name)
    return agent:run(job(name, group("g", task("t"))))
  end)
  says(agent, { "eval", "delete", ids[1] }, "deleted 1 evaluation")
  says(
    agent,
    { "eval", "delete", "-yes", "-filter", 'JobID == "b" or JobID == "c"' },
    "deleted 2 evaluations"
  )
  test.equal(agent:http("DELETE", "/v1/evaluations", "{}").status, 400)
  pause(false)
  agent:wait_eval(ids[4])
  test.equal(#agent:get("/v1/job/b/evaluations"), 0)
end)

test.case("summaries that are counted again leave out what was collected", function()
  local agent = cluster.dev()
  agent:run(job("web", block("update", "max_parallel = 0"), group("g", task("t"))))
  agent:cli({ "alloc", "stop", agent:wait_allocs("web", "running")[1].ID })
  agent:wait_allocs("web", "complete")
  agent:wait_allocs("web", "running")
  local before = agent:get("/v1/job/web/summary").Summary.g
  agent:cli({ "system", "reconcile", "summaries" })
  test.equal(agent:get("/v1/job/web/summary").Summary.g, before)
  test.wait_for("the collection", function()
    agent:cli({ "system", "gc" })
    return #agent:allocs("web") == 1
  end)
  agent:cli({ "system", "reconcile", "summaries" })
  test.equal(agent:get("/v1/job/web/summary").Summary.g, tables.merge(before, { Complete = 0 }))
end)

test.case("operator api sends what it is given", function()
  local agent = cluster.server()
  agent:cli({ "operator", "api", "/v1/namespace" }, { stdin = '{"Name": "piped"}' })
  local filtered =
    { "operator", "api", "-X", "GET", "-filter", "Name == picked", agent.ip .. ":4646/v1/node/pools?stale" }
  agent:put("/v1/node/pools", { Name = "picked" })
  test.equal(#json.decode(agent:cli(filtered, { stdin = "" }).stdout), 1)
  says(agent, { "operator", "api", "-X", "GET", "/v1/namespace/piped" }, '"Name":"piped"', { stdin = "" })
  says(agent, { "operator", "api", "-X", "GET", "-verbose", "/v1/nothing" }, "< HTTP/1.1 404", { stdin = "" })
  local curl = agent:cli(
    { "operator", "api", "-dryrun", "-H", "A: b", "/v1/jobs" },
    { stdin = "{}", env = { NOMAD_TOKEN = "s3cret" } }
  ).stdout
  test.contains(curl, "-H 'A: b'")
  assert(curl:find("${NOMAD_TOKEN}", 1, true) and not curl:find("s3cret"), curl)
end)

test.case("a deployment is drawn in place on a terminal, and cannot be unblocked", function()
  local agent = cluster.dev()
  agent:write("web.hcl", job("web", QUICK, group("g", task("t"))))
  local command = ("stty cols 100 rows 50; %s job run web.hcl"):format(cluster.DROVER)
  local options =
    { cwd = agent.directory, env = { NOMAD_ADDR = agent.address, TERM = "xterm", NO_COLOR = "1" } }
  local result = assert(process.run({ "script", "-qec", command, "/dev/null" }, options))
  test.equal(result.code, 0)
  local drawn, rows = result.stdout:match('(  Deployment "%x+" in progress.-)\27%[(%d+)A')
  test.equal(select(2, drawn:gsub("\n", "")), tonumber(rows), "rows gone back over")
  assert(result.stdout:find('\27%[J  Deployment "%x+" successful'), result.stdout)
  says(
    agent,
    { "deployment", "unblock", agent:get("/v1/deployments")[1].ID },
    "terminal deployment",
    { code = 1 }
  )
end)

return test.run()
