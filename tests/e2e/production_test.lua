--- An agent under a service manager: notifications, reloads, leaving, its log from afar, and reports.
local async = require("async")
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local json = require("json")
local process = require("process")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

local LISTENER = [[
import socket, sys
link = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
link.bind(sys.argv[1].replace("@", "\0"))
print("listening", flush=True)
while True: print(link.recv(4096).decode().replace("\n", "|"), flush=True)]]

--- Runs a program until the case ends. Returns a function that waits for a line of its output, past those that
--- earlier calls returned; and one that gives all the output so far.
local function follow(command, env)
  local child, text, at =
    assert(process.spawn(command, { stdout = "pipe", stderr = "stdout", env = env })), "", 1
  local reader = async.spawn(function()
    for piece in child.stdout.read, child.stdout do
      text = text .. piece
    end
  end)
  test.cleanup(function()
    child:signal("SIGKILL")
    child:wait()
    reader:join()
  end)
  return function(pattern, nudge)
    return test.wait_for(pattern, function()
      local _ = nudge and nudge()
      local line, after = text:match("([^\n]*" .. pattern .. "[^\n]*)\n()", at)
      at = assert(after, text)
      return line
    end)
  end, function()
    return text
  end
end

local function notifications(address)
  local next_line = follow({ "python3", "-c", LISTENER, address })
  next_line("listening")
  return next_line, { NOTIFY_SOCKET = address }
end

