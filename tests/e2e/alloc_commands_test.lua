--- The commands that reach a node, asked of a server that has to pass them on, in every pairing.
local cluster = require("tests.lib.cluster")
local probe = require("tests.lib.task_probe")
local process = require("process")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

local SCRIPT = "trap 'echo got hup' HUP; seq 1 30; echo oops >&2; seq 1 40000 > local/big; echo key > secrets/key; "
  .. "ln -sf $DIR/base.hcl local/out; echo start >> $DIR/starts; while :; do sleep 0.02; done"

local function reads_files(server, id, cli)
  local function output(...)
    return server:cli({ "alloc", ... }, { program = cli }).stdout
  end
  local function refusal(...)
    local result = server:cli({ "alloc", ... }, { program = cli, code = false })
    return result.stdout .. result.stderr
  end
  test.wait_for("the log", function()
    return output("logs", id, "t"):find("^1\n2\n.*\n30\n$") and output("logs", "-stderr", id, "t") == "oops\n"
  end)
  test.equal(output("logs", "-tail", "-n", "2", "-job", "j", "t"), "29\n30\n")
  test.equal(output("logs", "-tail", "-c", "3", id, "t"), "30\n")
  test.contains(refusal("logs", id), "Please specify the task")
  test.contains(output("fs", id, "t"), "local/")
  test.contains(output("fs", "-stat", "-H", id, "t/local/big"), "228894")
  test.equal(#output("fs", id, "t/local/big"), 228894)
  test.equal(output("fs", "-tail", "-n", "1", id, "t/local/big"), "40000\n")
  test.contains(refusal("fs", id, "t/local/out"), "escapes")
  test.contains(refusal("fs", id, "t/secrets/key"), "prohibited")
  test.contains(refusal("fs", id, "nothing"), "404")
  test.equal(
    server:http("GET", "/v1/client/fs/readat/" .. id .. "?path=t/local/big&offset=2&limit=3").body,
    "2\n3"
  )
end

local function follows_and_signals(server, id)
  local command = { cluster.DROVER, "alloc", "logs", "-f", "-tail", "-n", "1", id, "t" }
  local follower <close> =
    assert(process.spawn(command, { env = { NOMAD_ADDR = server.address }, stdout = "pipe" }))
  test.equal(follower.stdout:read(), "30\n")
  server:cli({ "alloc", "signal", "-s", "SIGHUP", id, "t" })
  test.equal(follower.stdout:read(), "got hup\n")
  test.contains(
    server:cli({ "alloc", "signal", "-s", "SIGHUP", id, "init" }, { code = 1 }).stderr,
    "Task not running"
  )
end

local function shows_status(server, client, id, cli)
  local tasks = server:cli({ "alloc", "status", "-stats", id }, { program = cli }).stdout
  assert(tasks:find('Task "init" %(prestart%) is "dead".*Task "t" is "running"'), tasks)
  -- Nomad's client has no figures until it has sampled, and on some hosts never.
  assert(client.kind == "nomad" or tasks:find("/20 MHz +[%d.]+ [KM]iB/32 MiB"), tasks)
  local shown = server:cli({ "node", "status", "-stats", client.node_id }, { program = cli }).stdout
  for _, part in ipairs({ "Uptime", "40/4000 MHz", "Host Resource Utilization", "CPU Stats", id:sub(1, 8) }) do
    test.contains(shown, part)
  end
end

local function restarts_and_stops(server, id)
  server:cli({ "alloc", "restart", id })
  test.equal(probe.lines(server, "starts", 3), { "init", "start", "start" })
  test.wait_for("the restart to be reported", function()
    local state = probe.state(server, { ID = id })
    return state.Restarts == 1 and state.State == "running"
  end)
  server:cli({ "alloc", "restart", "-all-tasks", id })
  test.equal(table.concat(probe.lines(server, "starts", 5), " ", 4), "init start")
  server:cli({ "alloc", "stop", "-detach", id })
  test.equal(server:wait_allocs("j", "complete")[1].ID, id)
  assert(server:wait_allocs("j", "running")[1].ID ~= id)
end

local PAIRINGS = cluster.subject == "nomad" and { { "nomad", "nomad" } }
  or { { "drover", "drover" }, { "drover", "nomad" }, { "nomad", "drover" } }

for _, pairing in ipairs(PAIRINGS) do
  test.case(("a %s server and a %s client"):format(pairing[1], pairing[2]), function()
    local server = cluster.server({ program = pairing[1] })
    local client = cluster.client(server, { program = pairing[2] })
    local init = task("init", "echo init >> $DIR/starts", block("lifecycle", 'hook = "prestart"'))
    server:run(job("j", group("g", block("update", 'min_healthy_time = "10ms"'), init, task("t", SCRIPT))))
    probe.lines(server, "starts", 2)
    local id = server:wait_allocs("j", "running")[1].ID
    test.wait_for("the deployment", function()
      return server:get("/v1/job/j/deployment").Status == "successful"
    end)
    -- Wherever Nomad takes part, so does its CLI.
    for _, cli in ipairs({
      cluster.DROVER,
      (server.kind == "nomad" or client.kind == "nomad") and cluster.program("nomad") or nil,
    }) do
      reads_files(server, id, cli)
      shows_status(server, client, id, cli)
    end
    test.contains(client:cli({ "alloc", "logs", id, "t" }).stdout, "30\n")
    test.contains(client:cli({ "node", "status", "-self", "-short" }).stdout, client.node_id)
    follows_and_signals(server, id)
    restarts_and_stops(server, id)
  end)
end

test.case("an ineligible node gets no allocations until it is eligible again", function()
  local agent = cluster.dev()
  test.contains(agent:cli({ "node", "eligibility", "-disable", "-self" }).stdout, "ineligible for scheduling")
  test.contains(agent:cli({ "node", "status" }).stdout, "ineligible")
  agent:wait_eval(agent:run(job("j", group("g", task("t")))))
  test.equal(agent:allocs("j"), {})
  agent:cli({ "node", "eligibility", agent.node_id }, { code = 1 })
  agent:cli({ "node", "eligibility", "-enable", agent.node_id:sub(1, 8) })
  agent:wait_allocs("j", "running")
end)

test.case("bad requests for files name their fault", function()
  local agent = cluster.dev()
  agent:run(job("j", group("g", task("t"))))
  local id = agent:wait_allocs("j", "running")[1].ID
  for target, want in pairs({
    ["logs/ID?type=stdout"] = { 400, "must provide task name" },
    ["logs/ID?task=t&type=x"] = { 400, "must provide log type" },
    ["logs/ID?task=x&type=stdout"] = { 400, 'unknown task name "x"' },
    ["stream/ID?path=x&origin=middle"] = { 400, "origin must be start or end" },
    ["stat/ID"] = { 400, "must provide a file name" },
    ["ls/ID?path=nothing"] = { 404, "no such file or directory" },
    ["ls/00000000-0000-0000-0000-000000000000"] = { 404, "Unknown allocation" },
  }) do
    local response = agent:http("GET", "/v1/client/fs/" .. target:gsub("ID", id))
    test.equal(response.status, want[1], target)
    test.contains(response.body, want[2])
  end
end)

return test.run()
