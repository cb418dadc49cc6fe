local async = require("async")
local cluster = require("tests.lib.replica_cluster")
local files = require("util.files")
local net = require("net")
local process = require("process")
local test = require("tests.lib.test")

local THREE = { "a", "b", "c" }

local function wait_until(server, what, accept)
  return test.wait_for(what, function()
    return accept(server:call("status"))
  end)
end

local function peer(server, id)
  for _, each in ipairs(server:call("status").peers) do
    if each.id == id then
      return each
    end
  end
end

local function has_logged(server, text)
  test.wait_for(text, function()
    return server:log():find(text, 1, true)
  end)
end

--- Makes `server` the leader, whatever elections happen meanwhile.
local function elect(servers, server)
  test.wait_for("a handover", function()
    return servers:leader():call("order", "transfer", server.id) and server:call("read", "\1")
  end)
end

--- Starts a write whose handler stops halfway, until `resume` is called. It runs freely after that.
local function stall(server, source)
  local entered, gate = server.dir .. ".entered", server.dir .. ".gate"
  local task = async.spawn(
    server.call,
    server,
    "write",
    ([[
    assert(io.open(%q, "a")):write("x"):close()
    while not io.open(%q) do os.execute("sleep 0.01") end %s]]):format(entered, gate, source)
  )
  test.wait_for("the handler", function()
    return files.read(entered) == "x"
  end)
  return function()
    assert(io.open(gate, "w")):close()
    local outcome, reply = task:join()
    return outcome, reply, #files.read(entered)
  end
end

local INCREMENT = [[local n = tostring((txn:get("\1n") or 0) + 1) txn:put("\1n", n) return true, n]]

