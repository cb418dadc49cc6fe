--- What servers promise when processes, networks and disks fail.
local async = require("async")
local cluster = require("tests.lib.cluster")
local duration = require("util.duration")
local faults = require("tests.lib.faults")
local files = require("util.files")
local fs = require("core.fs")
local net = require("net")
local servers = require("tests.lib.servers")
local socket = require("core.socket")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, idle_job = cluster.block, servers.idle_job

--- Returns the response, or nothing if the connection failed.
local function try_register(server, id, padding)
  local body = idle_job(id)
  body.Job.Meta = padding and { padding = ("x"):rep(padding) }
  local ok, response = pcall(server.http, server, "PUT", "/v1/jobs", body)
  return ok and response or nil
end

local function stored_jobs(server)
  local jobs = test.wait_for("the list of jobs", function()
    return server:get("/v1/jobs")
  end)
  return tables.set(tables.map(jobs, function(job)
    return job.ID
  end))
end

local function check_kept(server, ids)
  local stored = stored_jobs(server)
  for _, id in ipairs(ids) do
    assert(stored[id], id .. " was acknowledged, and is lost")
  end
end

local function wait_evaluated(server)
  test.wait_for("every evaluation", function()
    return not tables.find(server:get("/v1/evaluations"), "Status", "pending")
  end)
end

