local async = require("async")
local cluster = require("tests.lib.cluster")
local duration = require("util.duration")
local events = require("tests.lib.events")
local json = require("json")
local process = require("process")
local servers = require("tests.lib.servers")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, idle_job = cluster.block, servers.idle_job
local READ = 'namespace "default" { policy = "read" }'

local function put_pool(agent, name, size)
  agent:put("/v1/node/pools", { Name = name, Meta = { padding = ("x"):rep(size or 1) } })
end

test.case("each topic has Nomad's types, keys and payloads", function()
  local agent = cluster.single({ acl = true })
  local stream = events.stream(agent, { Index = 1 })
  local function expect(topic, type, key, filter_keys, field)
    local event = stream:wait({ Topic = topic, Type = type, Key = key })
    test.equal(event.FilterKeys, filter_keys or json.null, topic)
    test.equal(tables.keys(event.Payload), { field or topic })
    return event.Payload[field or topic], event
  end
  local update = block("update", 'min_healthy_time = "10ms"', "canary = 1")
  local service = block("service", 'name = "site"', 'provider = "nomad"')
  local function run(script)
    return agent:run(cluster.job("web", cluster.group("g", update, service, cluster.task("t", script))))
  end
  local eval = run("exec sleep 600")
  local alloc = agent:wait_allocs("web", "running")[1]
  local deployment = agent:get("/v1/job/web/deployment").ID
  test.equal(expect("Job", "JobRegistered", "web").TaskGroups[1].Tasks[1].Driver, "raw_exec")
  test.equal(expect("Job", "PlanResult", "web").Status, "running")
  test.equal(expect("Evaluation", "JobRegistered", eval, { "web", "" }).Status, "pending")
  test.equal(expect("Evaluation", "EvaluationUpdated", eval, { "web", deployment }).Status, "complete")
  test.equal(expect("Deployment", "PlanResult", deployment, { "web" }).Status, "running")
  local placed, event = expect("Allocation", "PlanResult", alloc.ID, { "web", deployment })
  test.equal(
    { placed.ClientStatus, placed.Resources.CPU, event.Namespace, placed.Job },
    { "pending", 20, "default" }
  )
  expect("Allocation", "AllocationUpdated", alloc.ID, { "web", deployment })
  expect("Service", "ServiceRegistration", nil, { "web", "site" })
  test.equal(expect("Node", "NodeRegistration", agent.node_id).SecretID or "", "")

  test.wait_for("the first deployment", function()
    return agent:get("/v1/deployment/" .. deployment).Status == "successful"
  end)
  run("exec sleep 601")
  deployment = test.wait_for("a healthy canary", function()
    local latest = agent:get("/v1/job/web/deployment")
    return latest.JobVersion == 1 and latest.TaskGroups.g.HealthyAllocs == 1 and latest.ID
  end)
  for _, pause in ipairs({ true, false }) do
    agent:put("/v1/deployment/pause/" .. deployment, { DeploymentID = deployment, Pause = pause })
  end
  test.equal(expect("Deployment", "DeploymentStatusUpdate", deployment, { "web" }).Status, "paused")
  agent:put("/v1/deployment/promote/" .. deployment, { DeploymentID = deployment, All = true })
  assert(expect("Deployment", "DeploymentPromotion", deployment, { "web" }).TaskGroups.g.Promoted)
  expect("Service", "ServiceDeregistration", nil, { "web", "site" })
  agent:put(("/v1/node/%s/eligibility"):format(agent.node_id), { Eligibility = "ineligible" })
  test.equal(expect("Node", "NodeDrain", agent.node_id).SchedulingEligibility, "ineligible")
  agent:api("DELETE", "/v1/job/web")
  assert(expect("Job", "JobDeregistered", "web").Stop)
  agent:api("DELETE", "/v1/job/web?purge=true")
  test.wait_for("the purge", function()
    return stream:matching({ Topic = "Job", Type = "JobDeregistered" })[2].Payload.Deleted
  end)

  put_pool(agent, "gpu")
  agent:put("/v1/acl/policy/p", { Name = "p", Rules = READ })
  local role = agent:put("/v1/acl/role", { Name = "r", Policies = { { Name = "p" } } }).ID
  local token = agent:put("/v1/acl/token", { Type = "client", Policies = { "p" } }).AccessorID
  local config = { OIDCDiscoveryURL = "http://127.0.0.1:1", OIDCClientID = "id", OIDCClientSecret = "hidden" }
  config.AllowedRedirectURIs = { "http://127.0.0.1:1" }
  local method = { Name = "m", Type = "OIDC", TokenLocality = "local", MaxTokenTTL = "1h", Config = config }
  agent:put("/v1/acl/auth-method", method)
  local rule = agent:put("/v1/acl/binding-rule", { AuthMethod = "m", BindType = "management" }).ID
  for _, kind in ipairs({
    { "NodePool", "node/pool/", "gpu" },
    { "ACLToken", "acl/token/", token },
    { "ACLRole", "acl/role/", role, { "r" } },
    { "ACLPolicy", "acl/policy/", "p" },
    { "ACLBindingRule", "acl/binding-rule/", rule, { "m" } },
    { "ACLAuthMethod", "acl/auth-method/", "m", nil, "AuthMethod" },
  }) do
    local topic, path, key, filter_keys, field = table.unpack(kind, 1, 5)
    test.equal(agent:http("DELETE", "/v1/" .. path .. key).status, 200)
    local made = expect(topic, topic .. "Upserted", key, filter_keys, field)
    test.equal(expect(topic, topic .. "Deleted", key, filter_keys, field), made)
    test.equal((made.Config or {}).OIDCClientSecret, field and "redacted")
  end
end)

