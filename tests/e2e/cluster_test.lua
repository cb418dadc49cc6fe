--- Several servers: founding, failover, and the way of a request through them.
local async = require("async")
local cluster = require("tests.lib.cluster")
local servers = require("tests.lib.servers")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, idle_job = cluster.block, servers.idle_job

test.case("three servers found one cluster, and any of them answers", function()
  local three = cluster.servers(3)
  cluster.leader(three)
  for number, server in ipairs(three) do
    servers.wait_members(server, three, "alive")
    servers.wait_peers(server, three)
    server:put("/v1/jobs", idle_job("job" .. number))
    for _, reader in ipairs(three) do
      test.equal(reader:get("/v1/job/job" .. number).ID, "job" .. number)
    end
  end
  local leaders = {}
  for row in three[1]:cli({ "server", "members" }).stdout:gmatch("[^\n]+") do
    leaders[#leaders + 1] = row:find(" true ") and row:match("^[^.]+")
  end
  test.equal(leaders, { cluster.leader(three).name })
end)

for _, signal in ipairs({ "SIGKILL", "SIGSTOP" }) do
  test.case(("calls in flight outlive a leader that gets %s"):format(signal), function()
    if signal == "SIGSTOP" then
      cluster.only_drover("Nomad's calls wait for a stopped leader")
    end
    local three = cluster.servers(3)
    local old = cluster.leader(three)
    local rest = servers.without(three, old)
    local index = rest[1]:put("/v1/jobs", idle_job("before")).JobModifyIndex
    local watcher = async.spawn(function()
      repeat
        local response = rest[1]:http("GET", "/v1/jobs?prefix=after&index=" .. index)
        index = response.headers["x-nomad-index"] or index
      until response.body:find('"after"')
    end)
    rest[1]:get("/v1/jobs")
    old:signal(signal)
    test.wait_for("a write", function()
      return rest[2]:put("/v1/jobs", idle_job("after"))
    end)
    test.wait_for("the blocking query", function()
      return watcher.done
    end)
    watcher:join()
    if signal == "SIGKILL" then
      old:kill()
      old:start()
    end
    old:signal("SIGCONT")
    test.wait_for("the old leader to catch up", function()
      return #old:get("/v1/jobs?stale") == 2
    end)
  end)
end

test.case("a client learns all the servers, outlives its own, and is reached through any", function()
  local three = cluster.servers(3)
  local leader = cluster.leader(three)
  local own = servers.without(three, leader)[1]
  local client = cluster.client(own)
  test.wait_for("the client to learn the servers", function()
    return #client:get("/v1/agent/servers") == 3
  end)
  client:run(cluster.job("web", cluster.group("g", cluster.task("t", "echo hello; exec sleep 600"))))
  local id = leader:wait_allocs("web", "running")[1].ID
  local path = "/v1/client/fs/cat/" .. id .. "?path=alloc/logs/t.stdout.0"
  local function all_reach_it(vias)
    for _, via in ipairs(vias) do
      test.wait_for("the log through " .. via.name, function()
        return via:http("GET", path).body == "hello\n"
      end, 60)
      test.equal(via:cli({ "alloc", "exec", id, "cat" }, { stdin = "typed" }).stdout, "typed")
    end
  end
  all_reach_it(three)
  own:kill()
  if cluster.subject == "drover" then -- Nomad's client fails the call that finds its server gone
    test.equal(#client:get("/v1/jobs"), 1)
  end
  all_reach_it(servers.without(three, own))
end)

test.case("a minority answers stale reads only", function()
  local three = cluster.servers(3)
  local last = cluster.leader(three)
  last:put("/v1/jobs", idle_job("before"))
  for _, server in ipairs(servers.without(three, last)) do
    server:kill()
  end
  test.wait_for("the leader to step down", function()
    return last:http("GET", "/v1/jobs?stale").headers["x-nomad-knownleader"] == "false"
  end)
  test.equal(last:get("/v1/jobs?stale")[1].ID, "before")
  async.all({
    function()
      test.contains(last:http("GET", "/v1/jobs").body, "No cluster leader")
    end,
    function()
      test.contains(last:http("PUT", "/v1/jobs", idle_job("alone")).body, "No cluster leader")
    end,
  })
end)

test.case("newcomers that could found a cluster join the one that is there", function()
  local first = cluster.server({ config = block("autopilot", 'server_stabilization_time = "100ms"') })
  first:put("/v1/jobs", idle_job("kept"))
  local all = { first }
  for number = 2, 4 do
    all[number] = cluster.joining_server(3, { first }):start()
  end
  for _, server in ipairs(all) do
    servers.wait_peers(server, all)
    test.wait_for("the job on " .. server.name, function()
      return server:get("/v1/job/kept?stale")
    end)
  end
end)

test.case("a newcomer catches up from a snapshot", function()
  local compact =
    { "raft_snapshot_threshold = 2", 'raft_snapshot_interval = "100ms"', "raft_trailing_logs = 2" }
  local first = cluster.server({ config = block("server", table.unpack(compact)) })
  for number = 1, 30 do
    first:put("/v1/jobs", idle_job("job" .. number))
  end
  local function has_snapshot(server)
    return tonumber(server:get("/v1/agent/self").stats.raft.last_snapshot_index) > 10
  end
  test.wait_for("a snapshot", function()
    return has_snapshot(first)
  end)
  local late = cluster.joining_server(3, { first }):start()
  test.wait_for("the newcomer's own copy", function()
    return #late:get("/v1/jobs?stale") == 30 and has_snapshot(late)
  end)
end)

test.case("more servers than are expected still found only one cluster", function()
  local ips, five = {}, {}
  for number = 1, 5 do
    ips[number] = cluster.next_ip(number)
  end
  for number = 1, 5 do
    five[number] = cluster.joining_server(3, { ips[number % 5 + 1] })
  end
  tables.map(five, five[1].spawn)
  for _, server in ipairs(five) do
    servers.wait_peers(server, five)
  end
  cluster.leader(five)
end)

test.case("regions that are joined answer for each other", function()
  local home, away = cluster.server(), cluster.server({ config = 'region = "away"' })
  test.contains(home:http("GET", "/v1/jobs?region=away").body, "No path to region")
  test.contains(home:cli({ "server", "join", away.ip .. ":4648" }).stdout, "Joined 1 servers successfully")
  for _, server in ipairs({ home, away }) do
    test.wait_for("both regions", function()
      return tables.deep_equal(server:get("/v1/regions"), { "away", "global" })
    end)
    servers.wait_peers(server, { server })
  end
  home:put("/v1/jobs?region=away", idle_job("far"))
  home:cli({ "job", "run", "-detach", "-" }, {
    stdin = cluster.job("named", 'region = "away"', cluster.group("g", cluster.task("t"))),
  })
  test.equal(#away:get("/v1/jobs"), 2)
  test.equal(#home:get("/v1/jobs"), 0)
  test.equal(home:get("/v1/job/far?region=away").Region, "away")
  test.equal(home:get("/v1/status/leader?region=away"), away.ip .. ":4647")
  test.equal(select(2, home:cli({ "server", "members" }).stdout:gsub(" true ", "")), 2)
end)

return test.run()
