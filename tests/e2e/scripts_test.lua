-- Cluster scripts, as an operator uses them.
local cluster = require("tests.lib.cluster")
local json = require("json")
local scripts = require("tests.lib.scripts")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task
local apply, logged, says, script = scripts.apply, scripts.logged, scripts.says, scripts.text

local OWNER = script(
  "owner",
  [[
  config = { key = { type = "string", default = "owner" }, token = { type = "string", default = "hush", secret = true } },
]],
  [[
  validate_job = function(job, ctx)
    ctx:log("%s %s with %d", ctx.operation, job.ID, job.TaskGroups[1].Count)
    if not (job.Meta or {})[ctx.config.key] then
      ctx:reject("meta.%s is missing", ctx.config.key)
    elseif job.TaskGroups[1].Count > 2 then
      ctx:reject("too many")
    elseif ctx.config.token == "hush" then
      ctx:warn("owned")
    end
  end]]
)

local function web(...)
  return job("web", table.concat({ ... }, "\n"), group("g", task("t")))
end

local function submits(agent, verb, text, expected, code)
  says(
    agent,
    { "job", verb, verb == "run" and "-detach" or "-no-color", "-" },
    expected,
    { stdin = text, code = code }
  )
end

test.case("a script is applied, scoped, changed, rolled back and deleted", function()
  cluster.only_drover("Nomad has no scripts")
  local agent = cluster.server()
  local owned = web('meta { owner = "a" }')
  agent:run(web())
  test.contains(apply(agent, OWNER, "-warn-only"), 'Script "owner" is live at version 1')
  submits(agent, "run", web(), 'script "owner" would refuse the job: meta.owner is missing', 0)
  logged(agent, "owner", 'warn-only: would refuse job "web" in default')

  says(agent, { "script", "apply", "-scope=prdo", "-" }, 'no namespace "prdo"', { stdin = OWNER, code = 1 })
  apply(agent, OWNER)
  local large = require("tests.lib.servers").idle_job("large") -- which is admitted on a thread of its own
  large.Job.Meta = { padding = ("x"):rep(40000) }
  test.contains(agent:http("PUT", "/v1/jobs", large).body, "meta.owner is missing")
  scripts.says(agent, { "script", "logs", "owner" }, "register large with 0")
  test.contains(apply(agent, OWNER), "unchanged at version 2")
  for verb, code in pairs({ run = 1, plan = 255, validate = 1 }) do
    submits(agent, verb, web(), 'script "owner": meta.owner is missing', code)
    submits(agent, verb, owned, 'script "owner": owned', false)
  end
  says(agent, { "job", "revert", "-detach", "web", "0" }, "meta.owner is missing", { code = 1 })
  local scaling = { Target = { Group = "g" }, Count = 3 }
  agent:put("/v1/deployment/fail/" .. scripts.deployment(agent, "web").ID)
  test.contains(agent:http("PUT", "/v1/job/web/scale", scaling).body, "too many")
  scaling.Count = 2
  test.contains(agent:put("/v1/job/web/scale", scaling).Warnings, "owned")
  logged(agent, "owner", "v2 validate_job: scale web with 3")

  agent:cli({ "namespace", "apply", "prod-eu" })
  apply(agent, OWNER, "-scope", "prod-*", "-set", "key=team", "-set", "token=s3cret")
  agent:run(web())
  submits(agent, "run", web('namespace = "prod-eu"'), "meta.team is missing", 1)
  says(agent, { "script", "list" }, "owner  3        validate_job  enforced  prod-*      0")
  says(agent, { "script", "info", "owner" }, "key   = team\ntoken = <redacted>")
  for _, path in ipairs({ "scripts", "script/owner", "script/owner/versions" }) do
    assert(not agent:http("GET", "/v1/" .. path).body:find("s3cret"), path)
  end
  test.equal(agent:cli({ "script", "show", "-version", "1", "owner" }).stdout, OWNER)

  says(agent, { "script", "rollback", "owner" }, "live at version 4")
  submits(agent, "run", web(), "meta.owner is missing", 1)
  says(agent, { "script", "rollback", "owner", "9" }, "has no version 9", { code = 1 })
  says(agent, { "script", "history", "owner" }, "warn-only")
  agent:cli({ "script", "delete", "owner" })
  agent:run(web())
  says(agent, { "script", "info", "owner" }, "script not found", { code = 1 })
  local types = tables.map(scripts.events(agent, 5), function(event)
    assert(not json.encode(event):find("s3cret"))
    return event.Type:match("Script(.*)")
  end)
  test.equal(types, { "Applied", "Applied", "Applied", "Applied", "Deleted" })

  local listener = script("a", 'topics = { "Jobs" },', "on_event = print")
  says(agent, { "script", "apply", "-" }, '"Jobs" is not a topic', { stdin = listener, code = 1 })
  test.equal(agent:http("PUT", "/v1/scripts", { Source = "while true do end" }).status, 400)
end)