test.case("a stream shows only what its token may read, and ends with its right", function()
  cluster.only_drover("Nomad answers 200 to a refusal, and leaves the connection open")
  local agent = cluster.server({ acl = true, config = 'acl { token_min_expiration_ttl = "1s" }' })
  agent:put("/v1/namespace/closed", { Name = "closed" })
  local narrow = agent:grant(READ)
  for query, status in pairs({
    ["topic=Job&topic=Node"] = 403,
    ["topic=Job&namespace=closed"] = 403,
    ["topic=Job&namespace=*"] = 403,
    ["topic=ACLToken"] = 403,
    ["topic=*:web"] = 403,
    [""] = 403,
    ["topic=Job:a:b"] = 400,
    ["topic=Job&index=-1"] = 400,
  }) do
    test.equal(agent:as(narrow, "GET", "/v1/event/stream?" .. query).status, status, query)
  end
  local rules = 'namespace "*" { policy = "read" }\nnamespace "closed" { policy = "deny" }'
  agent:put("/v1/acl/policy/wide", { Name = "wide", Rules = rules })
  local function subscribe(lifetime)
    local token =
      agent:put("/v1/acl/token", { Type = "client", Policies = { "wide" }, ExpirationTTL = lifetime })
    return events.stream(agent, { Topic = { "Job" }, Namespace = "*", AuthToken = token.SecretID }), token
  end
  local function wait_end(stream)
    test.wait_for("the stream to end", function()
      return stream.ended
    end)
    test.equal(stream.frames[#stream.frames], { Error = "Permission denied" })
  end
  local expiring, kept, deleted, token = subscribe("2s"), subscribe(), subscribe()
  agent:put("/v1/jobs?namespace=closed", idle_job("hidden"))
  agent:put("/v1/jobs", idle_job("early"))
  deleted:wait({ Key = "early" })
  agent:api("DELETE", "/v1/acl/token/" .. token.AccessorID)
  wait_end(deleted)
  wait_end(expiring)
  agent:put("/v1/jobs", idle_job("middle"))
  kept:wait({ Key = "middle" })
  agent:put("/v1/acl/policy/wide", { Name = "wide", Rules = READ })
  agent:put("/v1/jobs", idle_job("late"))
  wait_end(kept)
  test.equal({ deleted:keys(), kept:keys() }, { { "early" }, { "early", "middle" } })
end)

test.case("a client passes a stream on, also between drover and Nomad", function()
  cluster.only_drover("it chooses its own agents")
  for _, pair in ipairs({ { "drover", "drover" }, { "drover", "nomad" }, { "nomad", "drover" } }) do
    local server = cluster.server({ program = pair[1] })
    local stream =
      events.stream(cluster.client(server, { program = pair[2] }), { Topic = { "Job:b" }, Index = 1 })
    server:put("/v1/jobs", idle_job("a"))
    server:put("/v1/jobs", idle_job("b"))
    test.equal(stream:wait({ Type = "JobRegistered" }).Payload.Job.ID, "b", table.concat(pair, " behind "))
  end
end)

test.case("the command follows events through kill -9, and repeats none", function()
  cluster.only_drover("Nomad has no such command, and forgets its events")
  local agent = cluster.server()
  put_pool(agent, "first")
  local command = { cluster.DROVER, "event", "stream", "-address", agent.address, "-topic", "NodePool" }
  local outputs = { plain = {}, json = { "-json" }, template = { "-t", "{{.Payload.NodePool.Name}}" } }
  for name, flags in pairs(outputs) do
    local options = { stdout = { file = agent.directory .. "/" .. name }, stderr = { file = "/dev/null" } }
    local child = assert(process.spawn(tables.extend(tables.merge(command), flags), options))
    test.cleanup(function()
      child:signal("SIGKILL")
    end)
  end
  local function wait_lines(count)
    test.wait_for("the commands to print", function()
      return #agent:lines("plain") >= count
        and #agent:lines("json") >= count
        and #agent:lines("template") >= count
    end)
  end
  wait_lines(1)
  agent:kill()
  put_pool(agent:start():wait_leader(), "second")
  wait_lines(2)
  test.equal(agent:lines("template"), { "first", "second" })
  assert(agent:lines("plain")[2]:find("^%d+ +NodePool +NodePoolUpserted +%- +second$"))
  test.equal(json.decode(agent:lines("json")[2]).Payload.NodePool.Name, "second")
  test.equal(events.stream(agent, { Index = 3, Positions = true }).frames[1], { Reached = 2 })
  local complaints = agent:cli({ "event", "stream", "-topic", "job:b:c" }, { code = 1 }).stderr
  test.contains(complaints, "TOPIC:KEY")
  test.contains(complaints, 'There is no topic "job". Did you mean "Job"?')
end)

test.case("a reader that stalls costs little memory, and is told what it has missed", function()
  cluster.only_drover("Nomad skips ahead silently")
  local agent = cluster.server({ config = block("server", block("events", 'retention = "1MiB"')) })
  local function anonymous_mib()
    local status = require("util.files").read(("/proc/%d/status"):format(agent.process.pid))
    return tonumber(assert(status):match("RssAnon:%s*(%d+)")) / 1024
  end
  local function fill()
    for round = 1, 400 do
      put_pool(agent, "gpu", 100000 + round)
    end
  end
  fill()
  local before, response <close> =
    anonymous_mib(), assert(agent.client.Event.Stream({ Topic = { "NodePool" } }))
  fill()
  -- The sanitizer keeps what is freed.
  assert(anonymous_mib() - before < 20 or test.sanitized(), "40 MB of events are held in memory")
  put_pool(agent, "last")
  local pieces = {}
  assert(async.timeout(duration.MINUTE, function()
    repeat
      pieces[#pieces + 1] = assert(response:read())
    until ((pieces[#pieces - 1] or "") .. pieces[#pieces]):find('"Key":"last"', 1, true)
  end))
  assert(table.concat(pieces):find('\n{"Index":%d+,"Events":%[%],"Gap":{"From":%d+,"To":%d+}}\n'))
  test.equal(events.stream(agent, { Index = 1 }):wait({ Key = "last" }).Type, "NodePoolUpserted")
end)

return test.run()