test.case("three servers replicate, and only the leader writes or reads consistently", function()
  local servers = cluster.start(THREE)
  local leader, follower = servers:leader()
  local watcher = async.spawn(follower.call, follower, "watch", "\1", 0)
  local outcome, _, index = leader:put("\1a", "one")
  test.equal({ outcome, watcher:join(), follower:call("get", "\1a") }, { "ok", true, "one" })
  test.equal({ (follower:put("\1a", "two")), (follower:call("read", "\1a")) }, { "not_leader", false })
  servers:converge()
  local status = follower:call("status")
  test.equal(
    { status.leader_address, #status.peers, math.type(status.last_contact) },
    { leader.id, 3, "integer" }
  )
  assert(peer(leader, follower.id).connected and peer(leader, follower.id).last_contact)
  test.wait_for("progress", function()
    return peer(leader, follower.id).last_index == index
  end)
  test.fails("belongs to a cluster already", leader:call("order", "bootstrap", cluster.voters({ "a" })))
  test.fails("not the leader", follower:call("order", "remove_member", "a"))
end)

test.case("a leader that is cut off acknowledges no write, refusal or read", function()
  local servers = cluster.start(THREE)
  local old = servers:leader()
  local resume = stall(old, [[return false, "stale"]])
  servers:isolate(old)
  assert(not old:call("read", "\1"))
  test.equal((servers:leader(old):put("\1a", "new")), "ok")
  test.equal((resume()), "not_leader")
  servers:heal()
  servers:converge()
end)

test.case("a batch that was appended but lost is undone, in the placer too", function()
  local servers = cluster.start(THREE)
  local old = servers:leader()
  local place_one =
    [[return true, tostring(#require("core.place").run(txn, { count = 1, datacenters = { "*" }, cpu = 1 }))]]
  old:call("write", [[require("core.place").set_node(txn, "n", { ready = true, cpu = 2 }) return true]])
  test.equal(select(2, old:call("write", place_one)), "1")
  servers:isolate(old)
  test.equal((old:call("write", place_one)), "unknown")
  test.equal((servers:leader(old):put("\1a", "new")), "ok")
  servers:heal()
  elect(servers, old)
  test.equal(select(2, old:call("write", place_one)), "1")

  -- As a follower, its table must keep up with what another leader frees.
  local _, other = servers:leader()
  elect(servers, other)
  other:call("write", [[require("core.place").release(txn, "n", { cpu = 1 }) return true]])
  elect(servers, old)
  test.equal(
    { select(2, old:call("write", place_one)), (select(2, old:call("write", place_one))) },
    { "1", "0" }
  )
  servers:converge()
end)

test.case("a batch is computed again if leadership is lost and regained in its middle", function()
  local servers = cluster.start(THREE)
  local first, second = servers:leader()
  local resume =
    stall(first, [[local n = (txn:get("\1n") or 0) + 1 txn:put("\1n", n) return true, tostring(n)]])
  assert(first:call("order", "transfer", second.id))
  test.wait_for("a write elsewhere", function()
    return second:call("write", INCREMENT) == "ok"
  end)
  assert(second:call("order", "transfer", first.id))
  wait_until(first, "it to lead again", function(status)
    return status.role == "leader"
  end)
  test.equal(first:call("status").ready, false)
  test.equal({ resume() }, { "ok", "2", 2 })
  servers:converge()
end)

test.case("members join as non-voters, catch up from a snapshot, and change", function()
  local servers = cluster.start({ "a" }, { snapshot_bytes = 100000, trailing_entries = 2 })
  local a = servers:leader()
  for number = 1, 12 do
    a:call("write", ([[txn:put("\001%d", ("%d"):rep(500000)) return true]]):format(number, number))
  end
  wait_until(a, "compaction", function(status)
    return status.first_index > 2
  end)
  test.fails("is the only voter", a:call("order", "remove_member", "a"))
  for _, id in ipairs({ "b", "c" }) do
    local server = servers:add(id)
    assert(a:call("order", "set_member", { id = id, address = id, voter = false }))
    servers:converge()
    assert(server:call("status").snapshot_index > 0)
  end
  test.fails("server b is not a voter", a:call("order", "transfer", "b"))
  for _, member in ipairs(cluster.voters({ "b", "c" })) do
    test.wait_for("a promotion", function()
      return servers:leader():call("order", "set_member", member)
    end)
  end
  elect(servers, a)
  assert(a:call("order", "remove_member", "a"))
  local leader = servers:leader(a)
  test.equal({ (leader:put("\1a", "after")), #leader:call("status").peers }, { "ok", 2 })
  servers:converge()
end)

test.case("a handover to a server that is down fails, and writes go on", function()
  local servers = cluster.start(THREE)
  local leader, down, up = servers:leader()
  down:kill()
  test.fails("did not take over", leader:call("order", "transfer", down.id))
  test.equal((leader:put("\1a", "1")), "ok")
  assert(leader:call("order", "transfer"))
  test.equal(servers:leader().id, up.id)
end)

test.case("a saved snapshot replaces the state of every server of another cluster", function()
  local source, path = cluster.start({ "x" }), test.directory() .. "/saved"
  local x = source:leader()
  for number = 1, 40 do
    x:call("write", ([[txn:put("\001%d", ("%d"):rep(50000)) return true]]):format(number, number))
  end
  x:call("write", [[require("core.place").set_node(txn, "n", { ready = true }) return true]])
  local saved = assert(x:call("order", "save", path))

  local servers = cluster.start(THREE)
  local leader, follower, absent = servers:leader()
  local count_nodes =
    [[return true, tostring(select(2, require("core.place").run(txn, { datacenters = { "*" } })).NodesInPool)]]
  test.equal(select(2, leader:call("write", count_nodes)), "0")
  local _, _, before = leader:put("\2old", "gone")
  local watcher = async.spawn(follower.call, follower, "watch", "\3", before)
  absent:kill()
  test.fails("not the leader", follower:call("order", "restore", path))
  assert(io.open(path .. ".cut", "wb")):write(files.read(path):sub(1, -20)):close()
  test.fails("corrupt: it is cut short", leader:call("order", "restore", path .. ".cut"))
  test.equal(leader:call("get", "\2old"), "gone")

  assert(leader:call("order", "restore", path))
  assert(watcher:join())
  test.equal({ leader:call("get", "\2old"), leader:call("get", "\0017") }, { nil, ("7"):rep(50000) })
  test.equal(select(2, leader:call("write", count_nodes)), "1")
  assert(select(3, leader:put("\2new", "1")) > saved.index, "indexes must pass those of the snapshot")
  absent:start({ boot_id = "rebooted" })
  servers:converge()
end)

test.case("survivors recover from a lost majority with the most complete log", function()
  local servers = cluster.start({ "a", "b", "c", "d", "e" })
  local ahead, behind, left_out = servers:leader()
  behind:kill()
  test.wait_for("a write", function()
    return servers:leader():put("\1a", "last") == "ok" and ahead:call("get", "\1a")
  end)
  for _, server in pairs(servers.servers) do
    server:kill()
  end
  behind:start({ recover = cluster.voters({ behind.id, ahead.id }) })
  ahead:start({ recover = cluster.voters({ ahead.id, behind.id }) })
  servers:converge()
  test.equal({ behind:call("get", "\1a"), #behind:call("status").peers }, { "last", 2 })
  left_out:start()
  has_logged(ahead, "ignoring server " .. left_out.id)
  behind:kill()
  behind:start()
  servers:converge()
end)

test.case("a server that founded its own cluster is not merged into another", function()
  local servers = cluster.start({ "a", "b" }, { join = false }, true)
  local a, b = servers.servers.a, servers.servers.b
  b:put("\1a", "b's")
  a:put("\1a", "a's")
  assert(a:call("order", "set_member", { id = "b", address = "b", voter = false }))
  has_logged(b, "ignoring server a: it has the data of another cluster")
  test.equal({ b:call("get", "\1a"), peer(a, "b").last_index }, { "b's", 0 })
end)

test.case("garbage closes that connection only", function()
  local servers = cluster.start({ "a", "b" })
  local leader = servers:leader()
  local hello = string.pack("<s4", "\0\1\1z")
  for _, bytes in ipairs({
    "GET / HTTP/1.1\r\n\r\n",
    string.pack("<s4", "\0\9\1z"),
    hello .. "\255\255\255\255",
    hello .. string.pack("<s4", "\1garbage"),
    hello .. string.pack("<s4", "\2chunk") .. string.pack("<s4", "\3garbage"),
    hello .. string.pack("<s4", "\77"),
  }) do
    local connection <close> = assert(net.dial("127.0.0.1:" .. leader.port))
    connection:send("\2" .. bytes)
    repeat
    until not connection:read()
  end
  test.equal((servers:leader():put("\1a", "1")), "ok")
end)

for _, ids in ipairs({ { "a" }, THREE }) do
  test.case(
    ("a full disk gives errors and no false acknowledgement, with %d servers"):format(#ids),
    function()
      local servers = cluster.start(ids)
      local full = servers:leader()
      local function limit(size)
        test.equal(
          process.run({ "prlimit", "--pid", tostring(full.child.pid), "--fsize=" .. size .. ":" }).code,
          0
        )
      end
      limit(400000)
      local number, outcome, reason = 0, "ok", nil
      while outcome == "ok" do
        number = number + 1
        outcome, reason =
          full:call("write", ([[txn:put("\001%d", ("x"):rep(50000)) return true]]):format(number))
      end
      assert(#ids > 1 or reason:find("%.mdb: "), reason)
      test.wait_for("a write where there is room", function()
        return #ids == 1 or servers:leader(full):put("\2a", "1") == "ok"
      end)
      limit("unlimited")
      test.wait_for("a write", function()
        return servers:leader():put("\2b", "1") == "ok"
      end)
      servers:converge()
      for acknowledged = 1, number - 1 do
        assert(full:call("get", "\1" .. acknowledged))
      end
      assert(outcome == "unknown" or not full:call("get", "\1" .. number))
    end
  )
end

test.case("a counter stays linearizable while servers are killed, paused and cut off", function()
  math.randomseed(tonumber(os.getenv("SEED") or "1"))
  local servers =
    cluster.start(THREE, { durable = true, tick = 10000000, snapshot_bytes = 4000, trailing_entries = 10 })
  local highest, acknowledged, doubtful, seen, running = 0, 0, 0, {}, true

  -- Each write gets a number of its own, and nothing sees less than what was seen before it began.
  local function client(server, writing)
    return async.spawn(function()
      while running do
        local floor = highest
        local outcome, value = server:call(writing and "write" or "read", writing and INCREMENT or "\1n")
        if outcome == "ok" or outcome == true then
          value = tonumber(value or 0)
          assert(value >= floor + (writing and 1 or 0) and not (writing and seen[value]), "not linearizable")
          highest, seen[value] = math.max(highest, value), writing or seen[value]
          acknowledged = acknowledged + (writing and 1 or 0)
        else
          doubtful = doubtful + (writing and (outcome == nil or outcome == "unknown") and 1 or 0)
          async.sleep(5000000)
        end
      end
    end)
  end
  local clients = {}
  for _, server in pairs(servers.servers) do
    table.move(
      { client(server, true), client(server, true), client(server, false) },
      1,
      3,
      #clients + 1,
      clients
    )
  end
  local function progress()
    local goal = acknowledged + 100
    test.wait_for("more writes", function()
      return acknowledged >= goal
    end)
  end

  for round = 1, 12 do
    local victim = math.random(3) > 1 and servers:leader() or servers.servers[THREE[math.random(3)]]
    local fault = ({ "kill", "pause", "in", "out", "both", "kill all" })[round % 6 + 1]
    if fault == "kill all" then
      for _, server in pairs(servers.servers) do
        server.child:signal("SIGKILL")
      end
      for _, server in pairs(servers.servers) do
        server:kill()
        server:start({ boot_id = "boot" .. math.random(2) })
      end
    elseif fault == "kill" then
      victim:kill()
    elseif fault == "pause" then
      victim.child:signal("SIGSTOP")
    else
      servers:isolate(victim, fault)
    end
    progress()
    victim.child:signal("SIGCONT")
    servers:heal()
    if fault == "kill" then
      victim:start()
    end
    progress()
  end
  running = false
  for _, task in ipairs(clients) do
    task:join()
  end
  servers:converge()
  local final = tonumber((servers:leader():call("get", "\1n")))
  assert(
    final >= highest and final <= acknowledged + doubtful,
    "a write was lost, or a refused one took effect"
  )
end)

return test.run()
