--- Agent plugins, with the examples and a stand-in for nvidia-smi.
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local fs = require("core.fs")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block = cluster.block
local RUNNABLE = tonumber("755", 8)

local NVIDIA_SMI = [=[#!/bin/sh
[ -e "$0.broken" ] && { echo "Unable to determine the device handle"; exit 15; }
case $1 in
-L) cat <<END ;;
GPU 0: Tesla T4 (UUID: GPU-a)
GPU 1: Tesla T4 (UUID: GPU-b)
GPU 2: Tesla T4 (UUID: GPU-ignored)
GPU 3: NVIDIA A100 (UUID: GPU-split)
  MIG 1g.5gb      Device  0: (UUID: MIG-c)
END
--query-gpu=uuid,name,*) cat <<END ;;
GPU-a, Tesla T4, 00000000:00:1E.0, 15360, 70.00, 1590, 5001, 3, 16, 550.54.15, Disabled, Enabled
GPU-b, Tesla T4, 00000000:00:1F.0, 15360, 70.00, 1590, 5001, 3, 16, 550.54.15, Disabled, Enabled
GPU-ignored, Tesla T4, 00000000:00:20.0, 15360, 70.00, 1590, 5001, 3, 16, 550.54.15, Disabled, Enabled
GPU-split, NVIDIA A100, 00000000:00:21.0, 40960, [N/A], 1410, 1215, 4, 16, 550.54.15, Disabled, Enabled
END
*) printf '%s, 512, 15360, 40, 7, 31.50, 70.00, [Not Supported]\n' GPU-a GPU-b ;;
esac
]=]

--- The other system of examples/plugins/remote.lua. It notes each request that changes something.
local REMOTE = [[
import http.server, json, sys
class Handler(http.server.BaseHTTPRequestHandler):
    run = {"id": "r1"}
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0)).decode()
        if self.command != "GET": print(self.command, self.path, body, flush=True)
        if self.command == "DELETE": self.run["exit_code"] = 9
        self.send_response(200); self.end_headers(); self.wfile.write(json.dumps(self.run).encode())
    do_GET = do_POST = do_DELETE = answer
http.server.HTTPServer(("127.0.0.1", 8099), Handler).serve_forever()
]]

local function plugin(name, ...)
  return block(("plugin %q"):format(name), block("config", ...))
end

local function plugin_dir(...)
  local directory = test.directory()
  for _, name in ipairs({ ... }) do
    assert(
      fs.write(
        ("%s/%s.lua"):format(directory, name),
        assert(files.read("examples/plugins/" .. name .. ".lua"))
      )
    )
  end
  return directory, ("plugin_dir = %q\n"):format(directory)
end

local function node_of(agent)
  return assert(agent.client.Node.GetNode({ NodeID = agent.node_id }))
end

local function output_of(agent, alloc)
  return test.wait_for("output", function()
    return agent:cli({ "alloc", "logs", alloc.ID }).stdout:match("^(.+)\n$")
  end)
end

local function task(driver, config, ...)
  return cluster.group("g", block('task "t"', ("driver = %q"):format(driver), block("config", config), ...))
end

local function wanting(device, ...)
  return block("resources", "cpu = 20", "memory = 32", block(("device %q"):format(device), ...))
end

