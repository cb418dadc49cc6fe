--- The commands of the manual's pages about running jobs.
local Reader = require("tests.lib.reader")
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local json = require("json")
local manual = require("tests.lib.manual")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

--- The job that most pages speak of.
local WEB = 'variable "version" {\ndefault = "1"\n}\n'
  .. job(
    "web",
    block("update", "max_parallel = 0"),
    group(
      "front",
      "count = 2",
      block("scaling", "min = 1", "max = 7"),
      task("server", nil, block("env", "VERSION = var.version"))
    )
  )

local function logs_of(agent, id)
  return agent:cli({ "alloc", "logs", agent:wait_allocs(id, "complete")[1].ID }).stdout
end

test.case("jobs are written, checked, planned, tagged and scaled", function()
  cluster.only_drover()
  local agent = cluster.dev()

  local page = Reader.open("docs/jobs.md", "Jobs", agent)
  page:run("job init")
  test.contains(page:run("job plan", {}, 1), '+ Job: "example"')
  test.contains(page:run("job run"), "Deployment completed successfully")
  assert(page:run("job status"):find("\nStatus += running"))
  page:run("job stop")
  test.equal(agent:get("/v1/job/example").Stop, true)

  page = Reader.open("docs/jobs.md", "Validation", agent)
  page:write(
    "web.nomad.hcl",
    manual.fill(WEB, { ["cpu = 20"] = "cpu = 0", ["update {"] = "priority = 200\nupdate {" })
  )
  page:run("job validate", {}, 1)

  agent:run(WEB)
  local allocs = agent:wait_allocs("web", "running", 2)
  page = Reader.open("docs/jobs.md", "Plans", agent)
  page:write("web.nomad.hcl", WEB)
  page:run("job plan", {}, 1)

  local listed = Reader.open("docs/cli.md", "Output for programs", agent):run("job allocs")
  test.equal(select(2, listed:gsub("%S+", "")), 2)
  test.contains(listed, allocs[1].ID .. "\n")
  test.contains(listed, allocs[2].ID .. "\n")

  local function server()
    return agent:get("/v1/job/web").TaskGroups[1].Tasks[1]
  end
  page = Reader.open("docs/upkeep.md", "Versions and tags", agent)
  page:run("tag apply")
  agent:run(manual.fill(WEB, { ['default = "1"'] = 'default = "2"' }))
  test.contains(page:run("job history"), 'Env[VERSION]: "1" => "2"')
  page:run("job revert")
  test.equal(server().Env.VERSION, "1")
  page:run("tag unset")
  assert(not agent:cli({ "job", "history", "web" }).stdout:find("good"))

  page = Reader.open("docs/scaling.md", "Policies", agent)
  local id = page:run("policy list"):match("\n(%x+) ")
  assert(page:run("policy info", { ["92d66b01"] = id }):find("\nMax += 7"))

  page = Reader.open("docs/scaling.md", "Recommendations", agent)
  page:run("operator api")
  id = page:run("recommendation list"):match("\n(%x+)[ -]")
  page:run("recommendation apply", { ["68236421"] = id })
  test.equal(server().Resources.CPU, 250)
end)

test.case("jobs are dispatched, and wait for each other, for their turn and for room", function()
  cluster.only_drover()
  local agent = cluster.dev()

  local page = Reader.open("docs/launching.md", "On demand", agent)
  local reads = block("dispatch_payload", 'file = "image.png"')
  local takes = block("parameterized", 'payload = "required"', 'meta_required = ["width"]')
  agent:run(job("resize", 'type = "batch"', takes, task("t", "echo $NOMAD_META_width $(cat local/*)", reads)))
  page:write("image.png", "pixels")
  test.equal(logs_of(agent, page:run("job dispatch"):match("resize/dispatch%S+")), "200 pixels\n")

  page = Reader.open("docs/dependencies.md", "Job dependencies", agent)
  page:run("report.nomad.hcl")
  test.contains(page:run("job why", {}, 2), '"extract"')
  test.equal(agent:allocs("report"), {})
  page:run("extract.nomad.hcl")
  test.equal(logs_of(agent, "report"), "reported\n")

  page = Reader.open("docs/dependencies.md", "Failures", agent)
  agent:cli({ "job", "stop", "-purge", "-detach", "report", "extract" })
  local once = block("restart", "attempts = 0") .. block("reschedule", "attempts = 0", "unlimited = false")
  agent:run(job("extract", 'type = "batch"', group("g", once, task("t", "false"))))
  agent:wait_allocs("extract", "failed")
  agent:wait_eval(agent:run(assert(files.read("examples/waiting/report.nomad.hcl"))))
  agent:wait_eval(agent:run(job("publish", 'type = "batch"', block('dependency "report"'), task("t"))))
  page:run("job why", {}, 2)

  page = Reader.open("docs/queues.md", "Queues", agent)
  page:run("queue apply")
  page:run("job run")
  local child = page:run("job dispatch"):match("render/dispatch%S+")
  test.equal(logs_of(agent, child), "rendered frame 7\n")
  test.equal(assert(agent.client.Job.GetJob({ JobID = child })).Priority, 80)
  assert(page:run("queue status"):find("\nRunning += %d of 2"))

  page = Reader.open("docs/queues.md", "Gangs", agent)
  page:run("job run", {}, 2)
  test.contains(page:run("job why", {}, 2), "2000")
  test.equal(agent:allocs("train"), {})
end)

