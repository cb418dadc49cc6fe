local cluster = require("tests.lib.cluster")
local crypto = require("core.crypto")
local events = require("tests.lib.events")
local json = require("json")
local process = require("process")
local servers = require("tests.lib.servers")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, idle_job = cluster.block, servers.idle_job

local function case(name, body)
  test.case(name, function()
    cluster.only_drover("Nomad has no sinks")
    body()
  end)
end

local function register(agent, name, ...)
  local words = tables.extend({ "sink", "register", ... }, { name })
  return agent:cli(words).stdout
end

local function wait_progress(agent, name, what, holds)
  return test.wait_for(what, function()
    local progress = agent:get("/v1/event/sink/" .. name).Progress
    return holds(progress) and progress
  end, 60)
end

local function is_failing(progress)
  return progress.Status == "failing"
end

local function has_caught_up(progress)
  return progress.Status == "ok" and progress.LagEvents == 0
end

--- As a receiver would check it, with a program that shares no code with drover.
local function is_signed(request, secret)
  local text = request.headers["x-drover-timestamp"] .. "." .. request.body
  local digest =
    assert(process.run({ "openssl", "dgst", "-sha256", "-hmac", secret }, { stdin = text })).stdout
  return request.headers["x-drover-signature"] == "sha256=" .. digest:match("(%x+)%s*$")
end

case("a webhook is signed, is tried again, reloads, and can start over", function()
  local agent, first, second = cluster.server(), events.webhook(), events.webhook()
  agent:put("/v1/jobs", idle_job("before"))
  local printed =
    register(agent, "hook", "-url", first.url, "-topic", "Job", "-header", "Authorization: Basic eA==")
  local secret = assert(printed:match("again: (%x+)"))
  agent:put("/v1/jobs", idle_job("a"))
  test.equal(first:wait({ Type = "JobRegistered" }).Payload.Job.ID, "a")
  local request = first.requests[1]
  assert(is_signed(request, secret))
  test.equal({ request.target, request.headers.authorization }, { "/hook?from=test", "Basic eA==" })
  test.equal({ first.frames[1].Sink, first.frames[1].Gap }, { "hook", json.null })
  wait_progress(agent, "hook", "the delivery to be saved", has_caught_up)

  first.status = 503
  agent:put("/v1/jobs", idle_job("b"))
  local progress = wait_progress(agent, "hook", "a failure", is_failing)
  test.equal(progress.LastError, "the endpoint answered 503: not now")
  assert(progress.LagEvents > 0 and progress.LagTime > 0)
  assert(agent:cli({ "sink", "list" }).stdout:find("hook +webhook +Job +%* +failing +%d+ events?, "))
  local info = agent:cli({ "sink", "info", "hook" }).stdout
  assert(info:find("Headers += Authorization") and info:find("answered 503") and not info:find(secret), info)

  assert(not register(agent, "hook", "-url", second.url, "-topic", "Job"):find("secret"))
  second:wait({ Key = "b" })
  assert(is_signed(second.requests[1], secret))
  test.equal(second:keys({ Type = "JobRegistered" }), { "b" })
  wait_progress(agent, "hook", "it to recover", has_caught_up)
  register(agent, "hook", "-url", second.url, "-topic", "Job:before", "-index", "1")
  second:wait({ Key = "before" })

  local function threads()
    return #require("core.fs").list(("/proc/%d/task"):format(agent.process.pid))
  end
  local running = threads()
  agent:cli({ "sink", "deregister", "hook" })
  test.wait_for("its thread to end", function()
    return threads() < running
  end)
  test.equal(agent:cli({ "sink", "list" }).stdout, "No sinks found\n")
  test.contains(agent:cli({ "sink", "info", "hook" }, { code = 1 }).stderr, "sink not found")
  test.contains(agent:cli({ "sink", "register", "hook" }, { code = 1 }).stderr, "exactly one of")
end)

