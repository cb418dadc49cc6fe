--- Limits on whichever cgroup version this machine has. guest_test.lua runs this file on version 2.
local cluster = require("tests.lib.cluster")
local confined = require("tests.lib.confined")
local files = require("util.files")
local fs = require("core.fs")
local probe = require("tests.lib.task_probe")
local tables = require("util.tables")
local test = require("tests.lib.test")

local batch, output, task = confined.batch, confined.output, confined.task
local block, group, job = cluster.block, cluster.group, cluster.job
local UNIFIED = fs.stat("/sys/fs/cgroup/cgroup.controllers")
local ROOM = block("client", "cpu_total_compute = 100000", "disk_total_mb = 10000")
local MIB = 1 << 20

local function setting(alloc, name)
  for _, directory in ipairs(confined.cgroups(alloc)) do
    local text = files.read(directory .. "/" .. name)
    if text then
      return tonumber(text) or text
    end
  end
end

local function holding(megabytes)
  return ("dd if=/dev/zero of=/dev/null bs=%dM count=1"):format(megabytes)
end

test.case("limits: a task over its memory is killed, under either driver", function()
  local agent = confined.agent(cluster.dev)
  for name, text in pairs({
    raw = cluster.task("t", "exec " .. holding(64)),
    isolated = task("t", "exec " .. holding(64)),
  }) do
    local alloc = batch(agent, name, "failed", text)
    local ended = tables.find(probe.state(agent, alloc).Events, "Type", "Terminated")
    test.equal(ended.ExitCode, 137)
    if cluster.subject == "drover" then
      test.equal({ ended.Details.oom_killed, ended.Message }, { "true", "OOM Killed" })
      confined.wait_no_trace(alloc)
    end
  end
  local alloc = batch(agent, "killed", "failed", cluster.task("t", "kill -KILL $$"))
  test.equal(tables.find(probe.state(agent, alloc).Events, "Type", "Terminated").Details.oom_killed, "false")
end)

test.case("limits: memory_max, CPU shares and secrets are set, and usage is measured", function()
  local agent = confined.agent(cluster.dev)
  agent:put("/v1/operator/scheduler/configuration", { MemoryOversubscriptionEnabled = true })
  local resources = block("resources", "cpu = 500", "memory = 32", "memory_max = 128", "secrets = 3")
  local script = holding(64)
    .. " && df -k /secrets | awk 'NR == 2 { print $2, ENVIRON[\"NOMAD_MEMORY_LIMIT\"] }'; while :; do :; done"
  agent:run(job("j", group("g", task("t", script, "", resources))))
  local alloc = agent:wait_allocs("j", "running")[1]
  test.equal(output(agent, alloc, "t"), "3072 35\n")
  if cluster.subject == "drover" then
    test.equal(setting(alloc, UNIFIED and "memory.max" or "memory.limit_in_bytes"), 128 * MIB)
    -- Newer kernels drop the soft limit of version 1.
    assert(not UNIFIED or setting(alloc, "memory.low") == 35 * MIB)
    for _, above in ipairs(UNIFIED and { "../", "../../" } or {}) do
      test.equal(setting(alloc, above .. "memory.low"), 35 * MIB)
    end
    test.equal(setting(alloc, UNIFIED and "cpu.weight" or "cpu.shares"), UNIFIED and 19 or 500)
  end
  test.wait_for("its usage", function()
    local usage = agent:get("/v1/client/allocation/" .. alloc.ID .. "/stats").Tasks.t.ResourceUsage
    return usage.CpuStats.Percent > 1 and usage.MemoryStats.Usage > 0
  end)
end)

test.case("limits: reserved cores are a task's alone, until it ends", function()
  cluster.only_drover("Nomads that run side by side share one cpuset")
  if require("core.sys").cpus() < 2 then
    test.skip("needs two cores")
  end
  local agent = confined.agent(cluster.dev, confined.SMALL_ROOT .. ROOM)
  local allowed = "grep Cpus_allowed_list /proc/self/status | cut -f2"
  agent:run(job("shared", group("g", task("t", allowed .. "; exec sleep 600"))))
  local shared = agent:wait_allocs("shared", "running")[1]
  local all = output(agent, shared, "t")
  local function cores_of_shared()
    return agent:cli({ "alloc", "exec", shared.ID, "busybox", "sh", "-c", allowed }).stdout
  end
  local script = "echo $NOMAD_CPU_CORES $(" .. allowed .. "); exec sleep 600"
  agent:run(job("own", group("g", task("t", script, "", block("resources", "cores = 1", "memory = 32")))))
  local own = agent:wait_allocs("own", "running")[1]
  local told, got = output(agent, own, "t"):match("^(%d+) (%d+)\n$")
  test.equal(got, assert(told))
  local ranges = require("util.ranges")
  assert(not ranges.contain(ranges.parse(cores_of_shared():match("%S+")), tonumber(got)))
  agent:cli({ "job", "stop", "-detach", "own" })
  agent:wait_allocs("own", "complete")
  test.equal(cores_of_shared(), all)

  local parent = confined.cgroups(shared)[1]:match("^.*/drover%-%x+/")
  agent:stop("SIGINT")
  test.equal({ confined.traces(shared), fs.stat(parent) and parent }, { {} })
end)

test.case("limits: the agent's parent cgroups are made again if they are removed", function()
  cluster.only_drover("the parents are drover's")
  local agent = confined.agent(cluster.dev)
  for _, name in ipairs({ "first", "second" }) do
    agent:run(job(name, group("g", probe.ONCE, task("t", "exec sleep 600"))))
    local alloc = agent:wait_allocs(name, "running")[1]
    test.equal(setting(alloc, UNIFIED and "memory.max" or "memory.limit_in_bytes"), 32 * MIB)
    local directories = confined.cgroups(alloc)
    agent:cli({ "job", "stop", "-detach", name })
    test.wait_for("its cgroups to go", function()
      return not confined.cgroups(alloc)[1]
    end)
    for _, directory in ipairs(directories) do
      assert(require("drivers.cgroups.tree").remove(directory:match("^.*/drover%-%x+")))
    end
  end
end)

test.case("without root the agent runs what it can, and says what it cannot", function()
  cluster.only_drover()
  test.need("root")
  local copy = test.directory() .. "/drover"
  assert(fs.write(copy, assert(files.read(cluster.DROVER)), tonumber("755", 8)))
  local agent = cluster.agent('client { network_interface = "lo" }', {
    args = { "-dev" },
    env = { DROVER_LUA_DIR = false },
    launcher = { "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups" },
  })
  agent.program = copy
  assert(fs.chmod(agent.directory, tonumber("777", 8)))
  agent:start():wait_ready()
  batch(agent, "j", "complete", cluster.task("t", "touch $NOMAD_SECRETS_DIR/s"))
  local dns = cluster.block("network", 'dns { servers = ["127.0.0.53"] }')
  local alloc = batch(agent, "dns", "complete", dns, cluster.task("t", "true"))
  test.contains(confined.messages(agent, alloc), "dns block has no effect")
  local exec = agent:get("/v1/node/" .. agent.node_id).Drivers.exec
  test.equal({ exec.Detected, exec.HealthDescription }, { false, "Driver must run as root" })
  test.contains(agent:log(), "raw_exec tasks get no limit on memory or CPU")
  test.contains(agent:log(), "secrets/ is on the disk")
end)

return test.run()
