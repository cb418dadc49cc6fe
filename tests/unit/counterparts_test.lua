--- What the documents of CNI, Consul, Vault, Docker, libuv and the kernel allow, and the other tests never meet.
local cni = require("client.network.cni")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local server = require("net.http.server")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

local function replace(module, name, stand_in)
  local original = module[name]
  module[name] = stand_in
  test.cleanup(function()
    module[name] = original
  end)
end

--- Returns the address of a server that answers with `handle`.
local function serve(handle)
  local listener = assert(server.listen("127.0.0.1", 0, handle, {}))
  test.cleanup(function()
    listener:close()
  end)
  return "127.0.0.1:" .. listener.port
end

test.case("CNI: a network is run at the newest version that it offers and drover knows", function()
  local function chosen(network)
    network.plugins = { { type = "bridge" } }
    return json.decode(cni.configure(network, {})[1]).cniVersion
  end
  test.equal(chosen({ cniVersion = "0.4.0" }), "0.4.0")
  test.equal(chosen({ cniVersion = "0.4.0", cniVersions = { "1.0.0", "0.3.1", "9.0.0" } }), "1.0.0")
  test.equal(chosen({ cniVersions = { "0.3.1", "0.4.0" } }), "0.4.0")
end)

test.case("CNI: finds the address in an old result, and passes over one of the host's", function()
  local old = cni.status('{"ip4": {"ip": "10.1.0.5/16"}, "ip6": {"ip": "fd00::5/64"}}')
  test.equal(old, { InterfaceName = "eth0", Address = "10.1.0.5", AddressIPv6 = "fd00::5" })
  local result = {
    interfaces = { { name = "br0", sandbox = "" }, { name = "eth0", sandbox = "/run/netns/a" } },
    ips = { { address = "10.1.0.1/16", interface = 0 }, { address = "10.1.0.5/16", interface = 1 } },
  }
  test.equal(cni.status(json.encode(result)).Address, "10.1.0.5")
end)

test.case("CNI: a plugin that asks to be tried later is given time", function()
  local directory = test.directory()
  local script = [[#!/bin/sh
cat >/dev/null
if [ $CNI_COMMAND = ADD ] && mkdir "$0.asked" 2>/dev/null; then echo '{"code": 11, "msg": "busy"}'; exit 1; fi
echo '{}'
]]
  assert(fs.write(directory .. "/slow", script, tonumber("755", 8)))
  assert(fs.write(directory .. "/n.conf", '{"cniVersion": "1.0.0", "name": "n", "type": "slow"}'))
  replace(require("client.network.bridge"), "sweep", function() end)
  local runner = {
    id = "a",
    alloc = { AllocatedResources = { Shared = {} } },
    client = {
      settings = { agent = {}, client = { CNIPath = directory, CNIConfigDir = directory } },
      store = { save_network = function() end },
    },
  }
  local began = sys.steady()
  assert(
    assert(require("client.network.attachment").make(runner, "cni/n", directory .. "/none", {})).Complete
  )
  assert(sys.steady() - began >= 2 * duration.SECOND)
end)

