--- Servers that come and go: joining, leaving, autopilot and the gossip keys.
local cluster = require("tests.lib.cluster")
local json = require("json")
local net = require("net")
local servers = require("tests.lib.servers")
local socket = require("core.socket")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block = cluster.block

local OLD_KEY, NEW_KEY = ("A"):rep(43) .. "=", ("Q"):rep(43) .. "="
local QUICK = block("autopilot", 'server_stabilization_time = "100ms"')
local HEALTH, SETTINGS = "/v1/operator/autopilot/health", "/v1/operator/autopilot/configuration"

--- A server that waits to be joined by hand.
local function unjoined(config)
  return cluster.joining_server(3, {}, { config = QUICK .. (config or "") }):start()
end

local function join(server, other, code)
  return server:cli({ "server", "join", other.ip .. ":4648" }, { code = code })
end

local function joined_by_hand(config)
  local three = { unjoined(config), unjoined(config), unjoined(config) }
  join(three[2], three[1])
  join(three[3], three[2])
  for _, server in ipairs(three) do
    server:wait_leader()
  end
  return three
end

local function health(via)
  return json.decode(via:http("GET", HEALTH).body)
end

local function wait_voters(via, count)
  return test.wait_for(count .. " healthy voters", function()
    local report = health(via)
    return report.Healthy and #report.Voters == count and report
  end, 90)
end

local function keyed(key)
  return block("server", ('encrypt = "%s"'):format(key))
end

local function keyring(via, action, key, code)
  return via:cli({ "operator", "gossip", "keyring", action, key }, { code = code })
end

test.case("servers that were joined by hand find each other after they all restart", function()
  local three = joined_by_hand()
  three[1]:put("/v1/jobs", servers.idle_job("kept"))
  for _, server in ipairs(three) do
    servers.wait_members(server, three, "alive")
  end
  wait_voters(three[1], 3)
  tables.map(three, three[1].stop)
  tables.map(three, three[1].start)
  for _, server in ipairs(three) do
    servers.wait_members(server, three, "alive")
    test.wait_for("the job", function()
      return server:get("/v1/job/kept")
    end)
  end
end)

test.case("servers that have all moved find each other at their new addresses", function()
  cluster.only_drover("Nomad needs peers.json for this")
  local three = cluster.servers(3)
  three[1]:put("/v1/jobs", servers.idle_job("kept"))
  tables.map(three, three[1].stop)
  for _, server in ipairs(three) do
    server:configure(block("ports", "rpc = 5647"))
    server:start()
  end
  test.wait_for("the new addresses", function()
    return table.concat(three[1]:get("/v1/status/peers")):gsub("[%d.]+:5647", "") == ""
      and three[2]:get("/v1/job/kept")
  end)
end)

test.case("a leader that leaves gives up its vote, and stays away", function()
  local three = joined_by_hand("leave_on_terminate = true\n")
  local leaver = cluster.leader(three)
  local rest = servers.without(three, leaver)
  test.equal(leaver:stop(), 0)
  servers.wait_members(rest[1], { leaver }, "left")
  servers.wait_peers(rest[1], rest)
  test.wait_for("a write", function()
    return rest[2]:put("/v1/jobs", servers.idle_job("after"))
  end)
  if cluster.subject == "drover" then
    test.equal(tables.keys(servers.statuses(leaver:start())), { leaver.name })
  end
end)

test.case("with rejoin_after_leave a server that left comes back, and votes again", function()
  local three = joined_by_hand("leave_on_interrupt = true\n" .. block("server", "rejoin_after_leave = true"))
  local leader = cluster.leader(three)
  local leaver = servers.without(three, leader)[1]
  test.equal(leaver:stop("SIGINT"), 0)
  servers.wait_peers(leader, servers.without(three, leaver))
  leaver:start()
  servers.wait_members(leader, three, "alive")
  test.equal(wait_voters(leader, 3).FailureTolerance, 1)
end)

test.case("a dead server is reported, and force-leave removes it", function()
  local three = cluster.servers(3, { config = block("autopilot", "cleanup_dead_servers = false") })
  local leader = cluster.leader(three)
  local dead, other = table.unpack(servers.without(three, leader))
  test.contains(other:cli({ "operator", "autopilot", "health" }, { code = false }).stdout, "FailureTolerance")
  dead:kill()
  servers.wait_members(other, { dead }, "failed")
  test.wait_for("the health to show it", function()
    return other:http("GET", HEALTH).status == 429 and health(other).FailureTolerance == 0
  end)
  test.equal(tables.find(health(other).Servers, "Name", dead.name .. ".global").Healthy, false)
  servers.wait_peers(leader, three)
  other:cli({ "server", "force-leave", dead.name .. ".global" })
  servers.wait_members(leader, { dead }, "left")
  servers.wait_peers(leader, { leader, other })
  other:cli({ "server", "force-leave", "-prune", dead.name .. ".global" })
  servers.wait_members(leader, { dead }, nil)
end, 150)

test.case("a replacement pushes out a dead server", function()
  local three = cluster.servers(
    3,
    { config = block("autopilot", 'server_stabilization_time = "100ms"', "min_quorum = 3") }
  )
  local leader = cluster.leader(three)
  local dead = servers.without(three, leader)[1]
  dead:kill()
  local living = servers.without(three, dead)
  living[3] = cluster.joining_server(3, { leader }):start()
  servers.wait_peers(leader, living)
  wait_voters(leader, 3)
end, 150)

