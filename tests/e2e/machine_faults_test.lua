--- When the machine fails an agent, nothing acknowledged is lost, and it recovers or says what to do.
local async = require("async")
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local fs = require("core.fs")
local machine = require("tests.lib.machine")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

local COUNTED = "echo $$ >>$DIR/$NOMAD_JOB_ID; exec sleep 600"

local function service(name)
  return job(name, group("g", block("update", 'min_healthy_time = "1ms"'), task("t", COUNTED)))
end

--- Waits until the agent has nothing of its own to write.
local function wait_idle(agent)
  test.wait_for("the first key, and the end of deployments and evaluations", function()
    return agent:get("/v1/operator/keyring/keys")[1]
      and not tables.find(agent:get("/v1/deployments"), "Status", "running")
      and not tables.find(agent:get("/v1/evaluations"), "Status", "pending")
  end)
end

--- An agent that is both server and client, with a service that runs. `prepare` is given it before it starts.
local function with_service(prepare, config)
  cluster.only_drover("it is about drover's files and system calls")
  local agent = cluster.single({ config = config })
  agent:stop()
  files.remove_tree(agent.data_dir)
  local prepared = prepare and prepare(agent)
  agent:start():wait_ready():run(service("web"))
  test.wait_for("the task", function()
    return agent:lines("web")[1] and agent:allocs("web", "running")[1]
  end)
  return agent, prepared
end