test.case("scripts choose nodes, change jobs, wrap the reconciler and gate promotions", function()
  cluster.only_drover("Nomad has no scripts")
  local server = cluster.server()
  local nodes = {}
  for _, price in ipairs({ 1, 9 }) do
    local config = block("client", "memory_total_mb = 1000", ('meta { price = "%d" }'):format(price))
    nodes[price] = cluster.client(server, { config = config }).node_id
  end
  local function example(name, ...)
    return apply(server, assert(require("util.files").read(("examples/scripts/%s.lua"):format(name))), ...)
  end

  example("prefer-cheap-nodes", "-set", "ceiling=10")
  server:run(job("cheap", group("g", task("t"))))
  local alloc = server:wait_allocs("cheap", "running")[1]
  test.equal(alloc.NodeID, nodes[1])
  local scores = server:get("/v1/allocation/" .. alloc.ID).Metrics.ScoreMetaData[1].Scores
  test.equal({ scores.script, scores["node-affinity"] }, { 0.8, 0 })

  local filter = [[filter_node = function(node, ctx)
    if tonumber(node.Meta.price) < ctx.config.least then ctx:reject("too cheap for %s", ctx.group.Name) end
  end]]
  filter = script("dear", 'config = { least = { type = "integer" } },', filter)
  apply(server, filter, "-set", "least=99")
  local dear = job("dear", group("g", task("t")))
  submits(server, "plan", dear, [["script dear: too cheap for g": 2 nodes excluded]], 1)
  assert(server:wait_eval(server:run(dear)).FailedTGAllocs.g)
  apply(server, filter, "-set", "least=5")
  test.equal(server:wait_allocs("dear", "running")[1].NodeID, nodes[9])
  server:wait_eval(server:run(job("all", 'type = "system"', group("g", task("t")))))
  test.equal({ #server:allocs("all"), server:allocs("all")[1].NodeID }, { 1, nodes[9] })
  test.equal(server:allocs("cheap")[1].DesiredStatus, "run")
  server:cli({ "script", "delete", "dear" })

  -- The placer checks capacity whatever the reconciler asks for.
  apply(
    server,
    script(
      "greedy",
      "",
      [[reconcile = function(situation)
    if situation.job.ID ~= "greedy" or situation.allocations[1] then return end
    local place = {}
    for index = 1, 5 do place[index] = { group = "g", name = ("greedy.g[%d]"):format(index) } end
    return { place = place }
  end]]
    )
  )
  local large = task("t", nil, block("resources", "cpu = 20", "memory = 600"))
  local eval = server:wait_eval(server:run(job("greedy", group("g", large))))
  test.equal({ #server:allocs("greedy"), eval.QueuedAllocations.g }, { 2, 3 })

  example("start-after", "-grant", "Job.Allocations", "-grant", "Job.List", "-grant", "Job.Evaluate")
  local second = job("second", 'type = "batch"', 'meta { after = "first" }', group("g", task("t")))
  local held = 'held by script "start-after": first is not running'
  submits(server, "plan", second, held, 0)
  eval = server:get("/v1/evaluation/" .. server:wait_eval(server:run(second)).BlockedEval)
  test.equal({ eval.StatusDescription, server:get("/v1/job/second").Status }, { held, "pending" })
  server:run(job("first", group("g", task("t"))))
  server:wait_allocs("second", "running")
  test.equal(tables.find(server:get("/v1/job/second/evaluations"), "Status", "blocked"), nil)

  example("inject-sidecar", "-set", "driver=raw_exec", "-set", "config=command=/bin/true")
  server:run(job("with", 'meta { sidecar = "true" }', 'datacenters = ["none"]', group("g", task("t"))))
  local sidecar = server:get("/v1/job/with").TaskGroups[1].Tasks[2]
  test.equal({ sidecar.Name, sidecar.LogConfig.MaxFiles, sidecar.Lifecycle.Sidecar }, { "sidecar", 10, true })

  local service = scripts.service()
  service.answer = "0.5"
  example("canary-error-rate", "-set", "url=" .. service.origin .. "/rate?job=JOB", "-grant", service.origin)
  local update = block("update", "canary = 1", "auto_promote = true", 'min_healthy_time = "10ms"')
  for version = 1, 2 do
    server:run(job("rolled", group("g", update, task("t", "exec sleep 60" .. version))))
    test.wait_for("the deployment", function()
      local deployment = scripts.deployment(server, "rolled")
      local awaited = version == 1 and "completed"
        or 'held by script "canary%-error%-rate": the error rate is 0.5'
      return deployment.JobVersion == version - 1 and deployment.StatusDescription:find(awaited)
    end)
  end
  says(server, { "job", "promote", "-detach", "rolled" }, "promotion is held by script", { code = 1 })
  test.equal(service.requests[1].target, "/rate?job=rolled")
  service.answer = "0"
  test.wait_for("the promotion", function()
    return scripts.deployment(server, "rolled").Status == "successful"
  end)
end)

test.case("the very next job is judged by a change, a restored snapshot and a new leader", function()
  cluster.only_drover("Nomad has no scripts")
  local library, servers = require("tests.lib.servers"), cluster.servers(3)
  local leader = cluster.leader(servers)
  local function change(via, number)
    local hook = ('validate_job = function(_, ctx) ctx:warn("edition %d.") end'):format(number)
    via:put("/v1/scripts", { Source = script("s", "", hook) })
  end
  local function edition(via)
    return tonumber(via:put("/v1/jobs", library.idle_job("web")).Warnings:match("edition (%d+)%."))
  end
  change(leader, 0)
  for number = 1, 18 do
    local writer, submitter = servers[number % 3 + 1], servers[number // 3 % 3 + 1]
    writer:api("DELETE", "/v1/script/s")
    test.equal(edition(submitter), nil)
    change(writer, number)
    test.equal(edition(submitter), number)
  end
  leader:cli({ "operator", "snapshot", "save", "scripts.snap" })
  change(leader, 19)
  test.equal(edition(leader), 19)
  leader:cli({ "operator", "snapshot", "restore", "scripts.snap" })
  test.equal(edition(leader), 18)
  change(library.without(servers, leader)[1], 20)
  cluster.leader(servers):kill()
  local heir = cluster.leader(servers)
  test.equal(edition(heir), 20)
  change(heir, 21)
  test.equal(edition(heir), 21)
end)

test.case("events and timers act through their grants, and go on after the leader is killed", function()
  cluster.only_drover("Nomad has no scripts")
  local servers = cluster.servers(3, { acl = true })
  local leader, service = cluster.leader(servers), scripts.service()
  local others = require("tests.lib.servers").without(servers, leader)
  local follower = others[1]
  follower:put("/v1/namespace/other", { Name = "other" })
  local head = [[topics = { "Job" }, every = "1s", config = { url = { type = "string" } },
    needs = { "http", "Job.List", "Job.Scale", "Job.Register" },]]
  local text = script(
    "react",
    head,
    [[
    on_event = function(event, ctx)
      if event.Type == "JobRegistered" then
        assert(ctx:http({ url = ctx.config.url, body = event.Payload.Job.ID }))
      end
    end,
    on_timer = function(_, ctx)
      for _, stub in ipairs(assert(ctx:call("Job.List", { Namespace = "*" }))) do
        assert(ctx:call("Job.Scale", { JobID = stub.ID, Target = { Group = "g" }, Message = "tick" }))
      end
      print(ctx:call("Job.List", { Namespace = "other" }))
      print(pcall(ctx.call, ctx, "Job.Deregister", { JobID = "one" }))
      local task = { Name = "t", Driver = "raw_exec", Config = { command = "true" } }
      assert(ctx:call("Job.Register", { Job = { ID = "made", TaskGroups = { { Name = "g", Count = 0, Tasks = { task } } } } }))
    end]]
  )
  local terms = { "-set", "url=" .. service.origin, "-scope", "default" }
  says(follower, { "script", "apply", "-set", "url=x", "-" }, 'needs "http"', { stdin = text, code = 1 })
  for _, grant in ipairs({ service.origin, "Job.List", "Job.Scale", "Job.Register" }) do
    tables.extend(terms, { "-grant", grant })
  end
  apply(follower, text, table.unpack(terms))
  apply(follower, OWNER, "-warn-only")

  local function register(id, namespace)
    local body = require("tests.lib.servers").idle_job(id)
    body.Job.Namespace = namespace
    test.wait_for("a leader", function()
      return follower:put("/v1/jobs", body)
    end)
  end
  local function handled(id)
    test.wait_for("the event and the timer, for " .. id, function()
      local events = follower:get(("/v1/job/%s/scale"):format(id)).TaskGroups.g.Events
      return tables.find(service.requests, "body", id) and events[1].Message == "tick"
    end)
  end
  register("hidden", "other")
  register("one")
  handled("one")
  logged(follower, "react", "nil Permission denied 403")
  logged(follower, "react", "Job.Deregister is not granted to the script")
  logged(follower, "owner", 'would refuse job "made"')
  leader:kill()
  register("two")
  handled("two")
  assert(not tables.find(service.requests, "body", "hidden"))
  require("tests.lib.servers").wait_peers(follower, servers)
end)

return test.run()
