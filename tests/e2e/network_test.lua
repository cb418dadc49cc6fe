--- Bridge and CNI networks, with Debian's plugins, in a network and a /run of the test's own.
local engines = require("tests.lib.engines")

local cluster = require("tests.lib.cluster")
local fs = require("core.fs")
local http = require("net.http.client")
local json = require("json")
local process = require("process")
local test = require("tests.lib.test")

local block, job, group, task = cluster.block, cluster.job, cluster.group, cluster.task

local SERVE = "echo $$ >$DIR/pid; echo hello >local/index.html; exec busybox httpd -f -p 8080 -h local"
local BRIDGE = block("network", 'mode = "bridge"', 'port "http" { to = 8080 }')
local ONCE = block("restart", "attempts = 0") .. block("reschedule", "attempts = 0", "unlimited = false")

local function shell(script)
  local result = assert(process.run({ "sh", "-ec", script }))
  assert(result.code == 0, result.stderr)
  return result.stdout
end

local function options(...)
  if not os.getenv("DROVER_TEST_CONTAINED") then
    (os.getenv("CI") and error or test.skip)("needs root and cgroup v1")
  end
  return { config = block("client", 'cni_path = "/usr/lib/cni"', ...) }
end

local function running(agent, name)
  return agent:get("/v1/allocation/" .. agent:wait_allocs(name, "running")[1].ID)
end

local function expect_page(address)
  test.wait_for("a page at " .. address, function()
    local link <close> = http.new(address)
    return assert(link:request("GET", "/")).body == "hello\n"
  end)
end

local function mapped(alloc)
  return "127.0.0.1:" .. alloc.AllocatedResources.Shared.Ports[1].Value
end

local function expect_no_trace(alloc)
  test.wait_for("the network to be removed", function()
    local traces = shell("iptables-save; grep nsfs /proc/mounts || :; ip link; find /run/netns /run/cni || :")
    for _, trace in ipairs({ alloc.ID, alloc.NetworkStatus.Address .. "[/:\n]", "veth" }) do
      assert(not traces:find((trace:gsub("%-", "%%-"))), trace .. " is in " .. traces)
    end
    return true
  end)
end

test.case("a bridge network maps ports, is described to its tasks, and leaves nothing", function()
  local agent = cluster.dev(options('bridge_network_subnet = "10.77.0.0/24"', 'bridge_network_name = "pen"'))
  test.equal(agent:get("/v1/node/" .. agent.node_id).Attributes["nomad.bridge.hairpin_mode"], "false")
  local describe = "echo $NOMAD_ALLOC_INTERFACE_http $NOMAD_ALLOC_IP_http $NOMAD_ALLOC_ADDR_http >$DIR/env;"
  local peer = "until busybox wget -qO $DIR/got http://127.0.0.1:8080/; do sleep 0.05; done; exec sleep 600"
  local service =
    block("service", 'provider = "nomad"', 'name = "web"', 'port = "http"', 'address_mode = "alloc"')
  agent:run(job("web", group("g", BRIDGE, service, task("t", describe .. SERVE), task("peer", peer))))
  local alloc = running(agent, "web")
  local ip = alloc.NetworkStatus.Address
  test.contains(ip, "10.77.0.")
  test.contains(shell("ip link show master pen"), "veth")
  expect_page(mapped(alloc))
  expect_page(ip .. ":8080")
  assert(not http.new("127.0.0.1:8080"):request("GET", "/"), "the task listens on the node")
  test.equal(agent:lines("env"), { ("eth0 %s %s:8080"):format(ip, ip) })
  test.wait_for("the other task to reach it over loopback", function()
    return agent:lines("got")[1] == "hello"
  end)
  local entry = agent:get("/v1/service/web")[1]
  test.equal({ entry.Address, entry.Port }, { ip, 8080 })
  agent:cli({ "job", "stop", "-detach", "web" })
  expect_no_trace(alloc)
end)

test.case("a CNI network is offered, gets its arguments, and its failure is the task's", function()
  local directory = test.directory()
  local ipam = { type = "host-local", subnet = "10.78.0.0/24", dataDir = "/run/cni" }
  local networks = {
    ["own.conflist"] = {
      name = "own",
      plugins = { { type = "ptp", ipam = ipam, dns = { nameservers = { "10.78.0.1" } } } },
    },
    ["bad.conf"] = { name = "bad", type = "ptp", ipam = { type = "host-local", subnet = "nonsense" } },
  }
  for name, network in pairs(networks) do
    network.cniVersion = "0.4.0"
    assert(fs.write(directory .. "/" .. name, json.encode(network)))
  end
  local agent = cluster.dev(options(("cni_config_dir = %q"):format(directory)))
  local function submit(name, ...)
    local network = block("network", ('mode = "cni/%s"'):format(name), ...)
    return agent:run(job(name, group("g", ONCE, network, task("t", SERVE))))
  end
  local failure = agent:wait_eval(submit("absent")).FailedTGAllocs.g
  test.equal(failure.ConstraintFiltered, { ["missing network"] = 1 })

  submit("own", block("cni", 'args = { IP = "10.78.0.4${NOMAD_ALLOC_INDEX}" }'))
  local alloc = running(agent, "own")
  test.equal(
    { alloc.NetworkStatus.Address, alloc.NetworkStatus.DNS.Servers },
    { "10.78.0.40", { "10.78.0.1" } }
  )
  expect_page("10.78.0.40:8080")
  agent:cli({ "job", "stop", "-detach", "own" })
  expect_no_trace(alloc)

  if cluster.subject == "drover" then
    submit("bad")
    local failed = agent:wait_allocs("bad", "failed")[1]
    test.contains(json.encode(failed.TaskStates.t.Events), "invalid CIDR address: nonsense")
    expect_no_trace({ ID = failed.ID, NetworkStatus = alloc.NetworkStatus })
  end
end)