test.case(
  "Consul: a watch starts afresh when its index goes back, and waits as long as Consul does",
  function()
    local targets, indexes = {}, { 50, 20, 21 }
    local address = serve(function(exchange)
      table.insert(targets, exchange.target)
      exchange:respond(200, ("X-Consul-Index: %d\r\n"):format(indexes[#targets]), "{}")
    end)
    local block = { Name = "default", Declared = true, Addr = address, Timeout = duration.MINUTE }
    local settings = {
      agent = { Consuls = { block } },
      client = { TemplateConfig = { MaxStale = 0, BlockQueryWaitTime = 0 } },
    }
    local task =
      { definition = {}, owner = { group = {}, alloc = { Job = {} }, client = { settings = settings } } }
    local ask
    require("client.templates.consul")({
      task = task,
      depend = function(_, asker)
        ask = asker
      end,
    }).services()
    test.equal(select(2, ask(0, task)), 50)
    test.equal(select(2, ask(50, task)), 21)
    local path = "/v1/catalog/services"
    test.equal(targets, { path, path .. "?index=50&wait=300000ms", path })
    require("consul").opened().default.link:close()
  end
)

test.case("Vault: only a status that is about the request is a refusal", function()
  local address = serve(function(exchange)
    exchange:respond(tonumber(exchange.target:match("%d+$")), "", '{"errors": []}')
  end)
  local vault <close> = assert(require("vault.api").new({ address = "http://" .. address }))
  local refusals = tables.filter(
    { 400, 403, 404, 408, 412, 429, 472, 473, 500, 501, 502, 503 },
    function(status)
      return select(3, vault:call("GET", tostring(status)))
    end
  )
  test.equal(refusals, { 400, 403, 404 })
end)

local function engine_at(address)
  local engine = assert(require("drivers.container.engine").new({ address = address }))
  test.cleanup(function()
    engine.http:close()
  end)
  return engine
end

--- Pulls "app:1" from a daemon that first answers `status` about the image, and then reports `progress`.
local function pull(status, progress)
  local engine = engine_at(serve(function(exchange)
    if exchange.target:find("^/images/create") then
      status = 200
      exchange:respond(200, "", progress)
    else
      exchange:respond(status, "", '{"Id": "i"}')
    end
  end))
  local driver =
    { engines = { default = engine }, options = { auth = {}, image_pull_timeout = duration.MINUTE } }
  local reference = assert(require("drivers.container.images").parse("app:1"))
  return require("drivers.docker.pull")(driver, reference, {}, { notify = function() end })
end

test.case("Docker: a pull fails by either field of its progress", function()
  test.fails("no space", pull(404, '{"status": "x"}\r\n{"errorDetail": {"message": "no space"}}\r\n{}\r\n'))
  test.fails("no space", pull(404, '{"error": "no space"}'))
  assert(pull(404, ('{"status": "x", "error": ""}\n'):rep(5000)))
end)

test.case("Docker: an image counts as fetched only if the daemon has said that it lacks it", function()
  test.equal({ pull(404, "").fetched, pull(500, "").fetched }, { true, false })
end)

test.case("a reply from Consul, Vault or a container engine is read only up to a limit", function()
  replace(require("net.http.client"), "MOST_BODY", 1000)
  local address = serve(function(exchange)
    local status, size = exchange.target:match("(%d+)/(%d+)$")
    exchange:respond(tonumber(status), "", "{}" .. (" "):rep(tonumber(size) - 2))
  end)
  local consul = assert(require("consul.cluster").open({ Addr = address, Timeout = duration.MINUTE }))
  local _ <close> = consul.link
  local vault <close> = assert(require("vault.api").new({ address = "http://" .. address }))
  local engine = engine_at(address)
  for peer, root in pairs({ [consul] = "", [vault] = "", [engine] = "/" }) do
    test.fails("the reply is too large: it exceeds 1000 bytes", peer:call("GET", root .. "200/1001"))
    assert(peer:call("GET", root .. "200/1000"))
  end
  test.fails("API error (500): the reply is too large", engine:call("GET", "/500/70000"))
  test.fails("a line of the engine's reply exceeds", pull(404, (" "):rep(2 << 20)))
end)

--- Plain folders stand for a hierarchy of version 2, whose kernel will not enable `refused`.
local function unified_manager(refused)
  local root, write = test.directory(), fs.write
  for _, name in ipairs({ "", "/p", "/p/share", "/p/reserve" }) do
    assert(files.make_directories(root .. name))
    assert(write(root .. name .. "/cgroup.controllers", "cpu memory\n"))
  end
  replace(require("drivers.cgroups.tree"), "places", function()
    return { unified = { mount = root, own = root } }
  end)
  replace(fs, "write", function(path, text, ...)
    if not path:find("subtree_control$") then
      return write(path, text, ...)
    elseif refused and text:find(refused, 1, true) then
      return nil, "invalid argument", "EINVAL"
    end
    return write(path, (files.read(path) or "") .. text:gsub("%+", " "))
  end)
  local manager =
    require("drivers.cgroups").of({ client = { CgroupParent = "p", Reserved = { Cores = "" } } })
  return root .. "/p",
    function(id, memory, most)
      local granted = { Cpu = { CpuShares = 100 }, Memory = { MemoryMB = memory, MemoryMaxMB = most } }
      local alloc = { ID = id, NodeID = "n", AllocatedResources = { Tasks = { t = granted } } }
      return assert(manager:create({ alloc = alloc, task = { Name = "t" } }))
    end
end

test.case("cgroups: the memory that tasks reserve is protected at the levels above them", function()
  local parent, create = unified_manager()
  local tree = require("drivers.cgroups.tree")
  local function protected()
    return { tree.number(parent .. "/share/memory.low") >> 20, tree.number(parent .. "/memory.low") >> 20 }
  end
  local first = create("a", 10, 20)
  create("b", 30, -1)
  create("c", 50, 0)
  test.equal(protected(), { 40, 40 })
  replace(tree, "remove", function(directory)
    return os.rename(directory, test.directory() .. "/gone")
  end)
  require("drivers.cgroups.group").remove(first)
  test.equal(protected(), { 30, 30 })
end)

test.case("cgroups: a task starts where a real-time process keeps the CPU controller off", function()
  local parent, create = unified_manager("+cpu")
  create("a", 10, 0)
  test.equal(files.read(parent .. "/share/a.t/memory.max"), tostring(10 << 20))
  test.equal(fs.stat(parent .. "/share/a.t/cpu.weight"), nil)
end)

test.case("cgroups: a task starts on a kernel that takes no soft limit", function()
  local root = test.directory()
  replace(require("drivers.cgroups.tree"), "places", function()
    return { memory = { mount = root, own = root } }
  end)
  assert(files.make_directories(root .. "/p/a.t/memory.soft_limit_in_bytes")) -- so that it cannot be written
  local manager =
    require("drivers.cgroups").of({ client = { CgroupParent = "p", Reserved = { Cores = "" } } })
  local granted = { Cpu = { CpuShares = 100 }, Memory = { MemoryMB = 10, MemoryMaxMB = 20 } }
  local alloc = { ID = "a", NodeID = "n", AllocatedResources = { Tasks = { t = granted } } }
  assert(manager:create({ alloc = alloc, task = { Name = "t" } }))
  test.equal(files.read(root .. "/p/a.t/memory.limit_in_bytes"), tostring(20 << 20))
end)

test.case("libuv: the kernel probes a connection that drover has made, while it is idle", function()
  local address = serve(function(exchange)
    exchange:respond(200, "", "")
  end)
  local link <close> = require("net.http.client").new(address)
  assert(link:request("GET", "/"))
  -- The peer, the state "established", the queues, and the kind of timer.
  local row = (" 0100007F:%04X 01 %%x+:%%x+ (%%x+):"):format(tonumber(address:match("%d+$")))
  test.wait_for("the keep-alive timer", function()
    return assert(files.read("/proc/net/tcp")):match(row) == "02"
  end)
end)

test.case("libuv: a lookup that is closed while it waits for the pool is never made", function()
  local pipe, outcome = test.directory() .. "/pipe", nil
  assert(os.execute("mkfifo " .. pipe))
  -- Each keeps a thread until the pipe has a writer.
  local busy = tonumber(os.getenv("UV_THREADPOOL_SIZE") or 4)
  for _ = 1, busy do
    require("core.disk").sync(pipe, function()
      busy = busy - 1
    end)
  end
  assert(require("core.socket").resolve("localhost", function(_, problem)
    outcome = problem or "made"
  end)):close()
  local _ <close> = assert(io.open(pipe, "r+"))
  test.wait_for("the pool", function()
    return outcome and busy == 0
  end)
  test.contains(outcome, "canceled")
end)

test.case("libuv: a pipe on standard input is polled, and still blocks for its next reader", function()
  local script = test.directory() .. "/read.lua"
  assert(fs.write(script, 'io.write(require("process").reader(require("core.file").input()):read_all())'))
  local shell = 'echo typed | { "$0" lua "$1"; grep flags /proc/self/fdinfo/0; }'
  local result = assert(require("process").run({ "sh", "-c", shell, fs.realpath("/proc/self/exe"), script }))
  test.equal(result.stdout .. result.stderr, "typed\nflags:\t00\n")
end)

return test.run()
