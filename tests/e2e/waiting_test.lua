-- Dependencies, queues, gangs and `job why`, as their users meet them.
local cluster = require("tests.lib.cluster")
local events = require("tests.lib.events")
local files = require("util.files")
local json = require("json")
local servers = require("tests.lib.servers")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, task = cluster.block, cluster.group, cluster.task
local OWN = "Nomad has no dependencies, queues, gangs or `job why`"
local BATCH = 'type = "batch"'
local NO_RETRY = block("restart", "attempts = 0") .. "\n" .. block("reschedule", "attempts = 0")

local function why(agent, ...)
  return agent:cli({ "job", "why", ... }, { code = false }).stdout
end

local function wait_why(agent, part, ...)
  local args = { ... }
  return test.wait_for("`job why` to say " .. part, function()
    local text = why(agent, table.unpack(args))
    test.contains(text, part)
    return text
  end)
end

local function dispatch(agent, parent, priority)
  return agent:put(("/v1/job/%s/dispatch"):format(parent), { Priority = priority }).DispatchedJobID
end

test.case("what waits goes on waiting through a change of leader, and then starts in order", function()
  cluster.only_drover(OWN)
  local all = cluster.servers(3)
  local leader = cluster.leader(all)
  local client = cluster.client(all)
  local function until_file(name)
    return task("t", ("until [ -e %s/%s ]; do sleep 0.1; done"):format(client.directory, name))
  end

  leader:run(cluster.job("load", BATCH, 'dependency "fetch" {}', group("g", task("t", "true"))))
  leader:run(cluster.job("fetch", BATCH, group("g", until_file("fetched"))))
  leader:cli({ "queue", "apply", "-max-running", "1", "line" })
  leader:run(
    cluster.job(
      "work",
      BATCH,
      "parameterized {}",
      'queue { name = "line" }',
      group("g", until_file("worked"))
    )
  )
  local first, low, high =
    dispatch(leader, "work", 50), dispatch(leader, "work", 10), dispatch(leader, "work", 90)
  local heavy = task("t", nil, block("resources", "cpu = 1500", "memory = 32"))
  leader:run(cluster.job("gang", "gang {}", group("g", "count = 3", heavy)))
  leader:wait_allocs("fetch", "running")
  leader:wait_allocs(first, "running")
  wait_why(leader, "2 of 3 copies fit", "gang")

  leader:kill()
  all = servers.without(all, leader)
  leader = cluster.leader(all)
  local follower = servers.without(all, leader)[1]
  wait_why(follower, 'It waits for a dependency: job "fetch" has not completed.', "load")
  wait_why(follower, 'It waits in queue "line", at position 2 of 2, with priority 10.', low)
  test.contains(wait_why(follower, "2 of 3 copies fit", "gang"), "MHz of cpu short: 1500 is asked for")
  test.equal({ leader:allocs("load"), leader:allocs("gang"), leader:allocs(high) }, { {}, {}, {} })

  client:write("fetched", "")
  client:write("worked", "")
  leader:wait_allocs("load", "complete")
  local order = tables.map({ first, high, low }, function(id)
    return assert(leader.client.Alloc.GetAlloc({ AllocID = leader:wait_allocs(id, "complete")[1].ID }))
  end)
  for position = 2, 3 do
    local ended = order[position - 1].TaskStates.t.FinishedAt
    assert(order[position].CreateTime > ended, "it started before its turn")
  end
  cluster.client({ leader })
  leader:wait_allocs("gang", "running", 3)

  -- The log comes from the node, by way of whichever server has its connection.
  leader:run(cluster.job("crash", BATCH, group("g", NO_RETRY, task("t", "echo no such table >&2; exit 3"))))
  wait_why(follower, "The end of its stderr:\n  no such table", "crash")
end)