test.case(
  "systemd hears of the start, a reload and the stop, and tasks cannot speak for the agent",
  function()
    local heard, env = notifications(test.directory() .. "/notify")
    local agent = cluster.single({ config = "leave_on_terminate = true", env = env })
    heard("READY=1")
    agent:run(job("j", 'type = "batch"', group("g", task("t", "echo [$NOTIFY_SOCKET] >$DIR/out"))))
    agent:wait_allocs("j", "complete")
    test.equal(agent:lines("out"), { "[]" })
    local before = sys.steady() // 1000
    agent:signal("SIGHUP")
    local moment = tonumber(heard("RELOADING=1"):match("MONOTONIC_USEC=(%d+)"))
    assert(before <= moment and moment <= sys.steady() // 1000)
    heard("READY=1")
    agent:signal("SIGTERM")
    heard("STOPPING=1")
    test.equal((agent.process:wait()), 0)
  end
)

test.case("a reload applies whole or not at all, and names what needs a restart", function()
  cluster.only_drover("Nomad applies a part, and does not reload metadata")
  local heard, env = notifications("@notify")
  local agent = cluster.single({ config = block("client", 'meta { rack = "a" }'), env = env })
  heard("STATUS=running")
  agent:cli({ "node", "meta", "apply", "own=1" })
  local function reload(...)
    agent:configure(table.concat({ ... }, "\n"))
    agent:signal("SIGHUP")
    heard("RELOADING=1")
    return heard("READY=1"):match("STATUS=(.*)")
  end
  local function state()
    local meta = agent:get("/v1/client/metadata").Meta
    test.equal(meta["connect.log_level"], "info")
    local own = { rack = meta.rack, row = meta.row, own = meta.own }
    return { own, agent:get("/v1/agent/schedulers/config").num_schedulers }
  end
  local before = state()
  local changes = block("client", 'meta { row = "b" }') .. block("server", "num_schedulers = 0")
  test.contains(reload(changes, 'log_file = "/absent/log"'), "the last reload failed: log_file")
  local unread = agent.directory .. "/pipe"
  assert(process.run({ "mkfifo", unread }))
  test.contains(reload(changes, ("log_file = %q"):format(unread)), "the last reload failed: log_file")
  test.contains(
    reload(changes, block("tls", "http = true", 'cert_file = "/a"', 'key_file = "/b"', 'ca_file = "/c"')),
    "failed: tls"
  )
  test.equal(state(), before)
  test.equal(reload(changes), "running")
  test.equal(state(), { { row = "b", own = "1" }, 0 })
  test.wait_for("the server to know", function()
    return agent:get("/v1/node/" .. agent:get("/v1/nodes")[1].ID).Meta.row
  end)
  local lasting = 'datacenter = "two"\n' .. block("client", 'node_class = "x"')
  test.equal(reload(changes, lasting), "a restart is needed for datacenter, client.node_class")
  test.contains(agent:log(), "a changed setting needs a restart: setting=client.node_class")
end)

test.case("a server and client in one drains before it leaves, and a second signal ends the wait", function()
  cluster.only_drover("it asks systemd for time")
  local heard, env = notifications("@notify-drain")
  local config = "leave_on_interrupt = true\n"
    .. block("client", block("drain_on_shutdown", 'deadline = "1h"'))
  local agent = cluster.single({ config = config, env = env })
  local script = "trap 'echo >$DIR/asked' INT TERM; echo >$DIR/up; while :; do sleep 0.1; done"
  agent:run(job("web", group("g", task("t", script, 'kill_timeout = "30s"'))))
  test.wait_for("the task", function()
    return files.read(agent.directory .. "/up")
  end)
  agent:signal("SIGINT")
  assert(tonumber(heard("STOPPING=1"):match("EXTEND_TIMEOUT_USEC=(%d+)")) > 3600e6)
  test.wait_for("the drain to reach the task", function()
    return files.read(agent.directory .. "/asked")
  end)
  agent:signal("SIGPIPE")
  agent:signal("SIGHUP")
  test.equal(agent:get("/v1/agent/members").Members[1].Status, "alive")
  agent:signal("SIGTERM")
  test.equal((agent.process:wait()), 1)
  test.contains(agent:log(), "not waiting to leave: signal=SIGTERM")
end)

test.case("monitor follows any agent at its own level, and export reads its file", function()
  local servers = cluster.servers(2, { config = 'log_level = "warn"' })
  local leader = cluster.leader(servers)
  local follower = servers[leader == servers[1] and 2 or 1]
  local client = cluster.client(servers, { config = ('log_file = "%s/"'):format(test.directory()) })
  local node_id = leader:get("/v1/nodes")[1].ID
  for number, case in ipairs({
    { follower, follower },
    { follower, leader, "-server-id=leader" },
    -- One of Nomad's clients answers with its own log, whichever server is named.
    {
      cluster.subject == "drover" and client or leader,
      follower,
      "-server-id=" .. follower.name .. ".global",
    },
    { leader, client, "-node-id=" .. node_id:sub(1, 8), "-json" },
  }) do
    local asked, watched = case[1], case[2]
    local command = { asked.cli_program, "monitor", "-log-level=debug", table.unpack(case, 3) }
    local line = follow(command, { NOMAD_ADDR = asked.address })("prefix=mark" .. number, function()
      watched:get("/v1/jobs?prefix=mark" .. number)
    end)
    test.equal(case[4] and json.decode(line)["@level"] or line:match("%[(%u+)%]"):lower(), "debug")
  end
  assert(not follower:log():find("mark") and not leader:log():find("mark"))
  test.equal(leader:http("GET", "/v1/agent/monitor?log_level=loud").status, 400)
  test.equal(leader:http("GET", "/v1/agent/monitor?server_id=leader&node_id=" .. node_id).status, 400)
  -- Nomad prints nothing here.
  if cluster.subject == "drover" then
    local exported = leader:cli({ "monitor", "export", "-on-disk", "-node-id=" .. node_id }).stdout
    test.contains(exported, "node registration complete")
  end
end)

test.case("no connection is dropped for coming just as a follower of the log leaves", function()
  cluster.only_drover("it is about drover's descriptors")
  local agent = cluster.server()
  local session <close> = assert(require("net.rpc").dial(agent.ip .. ":4647", {}))
  for _ = 1, 300 do
    assert(require("api.remote").stream(session, "Agent.Monitor", { Region = "global" }, function() end))
    local link <close> = require("net.http.client").new(agent.ip .. ":4646")
    test.equal(assert(link:request("GET", "/v1/status/peers")).status, 200)
  end
end)

test.case("export asks the journal only about drover's units, and the log hides tokens", function()
  cluster.only_drover("it knows drover's units")
  local directory = test.directory()
  assert(require("core.fs").write(directory .. "/journalctl", '#!/bin/sh\necho "$@"\n', tonumber("755", 8)))
  local agent =
    cluster.server({ config = 'log_level = "debug"', env = { PATH = directory .. ":" .. os.getenv("PATH") } })
  local function export(code, ...)
    local result = agent:cli({ "monitor", "export", ... }, { code = code })
    return result.stdout .. result.stderr
  end
  local since = export(0, "-service-name=drover", "-logs-since=1h", "-follow"):match(
    "%-%-unit=drover %-%-since=@(%d+) %-%-follow"
  )
  assert(math.abs(os.time() - 3600 - since) < 60)
  for _, name in ipairs({ "sshd", "nomad*", "--nomad" }) do
    test.contains(export(1, "-service-name=" .. name), "a systemd unit with")
  end
  test.contains(export(1, "-on-disk"), "no log_file")
  test.contains(export(1, "-server-id=absent"), 'unknown server "absent"')
  agent:get("/v1/jobs?prefix=a&X-Nomad-Token=sesame")
  test.wait_for("the request's line", function()
    return agent:log():find("prefix=a&X-Nomad-Token=hidden", 1, true)
  end)
end)

test.case("the leader keeps snapshots of use for a time, and exports them", function()
  cluster.only_drover("it is in Nomad's paid edition")
  local agent = cluster.single({
    config = block("reporting", 'export_interval = "50ms"', 'snapshot_retention_time = "2s"'),
  })
  agent:run(job("web", group("g", "count = 2", task("t", "exec sleep 600"))))
  local function export()
    agent:cli({ "operator", "utilization", "-output=report", "-message=audit 7" })
    return json.decode(assert(files.read(agent.directory .. "/report"))).Snapshots
  end
  local first = export()[1].Time
  test.wait_for("new snapshots in place of the first", function()
    local snapshots = export()
    local counts = snapshots[#snapshots].Counts
    test.equal({ counts.servers, counts.nodes, counts["jobs.service"], counts.allocations }, { 1, 1, 1, 2 })
    return #snapshots > 1 and counts.cores > 0 and not tables.find(snapshots, "Time", first)
  end)
  test.contains(agent:log(), 'message="audit 7"')
end)

return test.run()
