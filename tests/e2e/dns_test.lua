--- DNS for services, as `dig` sees it. tests/unit/dns_test.lua has each name and each malformed packet.
local cluster = require("tests.lib.cluster")
local events = require("tests.lib.events")
local files = require("util.files")
local net = require("net")
local process = require("process")
local servers = require("tests.lib.servers")
local socket = require("core.socket")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block = cluster.block

local OWN = "Nomad serves no DNS"

local function dig(ip, ...)
  return assert(process.run({ "dig", "-r", "@" .. ip, "-p", "4653", "+tries=1", "+time=10", ... })).stdout
end

local function service(name, ...)
  return block("service", ('name = "%s"'):format(name), 'provider = "nomad"', 'port = "http"', ...)
end

--- Each copy is healthy while the agent's directory has a file named after its index.
local WEB = cluster.job(
  "web",
  cluster.group(
    "g",
    "count = 2",
    block("network", block('port "http"')),
    service(
      "web",
      block("check", 'type = "http"', 'path = "/${NOMAD_ALLOC_INDEX}"', 'interval = "1s"', 'timeout = "5s"')
    ),
    cluster.task("t", "exec busybox httpd -f -p $NOMAD_ADDR_http -h $DIR")
  )
)

--- Waits until each of the agents gives exactly the ports of these instances.
local function wait_ports(agents, instances)
  local wanted = {}
  for _, instance in ipairs(instances) do
    wanted[tostring(instance.Port)] = true
  end
  for _, agent in ipairs(agents) do
    test.wait_for(("%s to give %s"):format(agent.name, test.show(wanted)), function()
      local text, ports = dig(agent.ip, "web.service.drover", "SRV"), {}
      for port in text:gmatch("SRV%s+1 1 (%d+) 7f000001%.addr%.drover%.") do
        ports[port] = true
      end
      return assert(text:find("status: NOERROR") and tables.deep_equal(ports, wanted), text)
    end)
  end
end

test.case("every agent gives the healthy instances, through an election and without a leader", function()
  cluster.only_drover(OWN)
  local all = cluster.servers(3)
  local client, leader = cluster.client(all), cluster.leader(all)
  local agents = { client, table.unpack(all) }
  for _, agent in ipairs(agents) do
    agent:configure(block("dns", "enabled = true", ('address = "%s"'):format(agent.ip)))
    agent:signal("SIGHUP")
  end
  client:write("0", "")
  client:run(WEB)
  local allocs = client:wait_allocs("web", "running", 2)
  local registered = test.wait_for("both instances", function()
    local found = client:get("/v1/service/web")
    return found[2] and found
  end)
  local first, second =
    tables.find(registered, "AllocID", allocs[1].ID), tables.find(registered, "AllocID", allocs[2].ID)
  wait_ports(agents, { first })
  client:write("1", "")
  wait_ports(agents, { first, second })
  test.equal(dig(client.ip, "+short", "web.service.drover"), "127.0.0.1\n")
  test.equal(dig(client.ip, "+short", "+tcp", "7f000001.addr.drover"), "127.0.0.1\n")

  leader:kill()
  agents = servers.without(agents, leader)
  leader = cluster.leader(all)
  local inbox = events.stream(leader, { Topic = { "ServiceHealth" } })
  os.remove(client.directory .. "/0")
  wait_ports(agents, { second })
  inbox:wait({ Type = "ServiceUnhealthy", Key = first.ID })
  test.contains(
    leader:cli({ "service", "health", "web" }).stdout,
    ("127.0.0.1:%d  failure"):format(first.Port)
  )
  test.equal(leader:get("/v1/service/web"), registered, "the catalogue itself is as it was")
  client:write("0", "")
  wait_ports(agents, { first, second })

  leader:kill()
  agents = servers.without(agents, leader)
  wait_ports(agents, { first, second })
  agents[2]:kill()
  test.wait_for("the client to miss the servers", function()
    wait_ports({ client }, { first, second })
    return client:log():find("cannot look services up")
  end)
  wait_ports({ client }, { first, second })
  test.contains(dig(client.ip, "other.service.drover"), "status: SERVFAIL")
end)