test.case("NVIDIA GPUs are found, placed, given to tasks, measured, and lost", function()
  cluster.only_drover("Nomad has no Lua plugins")
  local directory, config = plugin_dir()
  local tools = test.directory()
  assert(fs.write(tools .. "/nvidia-smi", NVIDIA_SMI, RUNNABLE))
  assert(fs.write(directory .. "/nomad-device-nvidia", "\127ELF", RUNNABLE))
  config = config
    .. plugin("nomad-device-nvidia", 'ignored_gpu_ids = ["GPU-ignored"]', 'fingerprint_period = "200ms"')
  local agent = cluster.dev({ config = config, env = { PATH = tools .. ":" .. os.getenv("PATH") } })
  test.contains(agent:log(), "ignoring a plugin binary, because drover has its own")
  local split, whole = table.unpack(node_of(agent).NodeResources.Devices)
  test.equal(
    { split.Name, split.Instances[1].ID, split.Attributes.power },
    { "NVIDIA A100 MIG 1g.5gb", "MIG-c" }
  )
  test.equal({ #whole.Instances, whole.Attributes.memory }, { 2, { Int = 15360, Unit = "MiB" } })

  local large =
    block("constraint", 'attribute = "${device.attr.memory}"', 'operator = ">"', 'value = "8 GiB"')
  local script = "echo $NVIDIA_VISIBLE_DEVICES $CUDA_VISIBLE_DEVICES; exec sleep 600"
  local eval = agent:run(
    cluster.job(
      "train",
      cluster.group("g", "count = 3", cluster.task("t", script, wanting("nvidia/gpu", large)))
    )
  )
  test.equal(
    agent:wait_eval(eval).FailedTGAllocs.g.DimensionExhausted,
    { ["devices: no devices match request"] = 1 }
  )
  local allocs = agent:wait_allocs("train", "running", 2)
  local given = tables.set({ output_of(agent, allocs[1]), output_of(agent, allocs[2]) })
  test.equal(tables.keys(given), { "GPU-a GPU-a", "GPU-b GPU-b" })

  local status = agent:cli({ "node", "status", "-stats", "-verbose", agent.node_id }).stdout
  test.contains(status, "nvidia/gpu/Tesla T4[GPU-b]  512 / 15360 MiB")
  assert(status:find("Power usage += 31.5 / 70 W") and status:find("pci_bandwidth += 16384 MB/s"), status)
  test.equal(select(2, agent:cli({ "alloc", "status", allocs[1].ID }).stdout:gsub("512 / 15360 MiB", "")), 1)

  assert(fs.write(tools .. "/nvidia-smi.broken", ""))
  local lost = test.wait_for("the GPUs to be unhealthy", function()
    local instance = node_of(agent).NodeResources.Devices[1].Instances[1]
    return not instance.Healthy and instance
  end)
  test.contains(lost.HealthDescription, "exited with 15: Unable to determine")
  agent:run(cluster.job("small", cluster.group("g", cluster.task("t", script, wanting("gpu")))))
  os.remove(tools .. "/nvidia-smi.broken")
  test.equal(output_of(agent, agent:wait_allocs("small", "running")[1]), "MIG-c MIG-c")
end)

test.case("the examples add an attribute, two drivers and a device, whose tasks outlive the agent", function()
  cluster.only_drover("Nomad has no Lua plugins")
  local directory, config = plugin_dir("facts", "python", "remote", "serial")
  assert(fs.write(directory .. "/facts", 'RACK="r1"\n'))
  config = config
    .. plugin("facts", ("path = %q"):format(directory .. "/facts"), 'fingerprint_period = "100ms"')
    .. plugin("remote", 'url = "http://127.0.0.1:8099"')
    .. plugin("serial", 'ports = ["/dev/zero", "/dev/absent"]')
  local agent = cluster.single({ config = config })
  local _ <close> = assert(
    process.spawn(
      { "python3", "-c", REMOTE },
      { stdout = { file = agent.directory .. "/remote" }, stderr = "null" }
    )
  )
  assert(node_of(agent).Attributes["driver.python.version"]:find("^3%."))

  local code =
    [[code = "import os, sys, time; print(sys.argv[1], os.environ['SERIAL_PORT']); time.sleep(600)"]]
  local rack = block("constraint", 'attribute = "${attr.facts.rack}"', 'value = "r2"')
  local eval = agent:run(
    cluster.job("py", rack, task("python", code .. '\nargs = ["${attr.facts.rack}"]', wanting("serial")))
  )
  assert(agent:wait_eval(eval).FailedTGAllocs)
  assert(files.replace(directory .. "/facts", "RACK=r2\n"))
  local py = agent:wait_allocs("py", "running")[1]
  test.equal(output_of(agent, py), "r2 /dev/zero")

  agent:run(
    cluster.job("typo", 'type = "batch"', block("reschedule", "attempts = 0"), task("python", 'cod = ""'))
  )
  test.contains(
    agent:cli({ "alloc", "status", agent:wait_allocs("typo", "failed")[1].ID }).stdout,
    'Did you mean "code"?'
  )

  test.wait_for("the remote system", function()
    return require("sdk.library").drover.http({ url = "http://127.0.0.1:8099/" })
  end)
  agent:run(cluster.job("far", task("remote", 'image = "app"')))
  local far = agent:wait_allocs("far", "running")[1]
  test.contains(agent:cli({ "alloc", "signal", far.ID }, { code = 1 }).stderr, "cannot send signals")

  agent:kill()
  agent:start():wait_ready()
  test.equal(agent:cli({ "alloc", "exec", py.ID, "/bin/echo", "inside" }).stdout, "inside\n")
  for job, exit_code in pairs({ py = 130, far = 9 }) do
    agent:cli({ "job", "stop", "-detach", job })
    local state = agent:wait_allocs(job, "complete")[1].TaskStates.t
    test.equal(
      { state.Restarts, tables.find(state.Events, "Type", "Terminated").ExitCode },
      { 0, exit_code },
      job
    )
  end
  test.equal(agent:lines("remote"), { 'POST /runs {"image":"app","memory":300}', "DELETE /runs/r1 " })
end)

test.case("a task with a root of its own gets a device's file and mounts", function()
  cluster.only_drover("Nomad has no Lua plugins")
  test.need("root")
  local directory, config = plugin_dir()
  assert(fs.write(directory .. "/firmware", "v7"))
  assert(fs.write(
    directory .. "/card.lua",
    ([[
return { name = "card", api = 1, kind = "device", hooks = {
  fingerprint = function() return { { id = "0", vendor = "acme", type = "card", model = "m" } } end,
  reserve = function()
    return {
      devices = { { source = "/dev/zero", target = "/dev/acme/card0" } },
      mounts = { { source = %q, target = "/firmware", read_only = true } },
    }
  end,
} }]]):format(directory .. "/firmware")
  ))
  local agent = cluster.dev({ config = config })
  if not node_of(agent).Drivers.exec.Healthy then
    test.skip("the exec driver needs cgroups")
  end
  local script =
    "echo $(cat /firmware) $(head -c 3 /dev/acme/card0 | wc -c) $(touch /dev/new 2>&1 | grep -c Read-only); sleep 600"
  agent:run(
    cluster.job("j", task("exec", ('command = "/bin/sh"\nargs = ["-c", %q]'):format(script), wanting("card")))
  )
  test.equal(output_of(agent, agent:wait_allocs("j", "running")[1]), "v7 3 1")
  agent:cli({ "job", "stop", "-detach", "j" })
  agent:wait_allocs("j", "complete")
end)

test.case("an agent refuses a Go plugin by name", function()
  cluster.only_drover("Nomad runs them")
  local directory, config = plugin_dir()
  assert(fs.write(directory .. "/nomad-driver-virt", "\127ELF", RUNNABLE))
  local agent =
    cluster.agent("", { args = { "-dev" }, config = config .. plugin("nomad-driver-virt") }):spawn()
  test.equal(agent.process:wait(), 1)
  test.contains(agent:log(), "nomad-driver-virt is a program, and drover cannot run Nomad's Go plugins")
end)

return test.run()