test.case("kill -9 of every server under load loses nothing acknowledged", function()
  local three, acknowledged, sent = cluster.servers(3), {}, 0
  for round = 1, 3 do
    local writers = {}
    for number = 1, 24 do
      writers[number] = async.spawn(function()
        repeat
          sent = sent + 1
          local id = "job" .. sent
          local response = try_register(three[number % 3 + 1], id)
          acknowledged[#acknowledged + 1] = response and response.status == 200 and id or nil
        until not response
      end)
    end
    test.wait_for("writes", function()
      return #acknowledged > 300 * round
    end)
    for _, server in ipairs(three) do
      server:signal("SIGKILL")
    end
    tables.map(three, three[1].kill)
    tables.map(writers, writers[1].join)
    -- As after a power cut, which the unsynced state does not survive.
    os.remove(three[round].data_dir .. "/server/state.mdb")
    tables.map(three, three[1].start)
    check_kept(three[round], acknowledged)
  end
  wait_evaluated(three[1])
  if cluster.subject == "drover" then
    servers.wait_identical(three)
  end
end, 120)

test.case("a minority accepts no write and serves no consistent read", function()
  cluster.only_drover()
  local five = faults.servers(5)
  local old = cluster.leader(five)
  local majority = servers.without(five, old)
  local minority = { old, table.remove(majority) }
  old:put("/v1/jobs", idle_job("before"))
  faults.cut(minority, majority)
  local calls = {
    function()
      test.wait_for("the majority to write", function()
        return majority[1]:put("/v1/jobs", idle_job("after"))
      end)
    end,
  }
  for _, server in ipairs(minority) do
    for _, call in ipairs({
      { "PUT", "/v1/jobs", idle_job("alone") },
      { "GET", "/v1/job/before" },
      { "GET", "/v1/operator/snapshot" },
      { "PUT", "/v1/acl/identity/client-introduction-token", "{}" },
    }) do
      calls[#calls + 1] = function()
        test.equal(server:http(table.unpack(call)).status, 500, call[2])
      end
    end
  end
  async.all(calls)
  test.equal(old:get("/v1/job/before?stale").ID, "before")
  faults.heal()
  test.equal(stored_jobs(old), { before = true, after = true })
  servers.wait_identical(five)
end)

local function is_about_space(text)
  return text:find("No space left") or text:find("is the disk full")
end

test.case("a full disk gives errors, and no false acknowledgement", function()
  cluster.only_drover()
  local server, kept, refused = cluster.joining_server(1, {}), {}, {}
  local fill = faults.small_disk(server)
  server:start():wait_leader()
  fill(true)
  repeat
    local id = "job" .. #kept + #refused
    local response = assert(try_register(server, id, 20000), "the server did not answer")
    table.insert(response.status == 200 and kept or refused, id)
    assert(response.status == 200 or is_about_space(response.body), response.body)
  until #refused == 3
  test.contains(server:http("GET", "/v1/operator/snapshot?stale").body, "no space left")
  server:get("/v1/jobs?stale")
  fill(false)
  test.wait_for("a write", function()
    return server:put("/v1/jobs", idle_job("after"))
  end)
  server:kill()
  check_kept(server:start(), tables.extend(kept, { "after" }))
end)

test.case("the others carry on when the leader's disk is full", function()
  cluster.only_drover()
  local ips, three, fills, kept = tables.map({ 1, 2, 3 }, cluster.next_ip), {}, {}, {}
  for number = 1, 3 do
    three[number] = cluster.joining_server(3, ips)
    fills[three[number]] = faults.small_disk(three[number])
  end
  local full = cluster.leader(tables.map(three, three[1].start))
  local other, sent = servers.without(three, full)[1], 0
  fills[full](true)
  test.wait_for("writes past the full disk", function()
    sent = sent + 1
    kept[#kept + 1] = try_register(other, "job" .. sent, 20000).status == 200 and "job" .. sent or nil
    return #kept == 60
  end)
  assert(is_about_space(full:log()), "the fault is not logged")
  fills[full](false)
  check_kept(full, kept)
  servers.wait_identical(three)
end)

test.case("garbage on any port closes that connection only", function()
  cluster.only_drover()
  math.randomseed(1)
  local function garbage(length)
    return (("."):rep(length):gsub(".", function()
      return string.char(math.random(0, 255))
    end))
  end
  local three = cluster.servers(3)
  local leader = cluster.leader(three)
  local function term()
    return leader:get("/v1/agent/self").stats.raft.term
  end
  leader:wait_eval(leader:put("/v1/jobs", idle_job("before")).EvalID)
  local before, index = term(), leader:http("GET", "/v1/jobs").headers["x-nomad-index"]
  local watcher = async.spawn(function()
    return servers.without(three, leader)[1]:get("/v1/jobs?prefix=after&index=" .. index)
  end)
  local senders = {}
  for _, server in ipairs(three) do
    for port = 4646, 4648 do
      for first = 0, 23 do
        senders[#senders + 1] = function()
          local connection <close> = assert(net.dial(net.join(server.ip, port)))
          connection:send(string.char(first % 8), garbage(1 << math.random(4, 14)))
          connection:linger(20 * duration.SECOND)
          assert(connection.ended, ("port %d kept a connection open"):format(port))
        end
      end
    end
    local udp = assert(socket.datagrams("127.0.0.1", 0, function() end))
    for length = 1, 1400, 20 do
      udp:send_to(server.ip, 4648, garbage(length))
    end
    udp:close()
  end
  async.all(senders)
  leader:put("/v1/jobs", idle_job("after"))
  assert(tables.find(watcher:join(), "ID", "after"), "a call in progress was disturbed")
  test.equal(term(), before)
  servers.wait_members(leader, three, "alive")
  servers.wait_identical(three)
end)

--- Changes one byte after each place where a file has `mark`.
local function damage(path, mark)
  local content, count = assert(files.read(path)):gsub(mark .. ".", mark .. "!")
  assert(count > 0, "the mark is not in " .. path)
  assert(fs.write(path, content))
end

test.case("a corrupt log or snapshot is named, and not applied", function()
  cluster.only_drover("the files are drover's")
  local server = cluster.server()
  local directory = server.data_dir .. "/server/"
  server:put("/v1/jobs", idle_job("in-snapshot-1"))
  test.wait_for("a snapshot", function()
    try_register(server, "large" .. math.random(1 << 30), 900000)
    return server:get("/v1/agent/self").stats.raft.last_snapshot_index:match("^[1-9].*")
  end)
  server:put("/v1/jobs", idle_job("in-log-1"))
  server:stop()
  for pattern, mark in pairs({ ["^log.mdb$"] = "in.log", ["^snapshot.%d+$"] = "in.snapshot" }) do
    local name = tables.filter(fs.list(directory), function(each)
      return each:find(pattern)
    end)[1]
    local sound = files.read(directory .. name)
    damage(directory .. name, mark)
    os.remove(directory .. "state.mdb")
    test.equal(server:spawn().process:wait(), 1)
    assert(
      server:log():find(name:gsub("%p", "%%%0") .. "[^\n]* corrupt", server.log_start),
      name .. " is not named"
    )
    assert(fs.write(directory .. name, sound))
  end
  check_kept(server:start(), { "in-snapshot-1", "in-log-1" })
end)

test.case("a new leader gives every node a fresh grace period, and finishes the evaluations", function()
  local function config(schedulers)
    local lines = { 'min_heartbeat_ttl = "1s"', 'heartbeat_grace = "2s"', 'failover_heartbeat_ttl = "9s"' }
    return block("server", "num_schedulers = " .. schedulers, table.unpack(lines))
  end
  local three = cluster.servers(3, { config = config(1) })
  local old = cluster.leader(three)
  local rest = servers.without(three, old)
  local slow, dead = cluster.client(three), cluster.client(three)
  local workers = old:get("/v1/agent/schedulers/config")
  old:put("/v1/agent/schedulers/config", tables.merge(workers, { num_schedulers = 0 }))
  local eval_id = old:put("/v1/jobs", idle_job("waiting")).EvalID
  test.equal(old:get("/v1/evaluation/" .. eval_id).Status, "pending")
  local function status(client)
    return rest[1]:get("/v1/node/" .. client.node_id).Status
  end
  slow:signal("SIGSTOP")
  dead:kill()
  old:kill()
  cluster.leader(three)
  test.equal(rest[1]:wait_eval(eval_id).Status, "complete")
  -- The old leader would have given up on both within four seconds.
  async.sleep(4200 * duration.MILLISECOND)
  test.equal({ status(slow), status(dead) }, { "ready", "ready" })
  slow:signal("SIGCONT")
  test.wait_for("the dead node to be down", function()
    return status(dead) == "down"
  end)
  test.equal(status(slow), "ready")
end)

return test.run()