test.case("the examples, their events, and a snapshot", function()
  cluster.only_drover(OWN)
  local agent = cluster.single()
  local inbox = events.stream(agent, { Topic = { "JobHold", "Queue" } })
  local function example(name, code, ...)
    local args = tables.extend({ "job", "run", ... }, { "-" })
    local result = agent:cli(
      args,
      { stdin = assert(files.read(("examples/waiting/%s.nomad.hcl"):format(name))), code = code }
    )
    return result.stdout .. result.stderr
  end

  local text = example("report")
  test.contains(text, 'dependency "extract" cannot be met yet: job "extract" does not exist')
  test.contains(text, "The job is waiting for its dependencies")
  test.contains(
    agent:cli({ "job", "status", "report" }).stdout,
    'extract  waiting  job "extract" does not exist'
  )
  test.equal(agent:get("/v1/job/report").Dependencies, { { Job = "extract", Condition = "complete" } })
  inbox:wait({ Type = "JobWaiting", Key = "report" })

  test.contains(example("render", 1), 'nonexistent queue "renders"')
  test.contains(
    agent:cli({ "queue", "apply", "renders" }, { code = 1 }).stderr,
    "needs a MaxRunning of at least 1"
  )
  test.contains(
    agent:cli({ "queue", "apply", "-max-running=1", "a b" }, { code = 1 }).stderr,
    "a queue's name is"
  )
  agent:cli({ "queue", "apply", "-max-running", "2", "-paused", "renders" })
  example("render")
  local frames = tables.map({ "20", "80", "50" }, function(priority)
    local output =
      agent:cli({ "job", "dispatch", "-priority", priority, "-meta", "frame=7", "render" }).stdout
    return (output:match("Dispatched Job ID = (%S+)"))
  end)
  inbox:wait({ Type = "JobQueued", Key = frames[1] })
  test.contains(agent:cli({ "queue", "status", "renders" }).stdout, "\n1         " .. frames[2])
  test.contains(agent:cli({ "job", "status", frames[1] }).stdout, "Position = 3")
  test.contains(
    agent:cli({ "queue", "list" }).stdout,
    "renders  default    0        2            3        true"
  )
  local page = agent:http("GET", "/v1/queue/renders/jobs?per_page=2")
  local rest = agent:get("/v1/queue/renders/jobs?next_token=" .. page.headers["x-nomad-nexttoken"])
  test.equal({ #rest, rest[1].JobID, rest[1].Position }, { 1, frames[1], 3 })

  agent:cli({ "operator", "snapshot", "save", "waiting.snap" })
  agent:cli({ "job", "stop", "-purge", "-detach", "report" })
  agent:cli({ "job", "stop", "-purge", "-detach", frames[1] })
  agent:cli({ "operator", "snapshot", "restore", "waiting.snap" })
  inbox = events.stream(agent, { Topic = { "JobHold", "Queue" } })
  example("extract")
  agent:wait_allocs("report", "complete")
  inbox:wait({ Type = "JobReleased", Key = "report" })
  agent:cli({ "queue", "apply", "-paused=false", "renders" })
  for _, id in ipairs(frames) do
    agent:wait_allocs(id, "complete")
  end
  agent:cli({ "queue", "delete", "renders" })
  inbox:wait({ Type = "QueueDeleted", Key = "renders" })

  test.contains(example("train", 2, "-var", "workers=2000"), "waiting for room for its whole gang")
  test.equal(agent:allocs("train"), {})
  test.contains(why(agent, "train"), "Nearest misses:")
  example("train")
  agent:wait_allocs("train", "complete", 3)
  test.equal(agent:cli({ "job", "why", "train" }).stdout, 'Job "train" has finished.\n')

  local plain = agent:get("/v1/job/extract")
  local parsed = agent:put("/v1/jobs/parse", { JobHCL = files.read("examples/waiting/extract.nomad.hcl") })
  for _, field in ipairs({ "Dependencies", "Queue", "Gang" }) do
    assert(plain[field] == nil and parsed[field] == nil, field .. " shows in a job that does not use it")
  end
end)

test.case("each caller is told only what it may read", function()
  cluster.only_drover(OWN)
  local agent = cluster.single({ acl = true })
  agent:put("/v1/namespace/other", { Name = "other" })
  agent:put("/v1/queue/secret?namespace=other", { MaxRunning = 1 })
  agent:run(cluster.job("setup", BATCH, 'namespace = "other"', group("g", task("t", "true"))))
  local inbox = events.stream(agent, { Topic = { "JobHold" } })
  agent:run(cluster.job("crash", BATCH, group("g", NO_RETRY, task("t", "echo password is wrong; exit 3"))))
  agent:run(
    cluster.job("next", BATCH, 'dependency "crash" {}', 'dependency "setup" {}', group("g", task("t")))
  )
  local picky = block("constraint", 'attribute = "${attr.kernel.name}"', 'value = "plan9"')
  agent:run(cluster.job("picky", group("g", picky, task("t"))))
  inbox:wait({ Type = "JobDependencyFailed", Key = "next" })

  local text = wait_why(agent, 'A dependency has failed: job "crash" has failed.', "next")
  test.contains(text, 'job "setup" does not exist')
  test.equal(agent:get("/v1/job/crash/dependencies").Dependents, { "next" })
  test.contains(wait_why(agent, "password is wrong", "crash"), "Exit Code: 3")
  local name = agent:get("/v1/node/" .. agent.node_id).Name
  test.contains(
    wait_why(agent, "1      ${attr.kernel.name} = plan9", "picky"),
    'its ${attr.kernel.name} is "linux"'
  )
  test.contains(why(agent, "-node", name, "crash"), "A copy fits, with a score of")
  test.contains(why(agent, "-node", agent.node_id:sub(1, 8), "picky"), "A copy cannot go here")

  local reader = agent:grant('namespace "default" { capabilities = ["read-job"] }')
  local function read(token, target)
    local response = agent:as(token, "GET", target)
    test.equal(response.status, 200, response.body)
    return response.body
  end
  for _, id in ipairs({ "crash", "picky" }) do
    local body = read(reader, ("/v1/job/%s/why"):format(id))
    for _, secret in ipairs({ "password", name, agent.node_id, "linux" }) do
      assert(not body:find(secret, 1, true), ("%s is in %s"):format(secret, body))
    end
  end
  test.equal(json.decode(read(reader, "/v1/job/crash/why")).Withheld, { "nodes", "logs" })
  test.equal(agent:as(reader, "GET", "/v1/job/picky/why?node_id=" .. agent.node_id).status, 403)
  test.equal(json.decode(read(reader, "/v1/queues?namespace=*")), {})
  local logger = agent:grant('namespace "default" { capabilities = ["read-job", "read-logs"] }')
  local log = test.wait_for("the node to send the log in time", function()
    return json.decode(read(logger, "/v1/job/crash/why")).Failure.Log[1]
  end)
  test.equal(log, "password is wrong")
  test.equal(agent:http("GET", "/v1/job/absent/why").status, 404)

  agent:put(
    "/v1/quota/small",
    { Name = "small", Limits = { { Region = "global", RegionLimit = { MemoryMB = 40 } } } }
  )
  agent:put("/v1/namespace/tight", { Name = "tight", Quota = "small" })
  agent:run(cluster.job("pair", 'namespace = "tight"', "gang {}", group("g", "count = 2", task("t"))))
  text = wait_why(agent, 'Group "g" is over its quota.', "-namespace=tight", "pair")
  test.contains(text, "memory exhausted")
  test.equal(agent:get("/v1/job/pair/allocations?namespace=tight"), {})

  -- A script's filter is among the rules, and a script can make a gang of any job.
  local hooks = [[
    filter_node = function(_, ctx) if ctx.job.ID == "barred" then ctx:reject("not today") end end,
    reconcile = function(_, ctx) ctx.proposal.gang = true return ctx.proposal end]]
  agent:put("/v1/scripts", { Source = require("tests.lib.scripts").text("strict", "", hooks) })
  agent:run(cluster.job("barred", group("g", task("t"))))
  wait_why(agent, "it is ruled out: script strict: not today", "barred")
  agent:run(
    cluster.job("apart", group("g", "count = 2", block("constraint", "distinct_hosts = true"), task("t")))
  )
  wait_why(agent, "1 of 2 copies fit", "apart")
  test.equal(agent:http("GET", "/v1/job/picky/why?node_id=absent").status, 404)
end)

return test.run()
