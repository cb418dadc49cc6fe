local config = require("drivers.config")
local credentials = require("drivers.container.credentials")
local crypto = require("core.crypto")
local engine = require("drivers.container.engine")
local files = require("util.files")
local fs = require("core.fs")
local images = require("drivers.container.images")
local json = require("json")
local spec = require("drivers.container.spec")
local tables = require("util.tables")
local test = require("tests.lib.test")

local DRIVERS = { docker = require("drivers.docker"), podman = require("drivers.podman") }
require("drivers.docker.dialect")
require("drivers.podman.dialect")

--- A driver that is never asked to reach its engine.
local function new_driver(name, given)
  local own =
    { [name == "docker" and "endpoint" or "socket_path"] = "unix://" .. test.directory() .. "/none" }
  local options, problem = config.decode(DRIVERS[name].plugin_config, tables.merge(own, given))
  if not options then
    return nil, problem
  end
  return DRIVERS[name].new(options)
end

local function plan(name, options, given, more)
  local driver = assert(new_driver(name, options))
  driver.node = { ID = "node", NodeResources = { Cpu = { CpuShares = 4000, TotalCpuCores = 2 } } }
  local attributes = { ["driver.docker.bridge_ip"] = "172.17.0.1" }
  driver.status = { attributes = tables.merge(attributes, more and more.attributes) }
  local root = assert(fs.realpath(test.directory()))
  local own = {
    Cpu = { CpuShares = 500, ReservedCores = { 1, 2 } },
    Memory = { MemoryMB = 10, MemoryMaxMB = 20 },
    Networks = more and more.networks,
    Devices = more and more.devices,
  }
  local ports = { { Label = "http", HostIP = "127.0.0.1", Value = 20000, To = 80 } }
  local run = {
    record = root .. "/record",
    directory = root .. "/t",
    env = {},
    task = { Name = "t", User = "" },
    alloc = { ID = "id", Job = {}, AllocatedResources = { Tasks = { t = own }, Shared = { Ports = ports } } },
    config = assert(config.decode(DRIVERS[name].task_config, tables.merge({ image = "app:1" }, given))),
  }
  return spec.attempt(driver:dialect().plan, driver, tables.merge(run, more))
end

test.case("every container task in the corpus decodes, and names an image", function()
  local folder, count = test.need("shared") .. "/corpus/jobs/", 0
  for _, name in ipairs(fs.list(folder)) do
    local job = name:find("%.json$") and engine.decode(files.read(folder .. name)) or {}
    for _, group in ipairs((job.Job or job).TaskGroups or {}) do
      for _, task in ipairs(group.Tasks or {}) do
        if DRIVERS[task.Driver] then
          local decoded, problem = config.decode(DRIVERS[task.Driver].task_config, task.Config)
          test.equal(problem, nil, name)
          local image = decoded.image:gsub("^%a+://", ""):gsub("%${.-}", "x")
          test.equal(select(2, images.parse(image)), nil, name)
          count = count + 1
        end
      end
    end
  end
  assert(count > 100)
end)

test.case("a container gets its devices, and for NVIDIA's GPUs their runtime", function()
  local mounts = { ["/dev/card"] = { source = "/dev/card0", target = "/dev/card", device = true } }
  for name in pairs(DRIVERS) do
    local host = plan(name, {}, {}, { mounts = mounts }).body.HostConfig
    test.equal(
      host.Devices,
      { { PathOnHost = "/dev/card0", PathInContainer = "/dev/card", CgroupPermissions = "rw" } }
    )
    test.equal(table.concat(host.Binds):find("card"), nil)
  end
  local gpus = { devices = { { Vendor = "nvidia", Type = "gpu" } } }
  test.equal(plan("docker", {}, {}).body.HostConfig.Runtime, "")
  test.equal(plan("docker", { nvidia_runtime = "nv" }, {}, gpus).body.HostConfig.Runtime, "nv")
  test.fails('need the runtime "nvidia"', plan("docker", {}, { runtime = "runc" }, gpus))
end)

test.case("Podman is told of no swappiness where cgroups have none", function()
  local function swappiness(version, given)
    local more = { attributes = { ["driver.podman.cgroupVersion"] = version } }
    return plan("podman", {}, given, more).body.HostConfig.MemorySwappiness
  end
  test.equal(swappiness("v2", {}), nil)
  test.equal(swappiness("v1", {}), 0)
  test.equal(swappiness("v1", { memory_swappiness = 7 }), 7)
end)

