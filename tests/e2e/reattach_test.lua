local async = require("async")
local cluster = require("tests.lib.cluster")
local duration = require("util.duration")
local files = require("util.files")
local probe = require("tests.lib.task_probe")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task
local RECORD_PID = "echo $$ >> $DIR/pids; "

local function kill(pid)
  assert(process.run({ "sh", "-c", "kill -KILL " .. pid }).code == 0)
end

local function parent_of(pid)
  return assert(files.read(("/proc/%s/stat"):format(pid))):match(".*%) %a (%d+)")
end

for _, signal in ipairs({ "SIGTERM", "SIGKILL" }) do
  test.case("a task and its log outlast " .. signal .. " of the agent", function()
    local server = cluster.server()
    local client = cluster.client(server)
    local script = RECORD_PID
      .. "echo before; "
      .. probe.until_exists("go")
      .. "; echo during; touch $DIR/done; exec sleep 600"
    server:run(job("j", group("g", task("t", script))))
    local alloc, pids = server:wait_allocs("j", "running")[1], probe.lines(server, "pids", 1)
    client:stop(signal)
    server:write("go", "")
    test.wait_for("the task to go on", function()
      return files.read(server.directory .. "/done")
    end)
    client:start()
    test.wait_for("the log", function()
      return server:cli({ "alloc", "logs", alloc.ID }).stdout == "before\nduring\n"
    end)
    test.equal(#server:get("/v1/nodes"), 1)
    test.equal({ server:lines("pids"), cluster.is_running(pids[1]) }, { pids, true })
    server:cli({ "job", "stop", "-detach", "j" })
    test.equal(server:wait_allocs("j", "complete", 1, 90)[1].ID, alloc.ID)
    probe.wait_gone(pids)
  end)
end

test.case("an exit while the agent is down keeps its status", function()
  local server = cluster.server()
  local client = cluster.client(server)
  for name, code in pairs({ good = 0, bad = 7 }) do
    local script = RECORD_PID .. probe.until_exists("go") .. "; exit " .. code
    server:run(job(name, 'type = "batch"', group("g", probe.ONCE, task("t", script))))
    server:wait_allocs(name, "running")
  end
  local pids = probe.lines(server, "pids", 2)
  client:kill()
  server:write("go", "")
  probe.wait_gone(pids)
  client:start()
  test.equal(probe.exit_code(server, server:wait_allocs("good", "complete")[1]), 0)
  test.equal(probe.exit_code(server, server:wait_allocs("bad", "failed")[1]), 7)
  test.equal(server:lines("pids"), pids)
end)

test.case("wherever the agent is killed, each task runs exactly once", function()
  cluster.only_drover()
  local server = cluster.server()
  local client, seed = cluster.client(server), tonumber(os.getenv("SEED")) or 1
  local rounds, copies = 12, 5
  math.randomseed(seed)
  for round = 1, rounds do
    local function noting(name, ...)
      return task(name, "echo $NOMAD_ALLOC_NAME.$NOMAD_TASK_NAME >> $DIR/runs", ...)
    end
    local init = noting("init", block("lifecycle", 'hook = "prestart"'))
    server:run(
      job("j" .. round, 'type = "batch"', group("g", "count = " .. copies, probe.ONCE, init, noting("t")))
    )
    -- Not a wait for anything: it picks the moment of the kill.
    async.sleep(math.random(0, 40) * duration.MILLISECOND)
    client:kill()
    client:start()
  end
  for round = 1, rounds do
    server:wait_allocs("j" .. round, "complete", copies)
  end
  local runs = server:lines("runs")
  test.equal(
    { #runs, #tables.keys(tables.set(runs)) },
    { rounds * copies * 2, rounds * copies * 2 },
    "seed " .. seed
  )
end)

test.case("a killed shim takes its task with it, and the task is restarted", function()
  cluster.only_drover()
  local agent = cluster.dev()
  local script = "sleep 600 & echo $! >> $DIR/pids; " .. RECORD_PID .. "wait"
  agent:run(
    job("j", group("g", block("restart", 'delay = "10ms"'), task("t", script, 'kill_timeout = "10ms"')))
  )
  local pids = probe.lines(agent, "pids", 2)
  kill(parent_of(pids[2]))
  probe.lines(agent, "pids", 4)
  test.equal(tables.filter(pids, cluster.is_running), {})
end)

test.case("an allocation that the servers forgot is ended and removed", function()
  local server = cluster.server()
  local client = cluster.client(server)
  server:run(job("j", group("g", task("t", RECORD_PID .. "exec sleep 600"))))
  server:wait_allocs("j", "running")
  local pids = probe.lines(server, "pids", 1)
  client:kill()
  server:kill()
  assert(files.remove_tree(server.data_dir))
  server:start():wait_leader()
  client:start():wait_ready(server)
  probe.wait_gone(pids)
  test.wait_for("its directory to go", function()
    return #require("core.fs").list(client.data_dir .. "/alloc") == 0
  end)
end)

test.case("a client carries on when its server comes back", function()
  local server = cluster.server()
  local client = cluster.client(server)
  server:run(job("j", 'type = "batch"', group("g", task("t", RECORD_PID .. probe.until_exists("go")))))
  server:wait_allocs("j", "running")
  local pids = probe.lines(server, "pids", 1)
  server:kill()
  server:write("go", "")
  probe.wait_gone(pids)
  server:start():wait_leader()
  test.equal(server:wait_allocs("j", "complete", 1, 90)[1].NodeID, client.node_id)
  test.equal(server:lines("pids"), pids)
end)

test.case("a -dev agent ends its tasks", function()
  local agent = cluster.dev()
  agent:run(job("j", group("g", task("t", RECORD_PID .. "exec sleep 600"))))
  agent:wait_allocs("j", "running")
  local pids = probe.lines(agent, "pids", 1)
  agent:stop("SIGINT")
  probe.wait_gone(pids)
end)

return test.run()
