--- What each released version stored still opens. tests/formats holds, for each, an agent's data
--- directory and a snapshot. Never change one: at a release, add the next with NEW_FORMAT=NAME.
local cluster = require("tests.lib.cluster")
local fs = require("core.fs")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

local function tar(...)
  local result = assert(process.run({ "tar", ... }))
  assert(result.code == 0, result.stderr)
end

--- What drover adds to Nomad's state.
local function record_additions(agent)
  require("tests.lib.scripts").apply(
    agent,
    require("tests.lib.scripts").text("quiet", "", "validate_job = function() end")
  )
  agent:cli({ "sink", "register", "-file", "events.ndjson", "-topic", "Job", "archive" })
  require("tests.lib.volumes").create(agent, "shelf", "mkdir")
  agent:cli({ "quota", "apply", assert(fs.realpath("examples/quotas/team.hcl")) })
  agent:cli({ "queue", "apply", "-max-running", "2", "renders" })
  local waits = {
    'type = "batch"',
    block("queue", 'name = "renders"'),
    block('dependency "huge"', 'condition = "complete"'),
  }
  agent:wait_eval(agent:run(job("later", table.concat(waits, "\n"), group("g", task("t", "true")))))
end

local function check_additions(agent)
  test.contains(agent:cli({ "script", "show", "quiet" }).stdout, "validate_job")
  test.equal(agent:get("/v1/event/sinks")[1].Name, "archive")
  test.equal(agent:get("/v1/volumes?type=host")[1].Name, "shelf")
  test.equal(agent:get("/v1/quota/team").Limits[1].RegionLimit.CPU, 2000)
  test.equal(agent:get("/v1/queue/renders").MaxRunning, 2)
  test.contains(agent:cli({ "job", "why", "later" }, { code = false }).stdout, "huge")
end

local function record(path)
  local agent = cluster.single({ name = "old", acl = true })
  agent:put("/v1/namespace/team", { Name = "team" })
  agent:put("/v1/var/app/db", { Items = { password = "sesame" } })
  agent:put("/v1/acl/policy/jobs", { Name = "jobs", Rules = 'namespace "default" { policy = "read" }' })
  agent:put("/v1/acl/role", { Name = "dev", Policies = { { Name = "jobs" } } })
  agent:put("/v1/acl/token", { Name = "ann", Type = "client", Roles = { { Name = "dev" } } })
  local config = { JWKSURL = "https://id.example.com/keys" }
  agent:put(
    "/v1/acl/auth-method",
    { Name = "sso", Type = "JWT", TokenLocality = "local", MaxTokenTTL = "1h", Config = config }
  )
  agent:put("/v1/acl/binding-rule", { AuthMethod = "sso", BindType = "role", BindName = "dev" })
  for version = 0, 1 do
    local service = block("service", 'name = "web"', 'provider = "nomad"', 'port = "http"')
    local parts =
      { block("update", 'min_healthy_time = "100ms"'), block("network", block('port "http"')), service }
    agent:run(job("web", group("g", task("t", "exec sleep 60" .. version), table.unpack(parts))))
    test.wait_for("the deployment", function()
      local deployment = agent:get("/v1/job/web/deployment")
      return deployment.JobVersion == version and deployment.Status == "successful"
    end)
  end
  agent:run(job("done", 'type = "batch"', group("g", task("t", "echo ran"))))
  agent:wait_allocs("done", "complete")
  agent:wait_eval(
    agent:run(job("huge", 'type = "batch"', group("g", task("t", nil, block("resources", "memory = 99999")))))
  )
  agent:run(
    job(
      "yearly",
      'type = "batch"',
      'namespace = "team"',
      block("periodic", 'crons = ["@yearly"]'),
      group("g", task("t", "true"))
    )
  )
  record_additions(agent)
  agent:cli({ "operator", "snapshot", "save", "state.snap" })
  agent:stop()
  tar("-czf", path, "--exclude", "secrets", "-C", agent.directory, "data", "state.snap")
end

local function check(agent)
  check_additions(agent)
  local versions = agent:get("/v1/job/web/versions").Versions
  test.equal(
    { #versions, versions[2].Stable, versions[1].TaskGroups[1].Tasks[1].Config.args[2] },
    { 2, true, "exec sleep 601" }
  )
  test.contains(agent:get("/v1/job/web/submission?version=0").Source, "exec sleep 600")
  test.equal(agent:get("/v1/job/web/deployment").Status, "successful")
  test.equal(
    agent:get("/v1/allocation/" .. agent:allocs("web")[2].ID).AllocatedResources.Shared.Ports[1].Label,
    "http"
  )
  test.equal(agent:get("/v1/job/done/summary").Summary.g.Complete, 1)
  test.equal(#agent:get("/v1/evaluations?job=huge&status=blocked"), 1)
  test.equal(agent:get("/v1/job/yearly?namespace=team").Periodic.Specs, { "@yearly" })
  test.equal(agent:get("/v1/nodes")[1].Name, "old")
  test.equal(agent:get("/v1/var/app/db").Items, { password = "sesame" })
  local secret = agent:get("/v1/acl/token/" .. agent:get("/v1/acl/tokens")[2].AccessorID).SecretID
  test.equal(
    { agent:as(secret, "GET", "/v1/jobs").status, agent:as(secret, "GET", "/v1/nodes").status },
    { 200, 403 }
  )
  test.equal(
    { agent:get("/v1/acl/auth-method/sso").MaxTokenTTL, #agent:get("/v1/acl/binding-rules") },
    { "1h0m0s", 1 }
  )
end

if os.getenv("NEW_FORMAT") then
  test.case("records this version's formats", function()
    record(("tests/formats/%s.tar.gz"):format(os.getenv("NEW_FORMAT")))
  end)
end

for name in tables.sorted(tables.set(fs.list("tests/formats"))) do
  test.case(name .. " opens, and its service runs again", function()
    cluster.only_drover()
    local agent = cluster.single({ name = "old", acl = true })
    agent:stop()
    assert(process.run({ "rm", "-r", agent.data_dir }).code == 0)
    tar("-xzf", "tests/formats/" .. name, "--no-same-owner", "-C", agent.directory)
    agent:start():wait_ready()
    check(agent)
    test.equal(#agent:get("/v1/nodes"), 1)
    require("tests.lib.events").stream(agent, { Index = 1, Topic = { "Job" } }):wait({ Key = "done" })
    test.equal(agent:cli({ "alloc", "logs", agent:allocs("done")[1].ID }).stdout, "ran\n")
    test.wait_for("the service", function()
      return agent:cli({ "alloc", "exec", agent:allocs("web", "running")[1].ID, "true" })
    end, 90)
    test.equal(#agent:allocs("done"), 1)

    local fresh = cluster.server({ acl = true })
    fresh:cli({ "operator", "snapshot", "restore", agent.directory .. "/state.snap" })
    check(fresh)
  end)
end

return test.run()