test.case("rights, large answers, malformed packets and reloading", function()
  cluster.only_drover(OWN)
  local example = assert(files.read("examples/config/dns.hcl"))
  local agent = cluster.dev({ acl = true, config = example })
  local ports, services = { block('port "http"') }, { service("Six", 'address = "fd00::6"') }
  for number = 1, 40 do
    ports[number + 1] = block(('port "p%d"'):format(number))
    services[number + 1] =
      service("many", ('address = "10.0.0.%d"'):format(number)):gsub("http", "p" .. number)
  end
  agent:put("/v1/namespace/Team", { Name = "Team" })
  local group =
    cluster.group("g", block("network", table.unpack(ports)), table.concat(services), cluster.task("t"))
  agent:run(cluster.job("j", 'namespace = "Team"', group))
  local function ask(...)
    return dig("127.0.0.1", ...)
  end
  local refusal = ask("six.service.team.drover", "AAAA")
  test.contains(refusal, "status: REFUSED")
  test.contains(refusal, "dns.token may not read the namespace team")

  local token = agent:grant('namespace "Team" { policy = "read" }')
  local function reload(...)
    agent:configure(example .. block("dns", ('token = "%s"'):format(token), ...))
    agent:signal("SIGHUP")
  end
  reload()
  test.wait_for("the token to be used", function()
    return ask("+short", "sIx.service.team.drover", "AAAA") == "fd00::6\n"
  end)
  assert(not agent:http("GET", "/v1/agent/self").body:find(token, 1, true))
  test.contains(ask("six.service.drover"), "status: REFUSED")
  test.contains(ask("six.service.team.drover"), "ANSWER: 0, AUTHORITY: 1")
  test.contains(ask("none.service.team.drover"), "status: NXDOMAIN")
  test.contains(ask("example.com"), "status: REFUSED")
  test.contains(ask("+noedns", "+ignore", "many.service.team.drover"), "flags: qr aa tc rd;")
  test.contains(ask("+ignore", "many.service.team.drover"), "flags: qr aa rd; QUERY: 1, ANSWER: 40")
  local whole = ask("many.service.team.drover", "SRV")
  test.contains(whole, "Truncated, retrying in TCP mode")
  test.contains(whole, "ANSWER: 40, AUTHORITY: 0, ADDITIONAL: 41")

  local LOOP, FORMERR = "id\0\0\0\1\0\0\0\0\0\0\xC0\x0C\0\1\0\1", "id\x80\1" .. ("\0"):rep(8)
  local replies = {}
  local udp = assert(socket.datagrams("127.0.0.1", 0, function(_, bytes)
    replies[#replies + 1] = bytes
  end))
  assert(udp:send_to("127.0.0.1", 4653, "short") and udp:send_to("127.0.0.1", 4653, LOOP))
  test.wait_for("a reply", function()
    return replies[1]
  end)
  udp:close()
  test.equal(replies, { FORMERR })
  local tcp <close>, received = assert(net.dial("127.0.0.1:4653")), ""
  tcp:write(string.pack(">s2s2s2", LOOP, LOOP, "short"))
  for piece in tcp.read, tcp do
    received = received .. piece
  end
  test.equal(received, string.pack(">s2s2", FORMERR, FORMERR))

  local _ <close> = assert(net.listen("127.0.0.1", 5300, function() end))
  reload("port = 5300", 'domain = "lost"')
  test.wait_for("the reload to fail", function()
    return agent:log():find("cannot listen for DNS: listen tcp 127.0.0.1:5300", 1, true)
  end)
  test.equal(ask("+short", "six.service.team.drover", "AAAA"), "fd00::6\n")
  reload("enabled = false")
  test.wait_for("the port to close", function()
    local connection <close> = net.dial("127.0.0.1:4653")
    return not connection
  end)
end)

return test.run()