test.case("a task reads the API, and variables, locks and volumes are kept for it", function()
  cluster.only_drover()
  local agent = cluster.dev()

  local page = Reader.open("docs/identity.md", "The Task API", agent)
  local service = block("service", 'name = "asker"', 'provider = "nomad"')
  local script = ("until %s | grep asker; do sleep 0.1; done"):format(page:take("curl"))
  agent:run(job("asker", 'type = "batch"', group("g", service, task("t", script, "identity { env = true }"))))
  test.equal(json.decode(logs_of(agent, "asker"))[1].Services[1].ServiceName, "asker")

  page = Reader.open("docs/variables.md", "Variables", agent)
  page:write("password.txt", "sesame")
  page:run("var put")
  test.equal(agent:get("/v1/var/nomad/jobs/web").Items, { user = "app", password = "sesame" })
  test.equal(page:run("var get"), "app")
  test.contains(page:run("var list"), "nomad/jobs/web")
  page:run("var purge")
  test.equal(agent:get("/v1/vars"), {})

  page = Reader.open("docs/variables.md", "Locks", agent)
  page:write("backup.sh", "#!/bin/sh\ndrover operator api /v1/var/jobs/backup </dev/null >held.json\n")
  page:run("var lock")
  test.equal(json.decode(assert(files.read(page.directory .. "/held.json"))).Lock.TTL, "30s")
  assert(type(agent:get("/v1/var/jobs/backup").Lock) ~= "table")

  page = Reader.open("docs/volumes.md", "Dynamic volumes", agent)
  page:run("volume init")
  page:run("volume create")
  assert(page:run("volume status"):find("\nState += ready"))
  page:run("volume delete", { ID = agent:get("/v1/volumes?type=host")[1].ID })
  test.equal(agent:get("/v1/volumes?type=host"), {})
end)

test.case("on three nodes, a job says why it has no room, and a copy moves with no dip", function()
  cluster.only_drover()
  local server = cluster.server()
  local function node(name, disk, memory)
    local config = block("client", ('meta { disk = "%s" }'):format(disk), "memory_total_mb = " .. memory)
    return cluster.client(server, { name = name, config = config })
  end
  local ssd = block("constraint", 'attribute = "${meta.disk}"', 'value = "ssd"')
  local front = group("front", block("migrate", 'min_healthy_time = "10ms"'), task("t"))
  local api = group("api", ssd, task("t", nil, "resources { memory = 2560 }"))
  local at_once = block("update", "max_parallel = 0")
  node("node1", "hdd", 4096)
  server:run(job("web", at_once, front, api))
  local old = server:wait_allocs("web", "running")[1]
  node("node2", "ssd", 2016)
  node("node3", "ssd", 480)
  test.wait_for("the scheduler to try the new nodes", function()
    return not server:get("/v1/evaluations?status=pending")[1]
  end)
  Reader.open("docs/why.md", "Why a job is not running", server):run("job why", {}, 2)

  local page = Reader.open("docs/moves.md", "Moves with no dip", server)
  server:wait_eval(server:run(job("web", at_once, front)))
  page:run("node drain", { NODE = old.NodeID })
  local new = server:wait_allocs("web", "running")[1]
  assert(new.NodeID ~= old.NodeID)
  test.contains(page:run("job rebalance"), "Nothing to move")
  test.contains(page:run("node rebalance"), "no other node in use can take it")
  assert(page:run("job moves"):find("web.front%[0%] +drain +node1 +node%d"))
end)

return test.run()
