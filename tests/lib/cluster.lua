--- Starts agents for end-to-end tests. Requiring it moves the test file into namespaces of its own.
---
---     local agent = cluster.dev()
---     agent:run(cluster.job("web", cluster.group("g", cluster.task("t", "exec sleep 600"))))
---     agent:wait_allocs("web", "running", 1)
---
--- The agents are drover's, or Nomad's if DROVER_TEST_AGENT=nomad; `program` in the options fixes one.
local Agent = require("tests.lib.agent")
local fs = require("core.fs")
local process = require("process")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

local cluster = {}

cluster.DROVER = assert(fs.realpath("/proc/self/exe"))

local isolated = os.getenv("DROVER_TEST_ISOLATED")
if not isolated and os.execute("tests/lib/isolated true 2>/dev/null") then
  local words = tables.map({ cluster.DROVER, "lua", arg[0], table.unpack(arg) }, function(word)
    return "'" .. word:gsub("'", "'\\''") .. "'"
  end)
  os.exit(os.execute("exec tests/lib/isolated " .. table.concat(words, " ")) and 0 or 1)
end

--- Which program the agents are: "drover" or "nomad".
cluster.subject = os.getenv("DROVER_TEST_AGENT") or "drover"

function cluster.program(name)
  return name == "nomad" and test.need("nomad") or cluster.DROVER
end

--- Skips a case that is about drover alone, when the agents are Nomad's.
function cluster.only_drover(reason)
  if cluster.subject ~= "drover" then
    test.skip(reason or "it is about drover alone")
  end
end

-- HCL text

function cluster.block(head, ...)
  return ("%s {\n%s\n}\n"):format(head, table.concat({ ... }, "\n"))
end
local block = cluster.block

function cluster.job(name, ...)
  return block(('job "%s"'):format(name), ...)
end

function cluster.group(name, ...)
  return block(('group "%s"'):format(name), ...)
end

--- A small task that runs a shell script. `${` in the script is HCL's.
function cluster.task(name, script, ...)
  local args = require("json").encode({ "-c", script or "exec sleep 600" })
  local parts = table.concat({ ... }, "\n")
  return block(
    ('task "%s"'):format(name),
    'driver = "raw_exec"',
    block("config", 'command = "/bin/sh"', "args = " .. args),
    parts:find("resources") and "" or block("resources", "cpu = 20", "memory = 32"),
    parts
  )
end

-- Agents

--- Java and QEMU are left out, since each start would run both for their versions.
local CLIENT = [[
client {
  enabled                  = true
  network_interface        = "lo"
  cpu_total_compute        = 4000
  memory_total_mb          = 4096
  gc_disk_usage_threshold  = 100
  gc_inode_usage_threshold = 100
  options                  = { "driver.denylist" = "docker,podman,java,qemu" }
  servers                  = [%s]
}
plugin "raw_exec" {
  config {
    enabled = true
  }
}
]]

--- Set by a file whose cases share a daemon.
cluster.keep_strays = false

local started, swept = 0, false

--- Every other process in this PID namespace was started by the case.
function cluster.kill_others()
  local strays = tables.filter(fs.list("/proc"), function(name)
    return (math.tointeger(tonumber(name)) or 0) > sys.pid() and not fs.stat("/proc/self/task/" .. name)
  end)
  process.run({ "sh", "-c", 'kill -KILL "$@"', "kill", table.unpack(strays) })
end

local function end_strays()
  swept = false
  cluster.kill_others()
end

--- The address of the agent that is made `ahead` agents from now.
function cluster.next_ip(ahead)
  local number = started + (ahead or 1)
  return ("127.0.%d.%d"):format(number // 250, number % 250 + 1)
end

--- An agent that has not been started. Options: `config` (HCL), `args`, `env`, `program`, `name`, `tls`, `acl`;
--- and `ip`, with a `launcher` of words that run a command where that address is.
function cluster.agent(base, options)
  if not isolated then
    (os.getenv("CI") and error or test.skip)("needs root, or unprivileged user namespaces")
  end
  options = options or {}
  local kind, ip, directory =
    options.program or cluster.subject, options.ip or cluster.next_ip(), test.directory()
  started = started + 1
  local agent = Agent.new({
    kind = kind,
    program = cluster.program(kind),
    cli_program = cluster.program(os.getenv("DROVER_TEST_CLI")),
    name = options.name or "agent" .. started,
    ip = ip,
    directory = directory,
    launcher = options.launcher,
    args = options.args or {},
    env = options.env or {},
    tls = options.tls,
    acl = options.acl,
  }, base, options.config or "")
  if not swept and not cluster.keep_strays then
    swept = true
    test.cleanup(end_strays)
  end
  test.cleanup(function(failed)
    agent:finish(failed)
  end)
  return agent
end

local function addresses(agents, port)
  return table.concat(
    tables.map(agents, function(agent)
      return ('"%s:%d"'):format(agent.ip or agent, port)
    end),
    ", "
  )
end

local function server_block(expect, ...)
  return block("server", "enabled = true", "bootstrap_expect = " .. expect, ...)
end

--- A -dev agent, once its node is ready.
function cluster.dev(options)
  options = tables.merge(options)
  options.args = tables.extend({ "-dev" }, options.args)
  return cluster.agent(CLIENT:format(""), options):start():wait_ready()
end

--- A server and a client in one agent, which keeps its state on disk.
function cluster.single(options)
  return cluster.agent(server_block(1) .. CLIENT:format(""), options):start():wait_ready()
end

--- A lone server, once it leads.
function cluster.server(options)
  return cluster.agent(server_block(1), options):start():wait_leader()
end

--- A server that has not been started, and will join `peers` (agents or addresses).
function cluster.joining_server(expect, peers, options)
  local join =
    block("server_join", ("retry_join = [%s]"):format(addresses(peers, 4648)), 'retry_interval = "1s"')
  return cluster.agent(server_block(expect, peers[1] and join or ""), options)
end

--- Servers that have found each other and know a leader.
function cluster.servers(count, options)
  local ips, servers = {}, {}
  for number = 1, count do
    ips[number] = cluster.next_ip(number)
  end
  for number = 1, count do
    servers[number] = cluster.joining_server(count, ips, options):start()
  end
  for _, server in ipairs(servers) do
    server:wait_leader()
  end
  return servers
end

--- Waits until the servers that are alive all name the same one of them as leader.
function cluster.leader(servers)
  return test.wait_for("an agreed leader", function()
    local alive = tables.filter(servers, Agent.alive)
    local address = alive[1]:get("/v1/status/leader")
    for _, server in ipairs(alive) do
      assert(server:get("/v1/status/leader") == address, "the servers disagree")
    end
    return tables.find(alive, "ip", address:match("^[^:]*"))
  end)
end

--- A client of a server or of a list of them, once its node is ready.
function cluster.client(servers, options)
  servers = servers[1] and servers or { servers }
  return cluster.agent(CLIENT:format(addresses(servers, 4647)), options):start():wait_ready(servers[1])
end

--- Whether a process exists and is no zombie.
function cluster.is_running(pid)
  local stat = require("util.files").read(("/proc/%s/stat"):format(pid))
  return stat ~= nil and stat:match(".*%) (%a)") ~= "Z"
end

return cluster
