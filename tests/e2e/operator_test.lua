--- Raft's members, snapshots, and recovery from a lost majority.
local cluster = require("tests.lib.cluster")
local crypto = require("core.crypto")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local process = require("process")
local servers = require("tests.lib.servers")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, idle_job = cluster.block, servers.idle_job
local SNAPSHOT, RAFT = "/v1/operator/snapshot", "/v1/operator/raft/"

local function operator(agent, words, options)
  local args = { "operator" }
  for word in words:gmatch("%S+") do
    args[#args + 1] = word
  end
  local result = agent:cli(args, options)
  return result.stdout .. result.stderr
end

local function wait_jobs(agent, ids)
  test.wait_for("the jobs on " .. agent.name, function()
    test.equal(
      tables.map(agent:get("/v1/jobs?stale"), function(job)
        return job.ID
      end),
      ids
    )
    return true
  end)
end

local function id_of(server)
  return files.read(server.data_dir .. "/server/node-id"):match("%S+")
end

test.case("peers are listed, handed the lead and removed, through any server", function()
  local three = cluster.servers(3, { config = block("autopilot", "cleanup_dead_servers = false") })
  local old = cluster.leader(three)
  local new, third = table.unpack(servers.without(three, old))
  local listed = operator(third, "raft list-peers")
  assert(listed:find("^Node +ID +Address +State +Voter +RaftProtocol\n"), listed)
  for _, server in ipairs(three) do
    local row = "%s.global  %s  %s:4647  %-8s  true   3\n"
    test.contains(
      listed,
      row:format(server.name, id_of(server), server.ip, server == old and "leader" or "follower")
    )
  end

  test.equal(
    operator(third, ("raft transfer-leadership -peer-address %s:4647"):format(new.ip)),
    ('Transferred leadership to peer with address "%s:4647"\n'):format(new.ip)
  )
  test.wait_for("the new leader", function()
    return cluster.leader(three) == new
  end)
  local peer = { ID = id_of(new), Address = new.ip .. ":4647" }
  test.equal(
    new:put(RAFT .. "transfer-leadership?id=" .. peer.ID),
    { From = peer, To = peer, Noop = true, Err = json.null }
  )
  for _, refusal in ipairs({
    { "PUT", "transfer-leadership", 400, "must specify id or address" },
    { "PUT", "transfer-leadership?id=x&address=127.0.0.9:1", 400, "must specify either id or address" },
    { "PUT", "transfer-leadership?address=127.0.0.9:1", 400, "was not found in the Raft configuration" },
    { "DELETE", "peer", 400, "Must specify the peer's ID" },
    { "DELETE", "peer?address=127.0.0.9:1", 400, "by address is not supported" },
    { "DELETE", "peer?id=x", 500, 'id "x" was not found' },
  }) do
    local response = new:http(refusal[1], RAFT .. refusal[2])
    test.equal(response.status, refusal[3], refusal[2])
    test.contains(response.body, refusal[4])
  end

  old:kill()
  servers.wait_members(new, { old }, "failed")
  test.contains(operator(third, "raft remove-peer -peer-id " .. id_of(old)), "Removed peer with id")
  servers.wait_peers(third, { new, third })
  new:kill()
  test.equal(#third:get(RAFT .. "configuration?stale").Servers, 2)
  test.contains(operator(third, "snapshot save -stale last.snap"), "State file written to last.snap")
end)

test.case("a snapshot is saved and restored through a follower or a client", function()
  local three = cluster.servers(3)
  local follower = servers.without(three, cluster.leader(three))[1]
  local client = cluster.client(follower)
  follower:put("/v1/jobs", idle_job("kept"))
  for _, via in ipairs({ follower, client }) do
    test.equal(operator(via, "snapshot save backup.snap"), "State file written to backup.snap\n")
    assert(
      operator(via, "snapshot inspect backup.snap", { program = via.program }):find(
        "Version = 1\n\nType +Count +Size\n.*\nTotal "
      )
    )
    via:api("DELETE", "/v1/job/kept?purge=true")
    local index = via:put("/v1/jobs", idle_job("later")).JobModifyIndex
    test.equal(operator(via, "snapshot restore backup.snap"), "Snapshot Restored\n")
    for _, server in ipairs(three) do
      wait_jobs(server, { "kept" })
    end
    assert(via:put("/v1/jobs", idle_job("kept")).Index > index, "the index went backwards")
  end
  local response = client:http("GET", SNAPSHOT)
  test.equal(response.headers.digest, "sha-256=" .. crypto.to_base64(crypto.digest("sha256", response.body)))
  test.equal(response.headers["content-type"], "application/x-gzip")
end)

test.case("after a restore the leader schedules, times and watches the restored state", function()
  local quick =
    block("server", 'min_heartbeat_ttl = "1s"', 'failover_heartbeat_ttl = "1s"', 'heartbeat_grace = "1s"')
  local source = cluster.server({ config = block("server", "num_schedulers = 0") })
  local node_id = cluster.client(source).node_id
  local eval_id = source:put("/v1/jobs", idle_job("waiting")).EvalID
  local archive = source:http("GET", SNAPSHOT).body
  test.equal(source:get("/v1/evaluation/" .. eval_id).Status, "pending")

  local fresh = cluster.server({ config = quick })
  for number = 1, 20 do
    fresh:put("/v1/jobs", idle_job("own" .. number))
  end
  fresh:put(SNAPSHOT, archive)
  test.equal(fresh:wait_eval(eval_id).Status, "complete")
  test.wait_for("the node that never calls to be down", function()
    return fresh:get("/v1/node/" .. node_id).Status == "down"
  end)
  servers.wait_peers(fresh, { fresh })
end)

test.case("a client at once stops what the restored state lacks", function()
  cluster.only_drover()
  local agent = cluster.single()
  local archive = agent:http("GET", SNAPSHOT).body
  agent:run(cluster.job("web", cluster.group("g", cluster.task("t", "echo $$ > $DIR/pid; exec sleep 600"))))
  agent:wait_allocs("web", "running")
  local pid = test.wait_for("the task", function()
    return agent:lines("pid")[1]
  end)
  agent:put(SNAPSHOT, archive)
  test.wait_for("the task to end", function()
    return not cluster.is_running(pid)
  end)
end)

test.case("a damaged snapshot is refused by name, and changes nothing", function()
  cluster.only_drover("the words are drover's")
  local server = cluster.server()
  local whole = server:http("GET", SNAPSHOT).body
  server:wait_eval(server:put("/v1/jobs", idle_job("later")).EvalID)
  local before = server:get(RAFT .. "digest")
  local function repacked(script)
    server:write("whole.snap", whole)
    script = "tar xzf whole.snap; " .. script .. "; tar cz meta.json state.bin SHA256SUMS"
    return assert(process.run({ "sh", "-ec", script }, { cwd = server.directory })).stdout
  end
  local damage = "printf x | dd of=state.bin bs=1 seek=99 conv=notrunc"
  local resum = "; sha256sum meta.json state.bin > SHA256SUMS"
  for _, case in ipairs({
    { "", "this is not a snapshot" },
    { ("text\n"):rep(99999), "this is not a snapshot" },
    { whole:sub(1, #whole // 2), "the archive is cut short" },
    { whole:sub(1, -2), "the archive is cut short" },
    { whole:sub(1, -9) .. ("x"):rep(8), "the archive is corrupt: gzip" },
    { repacked(damage), "state.bin fails its SHA-256" },
    { repacked(damage .. resum), "fails its checksum" },
    { repacked("echo '{\"Version\": 2}' > meta.json" .. resum), "unknown version 2" },
    { repacked("echo [ > meta.json" .. resum), "corrupt: meta.json" },
  }) do
    server:write("bad.snap", case[1])
    test.contains(server:http("PUT", SNAPSHOT, case[1]).body, case[2])
    test.contains(operator(server, "snapshot restore bad.snap", { code = 1 }), case[2])
    test.contains(
      operator(server, "snapshot inspect bad.snap", { code = 1, program = cluster.DROVER }),
      case[2]
    )
  end
  test.equal(server:get(RAFT .. "digest"), before)
  test.wait_for("the scratch files to go", function()
    return not fs.list(server.data_dir .. "/server/scratch")[1]
  end)
end)

test.case("Nomad's CLI saves and restores drover's state, and Nomad's own state is refused", function()
  cluster.only_drover()
  local nomad = { program = test.need("nomad") }
  local server, other = cluster.server(), cluster.server({ program = "nomad" })
  server:put("/v1/jobs", idle_job("kept"))
  operator(server, "snapshot save backup.snap", nomad)
  server:put("/v1/jobs", idle_job("later"))
  operator(server, "snapshot restore backup.snap", nomad)
  wait_jobs(server, { "kept" })
  local response = server:http("PUT", SNAPSHOT, other:http("GET", SNAPSHOT).body)
  test.contains(response.body, "a snapshot of Nomad's")
  wait_jobs(server, { "kept" })
end)

test.case("a snapshot may be larger than any other body, also when it is passed on", function()
  cluster.only_drover()
  local three = cluster.servers(3)
  local follower = servers.without(three, cluster.leader(three))[1]
  local random <close>, ids = assert(io.open("/dev/urandom")), {}
  for number = 10, 33 do
    local body = idle_job("job" .. number)
    body.Job.Meta, ids[#ids + 1] = { noise = crypto.to_base64(random:read(750000)) }, body.Job.ID
    follower:put("/v1/jobs", body)
  end
  operator(follower, "snapshot save large.snap")
  assert(fs.stat(follower.directory .. "/large.snap").size > 16 << 20)
  follower:api("DELETE", "/v1/job/job10?purge=true")
  operator(follower, "snapshot restore large.snap")
  wait_jobs(follower, ids)
  follower:api("DELETE", "/v1/job/job11?purge=true")
  follower:put(SNAPSHOT, files.read(follower.directory .. "/large.snap"))
  wait_jobs(follower, ids)
end)

test.case("a restore that is passed on is not acknowledged if the leader dies", function()
  cluster.only_drover("it watches drover's files")
  local three = cluster.servers(3)
  local leader = cluster.leader(three)
  local follower = servers.without(three, leader)[1]
  local archive, sent = follower:http("GET", SNAPSHOT).body, false
  local scratch = leader.data_dir .. "/server/scratch"
  test.wait_for("the save to end", function()
    return not fs.list(scratch)[1]
  end)
  local response = follower.link:request("PUT", SNAPSHOT, nil, function()
    if sent then
      test.wait_for("the leader to begin", function()
        return fs.list(scratch)[1]
      end)
      leader:kill()
      return nil
    end
    sent = true
    return archive
  end)
  test.equal(response.status, 500)
  test.contains(response.body, "may or may not")
end)

test.case("peers.json brings back a cluster that has lost its majority", function()
  local five = cluster.servers(5)
  cluster.leader(five):put("/v1/jobs", idle_job("kept"))
  local two, peers = { five[1], five[2] }, {}
  for position, server in ipairs(two) do
    wait_jobs(server, { "kept" })
    peers[position] = { id = id_of(server), address = server.ip .. ":4647", non_voter = false }
  end
  tables.map(five, five[1].kill)
  local path = "data/server/raft/peers.json"
  for text, problem in
    pairs(cluster.subject == "drover" and {
      ["[]"] = "it must be a list",
      ['["127.0.0.2:4647"]'] = "it must be a list",
      [json.encode({ { id = "a", address = "b" } })] = "is not a host and port",
      [json.encode({ peers[2] })] = "is not among those",
      [json.encode({ peers[1], peers[1] })] = "distinct IDs",
    } or {})
  do
    two[1]:write(path, text)
    test.equal(two[1]:spawn().process:wait(), 1)
    test.contains(two[1]:log():sub(two[1].log_start), problem)
  end
  for _, server in ipairs(two) do
    server:write(path, json.encode(peers))
    server:start()
    assert(not fs.stat(server.directory .. "/" .. path), "peers.json was left")
  end
  cluster.leader(two):put("/v1/jobs", idle_job("more"))
  wait_jobs(two[2], { "kept", "more" })
  servers.wait_peers(two[1], two)
end)

return test.run()
