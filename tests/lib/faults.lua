--- Servers whose network and disks can be made to fail.
---
--- Each server has a network namespace of its own, and the test's is the router between them. A cut
--- drops packets in silence, and the test can still reach every server.
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local faults = {}

local function shell(script, ...)
  local result = assert(process.run({ "sh", "-ec", script:format(...) }))
  assert(result.code == 0, result.stderr)
end

local networks = 0

--- Returns an address, and the words that run a command there.
function faults.new_host()
  networks = networks + 1
  local subnet, holder =
    "10.0." .. networks, assert(process.spawn({ "unshare", "--net", "sleep", "infinity" }))
  test.wait_for("a network namespace", function()
    return files.read(("/proc/%d/comm"):format(holder.pid)) == "sleep\n"
  end)
  local script = [[
    echo 1 > /proc/sys/net/ipv4/ip_forward
    ip link add name to$N type veth peer name eth0 netns $PID
    ip address add $NET.1/24 dev to$N
    ip link set to$N up
    nsenter -n -t $PID sh -ec 'ip link set lo up; ip address add $NET.2/24 dev eth0; ip link set eth0 up
      ip route add default via $NET.1']]
  shell((script:gsub("%$(%u+)", { N = networks, PID = holder.pid, NET = subnet })))
  -- The kernel can take a second to say that the link runs, and until then an agent does not see its address.
  test.wait_for("the link", function()
    shell("nsenter -n -t %d ip link show eth0 | grep -q 'state UP'", holder.pid)
    return true
  end)
  return { ip = subnet .. ".2", launcher = { "nsenter", "-n", "-t", tostring(holder.pid) } }
end

local function need_namespaces()
  if not os.getenv("DROVER_TEST_ISOLATED") then
    (os.getenv("CI") and error or test.skip)("needs root, or unprivileged user namespaces")
  end
end

--- As `cluster.servers`, but they can be cut off. Autopilot removes none of them.
function faults.servers(count, more_config)
  need_namespaces()
  local hosts, config = {}, cluster.block("autopilot", "cleanup_dead_servers = false") .. (more_config or "")
  for number = 1, count do
    hosts[number] = faults.new_host()
  end
  local servers = tables.map(hosts, function(host)
    return cluster.joining_server(count, hosts, tables.merge(host, { config = config })):start()
  end)
  test.cleanup(faults.heal)
  return tables.map(servers, servers[1].wait_leader)
end

local cuts = {}

--- Nothing passes between the two lists of agents; with `one_way`, from the first to the second.
function faults.cut(these, those, one_way)
  for _, from in ipairs(these) do
    for _, to in ipairs(those) do
      cuts[#cuts + 1] = ("from %s to %s blackhole"):format(from.ip, to.ip)
      shell("ip rule add %s", cuts[#cuts])
    end
  end
  if not one_way then
    faults.cut(those, these, true)
  end
end

function faults.heal()
  while cuts[1] do
    shell("ip rule delete %s", table.remove(cuts))
  end
end

--- Puts the data of an agent that has not started on a small disk. Returns a function that fills it
--- or, given false, makes room again.
function faults.small_disk(agent)
  shell("mkdir '%s'; mount -t tmpfs -o size=32m disk '%s'", agent.data_dir, agent.data_dir)
  return function(full)
    shell(full and "! cat /dev/zero > '%s/ballast'" or "rm '%s/ballast'", agent.data_dir)
  end
end

return faults