case("an endpoint that never answers holds up no other sink, nor a stop", function()
  local agent, silent = cluster.server(), events.webhook()
  silent.status = false
  agent:put("/v1/namespace/team", { Name = "team" })
  register(agent, "stuck", "-url", silent.url, "-timeout", "10m")
  register(agent, "hasty", "-url", silent.url, "-timeout", "50ms")
  register(agent, "log", "-file", "team.ndjson", "-topic", "Job", "-events-from", "team")
  agent:put("/v1/jobs", idle_job("elsewhere"))
  local function expect_line(id)
    agent:put("/v1/jobs?namespace=team", idle_job(id))
    return test.wait_for("a line for " .. id, function()
      local text = assert(require("util.files").read(agent.data_dir .. "/server/sinks/team.ndjson"))
      assert(not text:find("elsewhere"))
      return json.decode(text:match("([^\n]*)\n$")).Key == id
    end)
  end
  expect_line("a")
  test.equal(wait_progress(agent, "hasty", "a timeout", is_failing).LastError, "no answer within 50ms")
  agent:stop("SIGINT")
  agent:start():wait_leader()
  expect_line("b")
end)

case("a webhook trusts only the authority that it is given", function()
  local pki, agent = require("tests.lib.pki").new(), cluster.server()
  local cert, key = pki:pair("server")
  local material = assert(require("tls.registry").open({ cert_file = cert, key_file = key }))
  local hook = events.webhook({
    admit = function(connection)
      return require("net.tls").accept(connection, material, false, "") or false
    end,
  })
  local secret = crypto.hex(require("core.sys").random(40))
  local path = agent:write("secret", secret .. "\n")
  register(agent, "hook", "-url", hook.url, "-secret-file", path)
  agent:put("/v1/jobs", idle_job("a"))
  test.contains(wait_progress(agent, "hook", "a refusal", is_failing).LastError, "certificate")
  register(agent, "hook", "-url", hook.url, "-trust", pki.ca)
  hook:wait({ Key = "a" })
  assert(is_signed(hook.requests[1], secret))
end)

