--- Capturing a live cluster, and reading the files of a stopped one.
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local json = require("json")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local group, job, task = cluster.group, cluster.job, cluster.task

test.case("operator debug packs logs, lists and each machine's description", function()
  local options = { config = "enable_debug = true", env = { VAULT_TOKEN = "sesame" } }
  local server = cluster.server(options)
  local client = cluster.client(server, options)
  server:run(job("web", group("g", task("t", "exec sleep 600"))))
  local node_id = server:wait_allocs("web", "running")[1].NodeID
  local host = server:get("/v1/agent/host?node_id=" .. node_id)
  test.equal({ host.AgentID, host.HostData.Environment.VAULT_TOKEN }, { node_id, "<redacted>" })
  assert(host.HostData.Disk["/"].DiskMB > 0 and server:get("/v1/agent/schedulers").schedulers[1].id)

  local said = client:cli({ "operator", "debug", "-duration=2s", "-interval=1s", "-event-topic=all" }).stdout
  local name = assert(said:match("Created debug archive: (%S+)%.tar%.gz"), said)
  test.equal(assert(process.run({ "tar", "xzf", name .. ".tar.gz" }, { cwd = client.directory })).code, 0)
  local function read(path)
    return assert(files.read(("%s/%s/%s"):format(client.directory, name, path)))
  end
  test.equal(json.decode(read("interval/0001/jobs.json"))[1].ID, "web")
  test.equal(json.decode(read("client/" .. node_id .. "/agent-host.json")).AgentID, node_id)
  test.contains(read("client/" .. node_id .. "/monitor.log"), "/v1/allocations")
  for _, path in ipairs(json.decode(read("index.json"))) do
    assert(
      not read(path):find("sesame") and not read(path):find('^{"Error"'),
      path .. ": " .. read(path):sub(1, 200)
    )
  end
  test.equal(cluster.server():http("GET", "/v1/agent/host").status, 403)
end)

test.case("a profile names the line where a script spends its time, live and on fixtures", function()
  cluster.only_drover("the profiler is drover's")
  local scripts, server = require("tests.lib.scripts"), cluster.server()
  local source = scripts.text(
    "slow",
    "",
    [[validate_job = function()
    local function tally(sum) for i = 1, 2e5 do sum = sum + i % 7 end return sum end
    tally(0)
  end]]
  )
  scripts.apply(server, source)
  local _ <close> = require("async").spawn(function()
    local body =
      json.encode({ Job = server.client.Job.Parse({ JobHCL = job("web", group("g", task("t"))) }) })
    while true do
      server:http("PUT", "/v1/jobs", body)
    end
  end)
  local live = test.wait_for("a sample", function()
    local printed = server:cli({ "operator", "profile", "-duration=1s", "-script=slow", "-folded" }).stdout
    return printed:find("tally") and printed
  end)
  assert(("\n" .. live):find("\n%S+;[^;]*%(slow:4%);tally %(slow:5%);slow:5 %d+\n"), live)
  local first <close> = assert(server.client.Agent.Profile({ Seconds = 60 }))
  test.equal({ first.status, server:http("GET", "/v1/agent/profile").status }, { 200, 409 })
  test.equal(server:http("GET", "/v1/agent/profile?seconds=3601").status, 400)

  local cases = ("return { runs = function(t) t:run('validate_job', t:job(%q)) end }"):format(
    job("web", group("g", task("t")))
  )
  assert(require("core.fs").write(server.directory .. "/slow.lua", source))
  assert(require("core.fs").write(server.directory .. "/slow_test.lua", cases))
  local offline = server:cli({ "script", "test", "-profile", "slow.lua" }).stdout
  assert(offline:find("Line\n%s*[%d.]+%%%s+slow.lua:5\n"), offline)
end)

test.case("a stopped agent's log and state, and a snapshot's, are printed; and root keys removed", function()
  cluster.only_drover("the files are drover's")
  local agent = cluster.single()
  local function operator(code, ...)
    local result = agent:cli({ "operator", ... }, { code = code, program = cluster.DROVER })
    return code == 0 and result.stdout or result.stderr
  end
  local function rows(table_name, ...)
    return tables.filter(json.decode(operator(0, ...)).Rows, function(row)
      return row.Table == table_name
    end)
  end
  agent:run(job("web", group("g", task("t", "exec sleep 600"))))
  local alloc = agent:wait_allocs("web", "running")[1]
  agent:put("/v1/var/a", { Items = { k = "v" } })
  operator(0, "snapshot", "save", "saved")
  operator(0, "snapshot", "save", "-redact", "bare")
  test.equal(
    { #rows("Jobs", "snapshot", "state", "bare"), rows("RootKeys", "snapshot", "state", "bare") },
    { 1, {} }
  )
  test.contains(operator(1, "raft", "info", agent.data_dir), "stop the server first")
  test.contains(operator(1, "client-state", agent.data_dir), "in use")
  test.contains(operator(1, "raft", "logs", agent.directory), "not the data directory")
  agent:stop()

  local entries = json.decode(operator(0, "raft", "logs", agent.data_dir))
  test.contains(
    operator(0, "raft", "info", agent.data_dir),
    ("first index: 1\nlast index:  %d\n"):format(#entries)
  )
  test.equal(tables.find(entries[alloc.CreateIndex].Effects, "Table", "Allocs").Value.ID, alloc.ID)
  test.equal(rows("Jobs", "raft", "state", agent.data_dir)[1].Key, "default/web")
  local saved = json.decode(operator(0, "client-state", agent.data_dir)).Allocations[alloc.ID]
  test.equal({ saved.Alloc.JobID, saved.State.Tasks.t.State.State }, { "web", "running" })

  local jobs = rows("Jobs", "snapshot", "state", "saved")
  test.equal({ #jobs, #rows("RootKeys", "snapshot", "state", "saved") }, { 1, 1 })
  operator(0, "snapshot", "redact", "saved")
  test.equal(
    { rows("Jobs", "snapshot", "state", "saved"), rows("RootKeys", "snapshot", "state", "saved") },
    { jobs, {} }
  )
  local other = cluster.server()
  other:cli({ "operator", "snapshot", "restore", agent.directory .. "/saved" })
  test.wait_for("a new root key", function()
    return other:put("/v1/var/b", { Items = { k = "v" } })
  end)
  test.equal({ other:get("/v1/job/web").ID, other:http("GET", "/v1/var/a").status }, { "web", 500 })
end)

test.case("job init lists and writes the templates that are kept in variables", function()
  local agent = cluster.server()
  agent:put("/v1/var/nomad/job-templates/web", { Items = { template = 'job "é" {}' } })
  test.contains(agent:cli({ "job", "init", "-list-templates" }).stdout, "  web\n")
  agent:cli({ "job", "init", "-template=web", "web.hcl" })
  test.equal(require("util.files").read(agent.directory .. "/web.hcl"), 'job "é" {}')
  agent:cli({ "job", "init", "-template=absent", "absent.hcl" }, { code = 1 })
end)

return test.run()