test.case("a server that lost its disk comes back under a new ID", function()
  local three = cluster.servers(3, { config = QUICK })
  local leader = cluster.leader(three)
  local wiped = servers.without(three, leader)[1]
  leader:put("/v1/jobs", servers.idle_job("kept"))
  wiped:kill()
  assert(require("util.files").remove_tree(wiped.data_dir))
  local id = wiped:start():get("/v1/agent/self").member.Tags.id
  test.wait_for("the new ID to vote", function()
    return tables.set(wait_voters(leader, 3).Voters)[id]
  end, 90)
  test.equal(wiped:get("/v1/job/kept?stale").ID, "kept")
end, 150)

test.case("a non-voting server follows the log, and a live one denies force-leave", function()
  cluster.only_drover("non-voting servers need Nomad's licence")
  local first = cluster.server({ config = QUICK })
  local reader = cluster.joining_server(
    0,
    { first },
    { config = block("server", "non_voting_server = true") }
  )
  servers.wait_peers(reader:start(), { first, reader })
  local voter = cluster.joining_server(0, { first }):start()
  test.equal(tables.find(wait_voters(first, 2).Servers, "Name", reader.name .. ".global").Voter, false)
  first:cli({ "server", "force-leave", voter.name })
  servers.wait_members(first, { voter }, "alive")
  test.equal(#health(first).Voters, 2)
  assert(not first:log():find("removing"), "a live server was removed")
end)

test.case("autopilot's settings start from the configuration, and can be changed", function()
  local server = cluster.server({ config = block("autopilot", "max_trailing_logs = 99") })
  local changes = { "-cleanup-dead-servers=false", "-min-quorum=3", "-server-stabilization-time=90s" }
  server:cli({ "operator", "autopilot", "set-config", table.unpack(changes) })
  test.contains(
    server:cli({ "operator", "autopilot", "get-config" }).stdout,
    "CleanupDeadServers = false\nLastContactThreshold = 200ms\nMaxTrailingLogs = 99\nMinQuorum = 3\n"
      .. "ServerStabilizationTime = 1m30s\n"
  )
  local settings = tables.merge(server:get(SETTINGS), { MinQuorum = 5 })
  test.contains(server:http("PUT", SETTINGS .. "?cas=0", settings).body, "false")
  test.equal(server:put(SETTINGS .. "?cas=" .. settings.ModifyIndex, settings), true)
  test.equal(server:get(SETTINGS).MinQuorum, 5)
  test.equal(server:http("PUT", SETTINGS, { LastContactThreshold = "soon" }).status, 400)
end)

test.case("the gossip key keeps strangers out, and can be changed while the cluster runs", function()
  local three = joined_by_hand(keyed(OLD_KEY))
  local newcomer, plain = unjoined(keyed(NEW_KEY)), unjoined()
  join(newcomer, three[1], 1)
  join(plain, three[1], 1)
  test.equal(tables.keys(servers.statuses(plain)), { plain.name })

  servers.wait_members(three[1], three, "alive")
  keyring(three[1], "use", NEW_KEY, 1)
  keyring(three[1], "install", "short", 1)
  keyring(three[1], "install", NEW_KEY)
  test.equal(three[2]:get("/v1/agent/keyring/list").Keys, { [OLD_KEY] = 3, [NEW_KEY] = 3 })
  keyring(three[2], "remove", OLD_KEY, 1)
  keyring(three[2], "use", NEW_KEY)
  keyring(three[3], "remove", OLD_KEY)
  three[3]:stop()
  join(newcomer, three[3]:start()) -- the stored keyring counts, not the configuration
  test.wait_for("all four to have only the new key", function()
    return tables.deep_equal(three[1]:get("/v1/agent/keyring/list").Keys, { [NEW_KEY] = 4 })
  end)
  test.contains(keyring(newcomer, "list").stdout, "Key\n" .. NEW_KEY .. "\n")
  test.equal(#keyring(plain, "generate").stdout, #NEW_KEY + 1)
end)

test.case("garbage on the gossip port, and a second server of one name, change nothing", function()
  cluster.only_drover()
  local server = cluster.server({ name = "only" })
  local packets = assert(socket.datagrams("127.0.0.1", 0, error))
  local greeting = "\1" .. ("c"):rep(16)
  for _, garbage in ipairs({ "GET / HTTP/1.1\r\n\r\n", "\1\0", "\1\0\x80", "\1\1short", ("\x91"):rep(9000) }) do
    packets:send_to(server.ip, 4648, garbage)
    for _, bytes in ipairs({
      "x" .. garbage,
      greeting .. string.pack(">s4", garbage),
      greeting .. "\xff\xff\xff\xff",
    }) do
      local connection <close> = assert(net.dial(server.ip .. ":4648"))
      connection:send(bytes)
      repeat
      until not connection:read()
    end
  end
  packets:close()
  local twin = cluster.joining_server(3, {}, { name = "only" }):start()
  test.contains(join(twin, server, 1).stderr, "the name only.global is taken")
  test.equal(#server:get("/v1/agent/members").Members, 1)
  join(unjoined(), server)
end)

return test.run()