case("a script is a sink, within its budget and its namespaces", function()
  local scripts = require("tests.lib.scripts")
  local agent, hook = cluster.server(), events.webhook()
  local origin = hook.url:match("^http://[^/]*")
  agent:put("/v1/namespace/other", { Name = "other" })
  local refused = agent:cli({ "sink", "register", "-script", "relay", "own" }, { code = 1 })
  test.contains(refused.stderr, 'there is no script "relay"')
  scripts.apply(agent, scripts.text("relay", "", "deliver_events = function() while true do end end"))
  register(agent, "own", "-script", "relay", "-topic", "Job")
  agent:put("/v1/jobs?namespace=other", idle_job("hidden"))
  agent:put("/v1/jobs", idle_job("a"))
  test.contains(wait_progress(agent, "own", "its budget to end", is_failing).LastError, "of processor time")

  local relay = [[deliver_events = function(events, ctx)
    local seen = {}
    for position, event in ipairs(events) do
      seen[position] = { Key = ctx.sink .. "/" .. event.Payload.Job.ID }
    end
    local reply = ctx:http({ url = "%s", body = require("drover.json").encode({ Events = seen }) })
    if not reply or reply.status ~= 200 then
      ctx:reject("it was not taken")
    end
  end]]
  hook.status = 500
  local source = scripts.text("relay", 'needs = { "http" },', relay:format(hook.url))
  scripts.apply(agent, source, "-grant", origin, "-scope", "default")
  wait_progress(agent, "own", "its rejection", function(progress)
    return progress.LastError == "it was not taken"
  end)
  hook.status = 200
  hook:wait({ Key = "own/a" })
  test.equal(hook:keys(), { "own/a" })

  -- The built-in webhook works as an operator's own script too.
  local copy, secret = agent:cli({ "script", "show", "webhook-sink" }).stdout, "sixteen or more bytes"
  copy = copy:gsub('name = "webhook%-sink"', 'name = "relay"')
  scripts.apply(agent, copy, "-grant", origin, "-set", "url=" .. hook.url, "-set", "secret=" .. secret)
  agent:put("/v1/jobs", idle_job("b"))
  hook:wait({ Key = "b" })
  assert(is_signed(hook.requests[#hook.requests], secret))
end)

case("a sink that falls behind its backlog is told what it has lost", function()
  local limits = block("events", 'retention = "32KiB"', 'sink_backlog = "128KiB"')
  local agent, hook = cluster.server({ config = block("server", limits) }), events.webhook()
  hook.status = 500
  register(agent, "hook", "-url", hook.url, "-topic", "NodePool")
  local indexes = {}
  for round = 1, 60 do
    local pool = { Name = "gpu", Meta = { padding = ("x"):rep(8000 + round) } }
    indexes[round] = select(2, assert(agent.client.NodePool.UpsertNodePools(pool))).Index
    if round == 1 then
      wait_progress(agent, "hook", "a failure", is_failing)
    end
  end
  hook.status = 200
  local progress = wait_progress(agent, "hook", "it to catch up", has_caught_up)
  local gap = hook.frames[2].Gap
  test.equal({ progress.Gaps, progress.LastGap, progress.Delivered }, { 1, gap, #hook.events })
  for _, index in ipairs(indexes) do
    test.equal(#hook:matching({ Index = index }), (index < gap.From or index > gap.To) and 1 or 0)
  end
end)

case("a sink misses nothing across kill -9 of the leader, and an outage that outlasts the log", function()
  local compact =
    { "raft_snapshot_threshold = 2", "raft_trailing_logs = 2", block("events", 'retention = "1KiB"') }
  local all, hook = cluster.servers(3, { config = block("server", table.unpack(compact)) }), events.webhook()
  local leader, ids = cluster.leader(all), {}
  local function submit(count)
    for _ = 1, count do
      ids[#ids + 1] = "job-" .. #ids
      -- A write that an election cuts off is made again.
      test.wait_for("a write", function()
        return leader:put("/v1/jobs", idle_job(ids[#ids]))
      end)
    end
  end
  local function replace_leader()
    local old = leader
    old:kill()
    leader = cluster.leader(all)
    return old
  end
  servers.wait_peers(leader, all)
  register(leader, "hook", "-url", hook.url)
  submit(30)
  local killed = replace_leader()
  submit(30)
  hook:wait({ Key = ids[#ids] })

  hook.status = 500
  submit(1)
  local stuck_at = wait_progress(leader, "hook", "the outage", is_failing).Index
  local function has_compacted(server)
    return tonumber(server:get("/v1/agent/self").stats.raft.last_snapshot_index) > stuck_at + 100
  end
  repeat
    submit(50)
  until has_compacted(leader)
  -- The server that was killed can only get these events from a snapshot, and it is to deliver them.
  killed:start()
  servers.wait_identical(all)
  assert(has_compacted(killed))
  replace_leader()
  test.wait_for("it to lead", function()
    leader = cluster.leader(all)
    return leader == killed
      or not leader:put("/v1/operator/raft/transfer-leadership?address=" .. killed.ip .. ":4647")
  end)
  submit(5)
  hook.status = 200
  hook:wait({ Key = ids[#ids] }, 60)
  test.equal(hook:keys({ Topic = "Job", Type = "JobRegistered" }), ids)
  test.equal(wait_progress(leader, "hook", "it to catch up", has_caught_up).Gaps, 0)

  -- Every evaluation's end was delivered too, and what came for the first time came in order.
  local latest, seen = 0, {}
  for _, event in ipairs(hook.events) do
    local name = event.Index .. event.Topic .. event.Key
    assert(seen[name] or event.Index >= latest, "an event came after a later one")
    latest, seen[name] = math.max(latest, event.Index), true
  end
  for _, eval in ipairs(leader:get("/v1/evaluations")) do
    assert(seen[eval.CreateIndex .. "Evaluation" .. eval.ID], eval.JobID)
    assert(eval.ModifyIndex > latest or seen[eval.ModifyIndex .. "Evaluation" .. eval.ID], eval.JobID)
  end
end)

return test.run()