test.case("a dns block is the resolver's file of a task", function()
  cluster.only_drover("Nomad's raw_exec ignores the block")
  local agent = cluster.dev(options())
  local dns = block("dns", 'servers = ["127.0.0.8", "127.0.0.9"]', 'searches = ["${NOMAD_JOB_ID}.test"]')
  local show = task("t", "cat /etc/resolv.conf >$DIR/resolv")
  agent:run(job("names", 'type = "batch"', group("g", block("network", dns), show)))
  agent:wait_allocs("names", "complete")
  test.contains(
    table.concat(agent:lines("resolv"), ";"),
    "nameserver 127.0.0.8;nameserver 127.0.0.9;search names.test"
  )
end)

test.case("mode none has only loopback, and an agent in -dev mode takes its networks with it", function()
  cluster.only_drover("Nomad finds no node for mode none")
  local agent = cluster.dev(options())
  local none = block("network", 'mode = "none"')
  agent:run(job("none", 'type = "batch"', group("g", none, task("t", "ip -o link >$DIR/links"))))
  agent:run(job("web", group("g", BRIDGE, task("t", SERVE))))
  agent:wait_allocs("none", "complete")
  test.equal(#agent:lines("links"), 1)
  test.contains(agent:lines("links")[1], "LOOPBACK,UP")
  local alloc = running(agent, "web")
  agent:stop()
  expect_no_trace(alloc)
  test.equal(fs.list("/run/netns"), {})
end)

test.case("a network outlasts the agent, is rebuilt after a reboot, and is removed after a crash", function()
  cluster.only_drover()
  local server = cluster.server()
  local agent = cluster.client(server, options())
  server:run(job("web", group("g", BRIDGE, task("t", (SERVE:gsub("%$DIR", agent.directory))))))
  local alloc = running(server, "web")
  expect_page(mapped(alloc))
  local function facts()
    return shell("iptables-save | grep '^-A'; ip -o link | grep -o 'veth[0-9a-f]*'") .. agent:lines("pid")[1]
  end
  local before = facts()
  agent:kill()
  expect_page(mapped(alloc))
  agent:start():wait_ready(server)
  test.equal(facts(), before)
  server:cli({ "alloc", "restart", alloc.ID })
  test.wait_for("a new process", function()
    return facts() ~= before
  end)
  expect_page(mapped(alloc))

  local boot_id = "/proc/sys/kernel/random/boot_id"
  agent:kill()
  shell(([[
    pid=$(cat %s/pid); shim=$(ps -o ppid= -p $pid)
    kill -STOP $shim; kill -KILL $pid $shim
    umount /run/netns/*; rm -r /run/netns /run/cni; ip link del nomad
    printf '*nat\nCOMMIT\n*filter\nCOMMIT\n' | iptables-restore
    cat /proc/sys/kernel/random/uuid >/run/boot_id; mount --bind /run/boot_id %s
  ]]):format(agent.directory, boot_id))
  test.cleanup(function()
    shell("umount " .. boot_id)
  end)
  agent:start()
  expect_page(mapped(alloc))
  alloc = running(server, "web")

  agent:kill()
  server:cli({ "job", "stop", "-detach", "web" })
  shell(("kill $(cat %s/pid); umount /run/netns/*"):format(agent.directory))
  agent:start()
  expect_no_trace(alloc)
end)

test.case(
  "a container has the group's host name and name servers, and shares its network with a program",
  function()
    cluster.only_drover()
    local docker = engines.docker()
    local agent = cluster.dev({ config = docker:config() .. options().config })
    local dns = block("dns", 'servers = ["127.0.0.9"]')
    local network = block("network", 'mode = "bridge"', 'hostname = "app-${NOMAD_ALLOC_INDEX}"', dns)
    local script =
      "hostname; hostname -i; grep nameserver /etc/resolv.conf; until wget -qO- 127.0.0.1:8080; do sleep 0.1; done"
    local config =
      block("config", ("image = %q"):format(engines.IMAGE), ('args = ["sh", "-c", %q]'):format(script))
    local container = block('task "c"', 'driver = "docker"', "leader = true", config)
    agent:run(job("mixed", 'type = "batch"', group("g", ONCE, network, container, task("t", SERVE))))
    local alloc = agent:get("/v1/allocation/" .. agent:wait_allocs("mixed", "complete")[1].ID)
    local expected = ("app-0\n%s\nnameserver 127.0.0.9\nhello\n"):format(alloc.NetworkStatus.Address)
    test.equal(agent:cli({ "alloc", "logs", alloc.ID, "c" }).stdout, expected)
    test.wait_for("the pause container to go", function()
      return not docker:containers()[1]
    end)
    expect_no_trace(alloc)
  end
)

return test.run()