--- What a relay that is cut off asks for, if the engine first answers about its container with these errors.
local function relay_requests(statuses)
  local new, asked, running = engine.new, {}, true
  test.cleanup(function()
    engine.new = new
  end)
  local function silence() end
  local stream = setmetatable({ read = silence }, { __close = silence })
  local stand_in = {
    hijack = function()
      return stream, silence
    end,
    inspect = function()
      if statuses[1] then
        return nil, "API error", table.remove(statuses)
      end
      return { State = { Running = running } }
    end,
    open = function(_, _, path)
      asked[#asked + 1], running = path, false
      return stream
    end,
  }
  engine.new = function()
    return stand_in
  end
  local errand = { id = "c", ready = test.directory() .. "/ready" }
  test.equal(require("drivers.container.relay").run(errand), nil)
  return asked
end

test.case("a relay goes on when it is cut off, though every question is answered", function()
  test.equal(relay_requests({}), { "/containers/c/logs" })
end)

test.case("a relay outlasts an error of the engine", function()
  test.equal(relay_requests({ 500 }), { "/containers/c/logs" })
end)

test.case("a relay ends when its container is gone", function()
  test.equal(relay_requests({ 404 }), {})
end)

test.case("a MAC address is given where old and new daemons look for it", function()
  local mac = "02:42:ac:11:00:09"
  local body = assert(plan("docker", {}, { mac_address = mac })).body
  test.equal({ body.MacAddress, body.NetworkingConfig.EndpointsConfig.bridge.MacAddress }, { mac, mac })
end)

test.case("reads the names of images", function()
  for text, want in pairs({
    redis = { "docker.io", "redis", "latest" },
    ["ann/app:7"] = { "docker.io", "ann/app", "7" },
    ["localhost:5000/app"] = { "localhost:5000", "localhost:5000/app", "latest" },
    ["example.test/a/b:1@sha256:ab"] = { "example.test", "example.test/a/b", "sha256:ab" },
  }) do
    local got = assert(images.parse(text))
    test.equal({ got.registry, got.repository, got.version }, want, text)
  end
  for _, text in ipairs({ "", "a b", "a/../b", "a?b", "-a" }) do
    test.fails("is not the name of an image", images.parse(text))
  end
end)

test.case("sorts frames into streams, wherever they are cut", function()
  local bytes = string.pack(">Bxxxs4Bxxxs4Bxxxs4Bxxxs4", 1, "one\n", 2, "two\n", 1, "", 1, "three\n")
  for size = 1, #bytes do
    local at, got = 1 - size, { stdout = "", stderr = "" }
    local function read()
      at = at + size
      return at <= #bytes and bytes:sub(at, at + size - 1) or nil
    end
    engine.copy_output(read, false, function(stream, piece)
      got[stream] = got[stream] .. piece
    end)
    test.equal(got, { stdout = "one\nthree\n", stderr = "two\n" })
  end
end)

test.case("finds credentials in a file", function()
  local path = test.directory() .. "/auth.json"
  local auths = {
    ["https://index.docker.io/v1/"] = { auth = crypto.to_base64("ann:a:b") },
    ["broken.test"] = { auth = "!" },
  }
  assert(fs.write(path, json.encode({ auths = auths, credHelpers = { ["helped.test"] = "not-installed" } })))
  local found = assert(credentials.find({}, { config = path }, "docker.io"))
  test.equal({ found.username, found.password }, { "ann", "a:b" })
  test.equal(credentials.find({ username = "bob" }, { config = path }, "docker.io").username, "bob")
  test.equal({ credentials.from_file(path, "other.test") }, {})
  test.fails("not USER:PASSWORD", credentials.from_file(path, "broken.test"))
  test.fails("docker-credential-not-installed", credentials.from_file(path, "helped.test"))
  assert(fs.write(path, "{"))
  test.fails("is not a JSON object", credentials.from_file(path, "docker.io"))
end)

test.case("no bind leaves the allocation's directory unless volumes are enabled", function()
  local root = assert(fs.realpath(test.directory()))
  local run = { directory = root .. "/id/t" }
  assert(files.make_directories(run.directory .. "/local"))
  assert(
    fs.symlink(root, run.directory .. "/local/out") and fs.symlink(root .. "/new", run.directory .. "/loose")
  )
  for _, source in ipairs({ "local/out", "local/out/new", "loose", "../..", "../../id2", root }) do
    test.fails("volumes are not enabled", spec.attempt(spec.host_path, run, source, false))
  end
  test.equal(spec.host_path(run, "../alloc/./new", false), root .. "/id/alloc/new")
  test.equal(spec.host_path(run, "../..", true), root)
end)

test.case("turns resources and ports into the engine's terms", function()
  local host = assert(plan("docker", {}, { cpu_hard_limit = true, ports = { "http" } })).body.HostConfig
  test.equal({ host.Memory, host.MemorySwap, host.MemoryReservation }, { 20 << 20, 20 << 20, 10 << 20 })
  test.equal({ host.CpuPeriod, host.CpuQuota, host.CpusetCpus }, { 100000, 25000, "1-2" })
  test.equal(host.PortBindings["80/udp"], { { HostIp = "127.0.0.1", HostPort = "20000" } })

  local networks = { { IP = "127.0.0.1", DynamicPorts = { { Label = "db", Value = 21000 } } } }
  local body = assert(plan("docker", {}, { port_map = { { db = 5432 } } }, { networks = networks })).body
  test.equal(
    { body.Env, body.HostConfig.PortBindings["5432/tcp"][1].HostPort },
    { { "NOMAD_PORT_db=5432" }, "21000" }
  )
end)

test.case("joins the group's network", function()
  local network = { namespace = "/run/netns/id", resolv_conf = "/resolv" }
  local given = { ports = { "http" }, extra_hosts = { "up:host-gateway" } }
  local host = assert(plan("docker", {}, given, { network = network })).body.HostConfig
  test.equal({ host.NetworkMode, host.PortBindings, host.ExtraHosts }, { "container:nomad_init_id", {} })
  test.contains(files.read(host.Binds[4]:match("^(.*):/etc/hosts$")), "172.17.0.1 up\n")
  test.equal(host.Binds[5], "/resolv:/etc/resolv.conf")
  test.equal(
    assert(plan("podman", {}, {}, { network = network })).body.HostConfig.NetworkMode,
    "ns:/run/netns/id"
  )
end)

test.case("refuses a bad setting by its name", function()
  for want, given in pairs({
    ["needs allow_privileged"] = { pid_mode = "host" },
    ["capabilities: all"] = { cap_add = { "ALL" } },
    ["ulimit nofile"] = { ulimit = { nofile = "many" } },
    ["is not SOURCE:TARGET"] = { volumes = { "local" } },
    ["port_map needs"] = { port_map = { http = 80 } },
    ["the type of a mount"] = { mount = { { type = "pipe", target = "/x" } } },
    ["cpu_cfs_period"] = { cpu_cfs_period = 2000000 },
    ["the kernel's shortest"] = { cpu_cfs_period = 999, cpu_hard_limit = true },
    ["seccomp profile"] = { security_opt = { "seccomp=" .. test.directory() } },
    ["isolation is for Windows"] = { isolation = "process" },
  }) do
    test.fails(want, plan("docker", {}, given))
  end
  test.fails("is not a file", plan("podman", {}, { init = true, init_path = "/no/init" }))
  test.fails("endpoint:", new_driver("docker", { endpoint = "npipe:////./pipe/docker" }))
  test.fails('"gc.image_delay" must be a duration', new_driver("docker", { gc = { image_delay = "soon" } }))
  test.fails("recover_stopped", new_driver("podman", { recover_stopped = true }))
end)

test.case("reads the older client options", function()
  local options = { ["docker.cleanup.image"] = "false", ["docker.privileged.enabled"] = "true" }
  local given = DRIVERS.docker.from_options({
    client = { Options = options },
    list = function()
      return { KILL = true }
    end,
  })
  local got = assert(config.decode("DockerPlugin", given))
  test.equal(
    { got.gc.image, got.gc.container, got.allow_privileged, got.allow_caps },
    { false, true, true, { "KILL" } }
  )
end)

return test.run()
