-- Periodic and parameterized jobs.
local cluster = require("tests.lib.cluster")
local json = require("json")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, task = cluster.block, cluster.group, cluster.task
local EVERY_SECOND = 'crons = ["* * * * * * *"]'

local function batch(name, launcher, ...)
  return cluster.job(name, 'type = "batch"', launcher, group("g", task("t", ...)))
end

local function children(agent, parent)
  return tables.filter(agent:get("/v1/jobs?prefix=" .. parent), function(job)
    return job.ParentID == parent
  end)
end

local function wait_children(agent, parent, least)
  return test.wait_for(("%d children of %s"):format(least, parent), function()
    local found = children(agent, parent)
    return found[least] and found
  end, 60)
end

local function wait_summary(agent, parent, want)
  test.wait_for("the children's summary", function()
    test.equal(agent:get(("/v1/job/%s/summary"):format(parent)).Children, want)
    return true
  end)
end

local function refused(agent, args, text, stdin)
  test.contains(agent:cli(args, { code = 1, stdin = stdin }).stderr, text)
end

--- Lets two more launches fall due, by a job that launches every second.
local function let_launches_pass(agent)
  wait_children(agent, "clock", #children(agent, "clock") + 2)
end

test.case("a periodic job shows its next launch, is forced, and stops", function()
  local agent = cluster.dev()
  local text =
    batch("far", block("periodic", 'crons = ["0 3 1 7 * 2090"]', 'time_zone = "Europe/Berlin"'), "true")
  local launch = "2090-07-01T03:00:00+02:00 ("
  test.contains(
    agent:cli({ "job", "plan", "-" }, { stdin = text, code = 1 }).stdout,
    "launch would be at 2090-07-01T0"
  )
  test.contains(agent:cli({ "job", "run", "-" }, { stdin = text }).stdout, "next launch time: " .. launch)
  test.contains(agent:cli({ "job", "status", "far" }).stdout, "Next Periodic Launch = " .. launch)
  test.equal(#agent:get("/v1/evaluations"), 0)

  agent:cli({ "job", "periodic", "force", "fa" })
  local child = agent:get("/v1/job/" .. children(agent, "far")[1].ID)
  test.equal({ child.Periodic, child.Name, child.Version }, { json.null, child.ID, 0 })
  test.equal(agent:get("/v1/evaluations")[1].TriggeredBy, "periodic-job")
  wait_summary(agent, "far", { Pending = 0, Running = 0, Dead = 1 })
  test.contains(agent:cli({ "job", "status", "far" }).stdout, child.ID .. "  dead")

  agent:cli({ "system", "gc" })
  test.wait_for("the child to be collected", function()
    return not children(agent, "far")[1]
  end)
  wait_summary(agent, "far", { Pending = 0, Running = 0, Dead = 1 })
  agent:cli({ "system", "reconcile", "summaries" })
  agent:cli({ "job", "stop", "far" })
  test.contains(agent:cli({ "job", "status", "far" }).stdout, "none (job stopped)")
  refused(agent, { "job", "periodic", "force", "far" }, "non-tracked")
  refused(agent, { "job", "dispatch", "far" }, "No parameterized job(s)")
end)

test.case("prohibit_overlap holds across a restart and a change of leader", function()
  local servers = cluster.servers(3)
  local leader = cluster.leader(servers)
  leader:run(batch("clock", block("periodic", EVERY_SECOND)))
  -- With no node, the first launch never ends.
  leader:run(batch("solo", block("periodic", EVERY_SECOND, "prohibit_overlap = true")))
  local first = wait_children(leader, "solo", 1)[1].ID
  local old = leader
  old:kill()
  leader = cluster.leader(servers)
  let_launches_pass(leader)
  test.equal(#children(leader, "solo"), 1, "after a change of leader")

  for _, server in ipairs(tables.filter(servers, old.alive)) do
    server:kill()
  end
  for _, server in ipairs(servers) do
    server:start()
  end
  leader = cluster.leader(servers)
  let_launches_pass(leader)
  test.equal(#children(leader, "solo"), 1, "after a restart")
  leader:cli({ "job", "stop", "-detach", first })
  wait_children(leader, "solo", 2)
end, 240)

test.case("dispatch passes meta and a payload, once for each token", function()
  local agent = cluster.dev()
  local rules =
    block("parameterized", 'payload = "required"', 'meta_required = ["a"]', 'meta_optional = ["b"]')
  local script = "cp local/in/data $DIR/payload; echo $NOMAD_META_a $NOMAD_META_b >> $DIR/runs"
  agent:run(
    batch(
      "work",
      rules .. block("meta", 'b = "usual"'),
      script,
      block("dispatch_payload", 'file = "in/data"')
    )
  )
  local payload = ("\0\255\r\n"):rep(4096)
  local command = {
    "job",
    "dispatch",
    "-meta",
    "a=x=1",
    "-idempotency-token",
    ("k"):rep(600),
    "-id-prefix-template",
    "pre",
    "-priority",
    "70",
    "work",
    "-",
  }
  local id =
    agent:cli(command, { stdin = payload }).stdout:match("Dispatched Job ID = (work/dispatch%-pre%-%d+%-%x+)")
  agent:wait_allocs(id, "complete")
  test.equal(agent:lines("runs"), { "x=1 usual" })
  assert(require("util.files").read(agent.directory .. "/payload") == payload, "the payload differs")
  local child = assert(agent.client.Job.GetJob({ JobID = id }))
  test.equal(
    { child.Priority, child.Dispatched, child.ParentID, child.Payload == payload },
    { 70, true, "work", true }
  )
  test.equal(agent:cli(command, { stdin = "other" }).stdout:match("= (%S+)"), id)
  test.contains(agent:cli({ "job", "status", id }).stdout, "Idempotency Token = kkk")
  wait_summary(agent, "work", { Pending = 0, Running = 0, Dead = 1 })

  refused(agent, command, "16385 > 16384", payload .. "!")
  refused(agent, { "job", "dispatch", "-meta", "a=1", "work" }, "Payload is not provided")
  refused(agent, { "job", "dispatch", "work", "-" }, "required meta keys: [a]", "x")
  refused(
    agent,
    { "job", "dispatch", "-meta", "a=1", "-meta", "z=1", "work", "-" },
    "metadata keys: [z]",
    "x"
  )
  refused(
    agent,
    { "job", "dispatch", "-meta", "a=1", "-priority", "101", "work", "-" },
    "between [1, 100]",
    "x"
  )

  agent:cli({ "job", "stop", "-purge", "-detach", id })
  assert(agent:cli(command, { stdin = "other" }).stdout:match("= (%S+)") ~= id, "the token outlived its job")
end)

test.case("a raw payload; and a dispatched job that is periodic", function()
  local agent = cluster.server()
  agent:run(batch("both", block("parameterized") .. block("periodic", EVERY_SECOND)))
  local reply = agent:put("/v1/job/both/dispatch/payload", "{not json")
  test.equal(reply.EvalID, "")
  local launched = wait_children(agent, reply.DispatchedJobID, 2)[1].ID
  test.equal(assert(agent.client.Job.GetJob({ JobID = launched })).Payload, "{not json")
  test.equal(#children(agent, "both"), 1, "the parent itself keeps no timetable")
end)

test.case("a payload is not written through a link that a task has left", function()
  cluster.only_drover()
  local agent = cluster.dev()
  local plant =
    task("plant", "mkdir -p ../t/local; ln -s $DIR ../t/local/in", block("lifecycle", 'hook = "prestart"'))
  local reader = task("t", "true", block("dispatch_payload", 'file = "in/data"'))
  agent:run(cluster.job("copy", 'type = "batch"', block("parameterized"), group("g", plant, reader)))
  local alloc =
    agent:wait_allocs(agent:put("/v1/job/copy/dispatch/payload", "x\n").DispatchedJobID, "failed")[1]
  test.contains(json.encode(alloc.TaskStates.t.Events), "cannot write the dispatch payload")
  test.equal(agent:lines("data"), {})
end)

test.case("the next launch is Nomad's", function()
  cluster.only_drover("it starts both kinds of agent itself")
  local agents = { cluster.server({ program = "drover" }), cluster.server({ program = "nomad" }) }
  for _, zone in ipairs({ "UTC", "America/New_York", "Australia/Lord_Howe" }) do
    for expression in
      ([[
      30 2 8-14 3 * 2080;15 2 * 10 0#1 2080;30 1 * 11 sun#1 2080;0 0 LW 5 * 2081;0 0 31W * * 2082;5 4 */10 2 1/2 2083;
      0 0 * 8 6L 2084;0 12 13 * 5 2085;7 5/15 3-20/4 ? dec mon-wed 2086;0 0 * * 7 2087;0 0 30 2 * 2088;0 0 1W * * 2089;
    ]]):gmatch("%s*([^;]+);")
    do
      local periodic =
        block("periodic", ('crons = ["%s"]'):format(expression), ('time_zone = "%s"'):format(zone))
      local spec = assert(require("jobspec").parse(batch("p", periodic)))
      local times = tables.map(agents, function(agent)
        return assert(agent.client.Job.Plan({ JobID = "p", Job = spec })).NextPeriodicLaunch
      end)
      test.equal(times[1], times[2], expression .. " in " .. zone)
    end
  end
end)

return test.run()