--- Returns the response, or nothing if the connection failed.
local function write(agent, kept, path, size)
  local ok, response =
    pcall(agent.http, agent, "PUT", "/v1/var/" .. path, { Items = { [path] = ("x"):rep(size or 1) } })
  kept[#kept + 1] = ok and response.status == 200 and path or nil
  return ok and response or nil
end

local function check_kept(agent, kept)
  local stored = tables.set(tables.map(agent:get("/v1/vars"), function(variable)
    return variable.Path
  end))
  for _, path in ipairs(kept) do
    assert(stored[path], path .. " was acknowledged, and is lost")
  end
  assert(agent:get("/v1/var/" .. kept[#kept]).Items[kept[#kept]])
end

--- It takes writes and runs a new job, and its first task has run on.
local function check_recovered(agent, kept, name)
  test.wait_for("a write", function()
    return write(agent, kept, name).status == 200
  end)
  agent:run(service(name))
  test.wait_for("a new task", function()
    return agent:lines(name)[1]
  end, 60)
  check_kept(agent, kept)
  test.equal(#agent:lines("web"), 1)
  assert(cluster.is_running(agent:lines("web")[1]), "the first task has ended")
end

test.case("a power cut loses nothing acknowledged, and the node and its task come back", function()
  local agent, cut = with_service(machine.with_power_switch, block("server", "raft_snapshot_threshold = 256"))
  local node, alloc, kept, sent = agent.node_id, agent:allocs("web")[1].ID, {}, 0
  for round = 1, 3 do
    local writers = {}
    for number = 1, 8 do
      writers[number] = async.spawn(function()
        repeat
          sent = sent + 1
        until not write(agent, kept, "v" .. sent, 4000)
      end)
    end
    test.wait_for("writes", function()
      return #kept > 200 * round
    end)
    cut()
    tables.map(writers, writers[1].join)
    agent:start():wait_ready()
    test.contains(agent:log():sub(agent.log_start), "the machine stopped while it was open")
    check_kept(agent, kept)
    test.wait_for("the task to run again", function()
      return #agent:lines("web") == round + 1
    end)
  end
  test.equal(
    { agent.node_id, #agent:get("/v1/nodes"), agent:wait_allocs("web", "running")[1].ID },
    { node, 1, alloc }
  )
end)

test.case(
  "writes that the disk fails are not acknowledged, and the agent carries on when it heals",
  function()
    local agent, kept = with_service(), {}
    for round, calls in ipairs({ "fdatasync,fsync", "pwrite64,pwritev" }) do
      wait_idle(agent) -- a fault that begins inside a commit is the next case
      do
        local from, told = #agent:log(), ""
        local _ <close> = machine.fail_calls(agent, calls)
        for attempt = 1, 2 do
          local response = assert(write(agent, kept, ("failed%d-%d"):format(round, attempt)))
          test.equal(response.status, 500, calls)
          told = told .. response.body
        end
        test.contains(told .. agent:log():sub(from), "Input/output error")
        test.equal(agent:get("/v1/job/web?stale").ID, "web")
      end
      check_recovered(agent, kept, "after" .. round)
    end
    agent:kill()
    check_kept(agent:start():wait_ready(), kept)
  end
)

for _, name in ipairs({ "log.mdb", "state.mdb" }) do
  test.case(("wherever a commit to %s fails, it carries on or says to restart it"):format(name), function()
    local agent, kept, position, advised = with_service(), {}, 0, false
    agent.expect_errors = true -- every read fails while it waits for its restart
    wait_idle(agent)
    -- The fault begins later each time, until it meets the write that ends a commit.
    repeat
      position = position + 1
      do
        local only = { path = agent.data_dir .. "/server/" .. name, first = position }
        local _ <close> = machine.fail_calls(agent, "pwrite64", only)
        test.wait_for("a write to fail", function()
          return write(agent, kept, "during" .. #kept).status ~= 200
        end)
      end
      test.wait_for("a write, or the advice", function()
        advised = agent:log():find("disk, and restart it", 1, true)
        return advised or write(agent, kept, "between" .. position).status == 200
      end)
    until advised
    agent:stop()
    check_recovered(agent:start():wait_ready(), kept, "after")
  end, 300)
end

test.case("with no descriptors left it keeps its tasks and its writes, and does not spin", function()
  local agent, kept = with_service(nil, block("server", "raft_snapshot_threshold = 16")), {}
  local restart = block("restart", 'delay = "100ms"', "attempts = 1000")
  local text = job("starved", group("g", restart, task("t", COUNTED))):gsub("%$DIR", agent.directory)
  local starved = agent:put("/v1/jobs/parse", { JobHCL = text, Canonicalize = true })
  starved.TaskGroups[1].ReschedulePolicy =
    { Delay = 5000000000, DelayFunction = "constant", Unlimited = true }
  do
    local _ <close> = machine.use_up_descriptors(agent)
    local waiting <close> = assert(require("net").dial(agent.ip .. ":4646"))
    waiting:send("GET /v1/jobs HTTP/1.1\r\nHost: x\r\n\r\n")
    for number = 1, 20 do -- on a connection that is open, and enough to call for a snapshot
      test.equal(write(agent, kept, "v" .. number, 4000).status, 200)
    end
    agent:put("/v1/jobs", { Job = starved })
    test.wait_for("the cause to be told", function()
      return agent:http("GET", "/v1/job/starved/allocations").body:lower():find("too many open files")
    end)
    test.equal(select(2, agent:log():gsub("cannot accept connections", "")), 1)
  end
  check_recovered(agent, kept, "after")
  agent:wait_allocs("starved", "running", 1, 60)
end)

test.case("a clock that jumps either way marks no node down, and timers keep their length", function()
  if test.sanitized() then
    test.skip("libfaketime and AddressSanitizer deadlock")
  end
  local beats = block("server", 'min_heartbeat_ttl = "500ms"')
  local agent, set_clock = with_service(function(agent)
    return machine.with_clock({ agent })
  end, beats)
  local kept = {}
  for round, offset in ipairs({ "+3d", "-3d", "+0" }) do
    local name = "restarts" .. round
    local once = "echo >>$DIR/$NOMAD_JOB_ID; [ $(wc -l <$DIR/$NOMAD_JOB_ID) -gt 1 ] && exec sleep 600"
    local healthy = block("update", 'min_healthy_time = "1s"', 'healthy_deadline = "1m"')
    agent:run(job(name, group("g", healthy, block("restart", 'delay = "1s"'), task("t", once))))
    test.wait_for("the first run", function()
      return agent:lines(name)[1]
    end)
    set_clock(offset)
    test.wait_for("the restart after a jump to " .. offset, function()
      return agent:lines(name)[2]
    end)
    check_recovered(agent, kept, "after" .. round)
  end
  local events = agent:get("/v1/node/" .. agent.node_id).Events
  test.equal({ #events, events[1].Message }, { 1, "Node registered" })
end)

test.case("a second agent on a data directory is refused, and harms nothing", function()
  local agent, kept = with_service(), {}
  for _, config in ipairs({ block("server", "enabled = true"), block("client", "enabled = true") }) do
    local second = cluster.agent(config, { args = { "-data-dir", agent.data_dir } })
    test.equal(second:spawn().process:wait(), 1)
    test.contains(second:log(), "is in use by another agent")
  end
  check_recovered(agent, kept, "after")
end)

test.case("each file that is torn is named, or made again", function()
  local agent, kept = with_service(), {}
  write(agent, kept, "v")
  agent:stop()
  local found =
    assert(process.run({ "find", "server", "client", "-type", "f", "-size", "+0" }, { cwd = agent.data_dir }))
  local tried = 0
  for name in found.stdout:gmatch("[^\n]+") do
    local path = agent.data_dir .. "/" .. name
    local whole = assert(files.read(path))
    if not name:find("/run%.") then -- the shim that still runs writes that one
      assert(fs.write(path, whole:sub(1, math.min(#whole // 2, 5000))))
      agent:spawn()
      test.wait_for("the agent to start or end, with a torn " .. name, function()
        return not agent:alive() or agent:get("/v1/nodes")[1].Status == "ready"
      end)
      if agent:alive() then
        check_kept(agent:wait_ready(), kept)
        test.equal(agent:get("/v1/nodes")[1].ID, agent.node_id, name)
        agent:stop()
      else
        test.equal(agent.process:wait(), 1, name)
        test.contains(agent:log():sub(agent.log_start), name:match("[^/]+$"))
        assert(fs.write(path, whole))
      end
      tried = tried + 1
    end
  end
  assert(tried >= 6, found.stdout)
  check_recovered(agent:start():wait_ready(), kept, "after")
end)

return test.run()
