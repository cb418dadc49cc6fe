-- A busy server lends connections to further API loops, which must answer just as the first does. tests/run
-- also runs this file under ThreadSanitizer.
local Pki = require("tests.lib.pki")
local async = require("async")
local cluster = require("tests.lib.cluster")
local http = require("net.http.client")
local json = require("json")
local scripts = require("tests.lib.scripts")
local tables = require("util.tables")
local test = require("tests.lib.test")

local CALLERS, ROWS = 6, 150

--- More than it takes for a connection to be offered to another loop.
local STREAK = 9

--- Much work for the server, and little for the caller.
local COSTLY = "/v1/vars?filter=Path+matches+%22%5Erows%2F7%24%22"

local VALIDATOR = 'validate_job = function(job, ctx) ctx:reject("%s refuses " .. job.ID) end'

local SETTINGS = [[
server {
  num_api_loops   = 3
  raft_multiplier = 4
}
telemetry {
  prometheus_metrics  = true
  disable_hostname    = true
  collection_interval = "10ms"
}
http_api_response_headers {
  X-Own = "yes"
}
]]

local function loops(agent)
  return (tables.find(agent:get("/v1/metrics").Gauges, "Name", "drover.api.loops") or {}).Value
end

local function lent(agent)
  local text = agent:http("GET", "/v1/metrics?format=prometheus").body
  return tonumber(text:match("\ndrover_api_lent%S* (%S+)") or 0)
end

local function fill(agent)
  async.all(tables.map({ 0, 1, 2 }, function(part)
    return function()
      for number = part + 1, ROWS, 3 do
        agent:put("/v1/var/rows/" .. number, { Items = { value = tostring(number) } })
      end
    end
  end))
end

--- The same agent, over one connection of its own.
local function caller_of(agent)
  local caller = setmetatable(
    { link = http.new(agent.ip .. ":4646", agent.client.http.tls) },
    { __index = agent }
  )
  test.cleanup(function()
    caller.link:close()
  end)
  return caller
end

--- Each caller makes costly reads, and then `step(caller, name)`, until all have had a round that began after
--- `loans` more connections were lent.
local function keep_busy(agent, callers, loans, step, query)
  local goal, reached = lent(agent) + loans, false
  async.all(tables.map(tables.keys(callers), function(number)
    return function()
      local caller, round = callers[number], 0
      repeat
        local last = reached
        for _ = 1, STREAK do
          test.equal(#caller:get(COSTLY .. (query or "")), 1)
        end
        round = round + 1
        step(caller, ("caller%d-%d-%d"):format(number, goal, round))
        reached = reached or lent(agent) >= goal
      until last
    end
  end))
end

local function callers_of(agent)
  local callers = {}
  for number = 1, CALLERS do
    callers[number] = caller_of(agent)
  end
  return callers
end

local function job(id)
  local task = { Name = "t", Driver = "raw_exec", Config = { command = "/bin/true" } }
  return { Job = { ID = id, TaskGroups = { { Name = "g", Tasks = { task } } } } }
end

--- What any loop answers, and then what only the first does.
local function use(caller, name)
  local written = caller:put("/v1/var/" .. name, { Items = { name = name } })
  local response = caller:http("GET", "/v1/var/" .. name)
  test.equal(json.decode(response.body).Items, { name = name })
  test.equal({ response.headers["x-own"], response.headers["x-nomad-knownleader"] }, { "yes", "true" })
  test.equal(caller:http("PUT", "/v1/var/" .. name .. "?cas=1", { Items = { a = "b" } }).status, 409)
  local index = caller:put("/v1/jobs", job(name)).JobModifyIndex
  test.equal(caller:get("/v1/job/" .. name).JobModifyIndex, index)
  test.equal(caller:http("GET", "/v1/job/absent").body, "job not found")
  test.equal(caller:http("GET", "/v1/jobs?region=mars").body, "No path to region")

  local blocked = caller:get(("/v1/var/%s?index=%d&wait=10ms"):format(name, written.ModifyIndex))
  test.equal(blocked.ModifyIndex, written.ModifyIndex)
end

test.case(
  "further loops answer as the first, with TLS, access control, an audit log, scripts and new keys",
  function()
    cluster.only_drover("Nomad has no API loops")
    local pki, config = Pki.new(), SETTINGS .. "audit { enabled = true }\n"
    local agent =
      cluster.server(pki:agent("server", nil, { config = pki:block("server") .. config, acl = true }))
    test.equal(loops(agent), nil, "no loop starts before it is needed")
    fill(agent)
    local callers, names = callers_of(agent), {}
    local secret, token = agent:grant('namespace "default" { policy = "read" }')
    keep_busy(agent, callers, 3, function(caller, name)
      test.equal(caller:as(secret, "GET", "/v1/jobs").status, 200)
      test.equal(caller:as(secret, "PUT", "/v1/var/denied", { Items = { a = "b" } }).status, 403)
      test.equal(caller:as("", "GET", "/v1/jobs").status, 403)
      use(caller, name)
      names[#names + 1] = name
    end)

    local key = agent:put("/v1/operator/keyring/rotate").Key.KeyID
    -- The first runs on the loop that has the request, and the second, which has a grant, on its own thread.
    scripts.apply(agent, scripts.text("quick", "", VALIDATOR:format("quick")), "-time-limit=5s")
    scripts.apply(
      agent,
      scripts.text("granted", 'needs = { "Job.List" },', VALIDATOR:format("granted")),
      "-time-limit=5s",
      "-grant=Job.List"
    )
    keep_busy(agent, callers, 2, function(caller, name)
      local refusal = caller:http("PUT", "/v1/jobs", job(name)).body
      test.contains(refusal, "quick refuses " .. name)
      test.contains(refusal, "granted refuses " .. name)
      local own, made = agent:grant('namespace "default" { policy = "read" }')
      test.equal(caller:as(own, "GET", "/v1/jobs").status, 200)
      agent:api("DELETE", "/v1/acl/token/" .. made.AccessorID)
      test.equal(caller:as(own, "GET", "/v1/jobs").status, 403, "a token ends on every loop at once")
      test.equal(caller:get("/v1/var/rows/1").Items.value, "1")
      caller:put("/v1/var/" .. name, { Items = { key = key } })
      -- Too large for a further loop, which has read a part of it by then.
      local large = { Items = { text = ("x"):rep(60000) }, Padding = ("y"):rep(20000) }
      test.equal(#caller:put("/v1/var/large/" .. name, large).Items.text, 60000)
    end)

    local stages = {}
    for line in io.lines(agent.directory .. "/data/audit/audit.log") do
      local event = json.decode(line).payload
      local id = event.request.endpoint:match("^/v1/var/(.*)%?index=")
        or event.request.endpoint:match("^/v1/job/(.*)")
      stages[id or ""] = (stages[id or ""] or 0) + 1
      assert(event.request.endpoint ~= "/v1/var/denied" or event.auth.accessor_id == token.AccessorID, line)
    end
    for _, name in ipairs(names) do
      test.equal(stages[name], 4, "two entries for each of two requests, wherever they began")
    end

    -- A change to who is trusted closes every connection, lent or not.
    keep_busy(agent, callers, 1, function() end)
    agent:configure(pki:block("server", { verify_https_client = false }) .. config)
    agent.link:close() -- or the next request could be sent on a connection that is about to be closed
    agent.client.http:close()
    agent:signal("SIGHUP")
    for _, caller in ipairs(callers) do
      test.wait_for("a connection to be closed", function()
        return caller.link.idle[1].connection.ended
      end)
    end
    test.wait_for("the loops to end after a reload", function()
      return loops(agent) == 1
    end)
  end,
  300
)

test.case("a follower's loops answer stale reads, and its first loop forwards the rest", function()
  cluster.only_drover("Nomad has no API loops")
  local config = SETTINGS .. ("limits { http_max_conns_per_client = %d }"):format(4 * CALLERS)
  local servers = cluster.servers(2, { config = config .. "\naudit { enabled = true }", acl = true })
  local leader = cluster.leader(servers)
  local follower = servers[leader == servers[1] and 2 or 1]
  fill(leader)
  test.wait_for("the follower to have the rows", function()
    return #follower:get("/v1/vars?stale") == ROWS
  end)
  local callers = callers_of(follower)
  keep_busy(follower, callers, 2, use, "&stale")
  keep_busy(follower, callers, 2, function(caller)
    test.equal(
      caller:as("unknown", "GET", "/v1/jobs?stale").status,
      403,
      "the audit log asks the leader about it"
    )
    test.equal(caller:http("GET", "/ui/").status, 200)
  end, "&stale")

  -- The leader encodes a long list in pieces, and so does the follower that passes it on.
  require("tests.bench.measure").in_parallel(CALLERS, 520, function(number)
    leader:put("/v1/namespace/n" .. number, { Name = "n" .. number })
  end)
  local direct, forwarded = leader:http("GET", "/v1/namespaces"), callers[1]:http("GET", "/v1/namespaces")
  test.equal(#json.decode(direct.body), 521)
  test.equal(
    { forwarded.body, forwarded.headers["x-nomad-index"], forwarded.headers["transfer-encoding"] },
    { direct.body, direct.headers["x-nomad-index"], "chunked" }
  )

  -- A connection that is lent still counts against its address.
  local opened = CALLERS + #follower.link.idle + #follower.client.http.idle
  while caller_of(follower):http("GET", "/v1/agent/health").status ~= 429 do
    opened = opened + 1
    assert(opened <= 4 * CALLERS, "the limit was passed")
  end
  test.equal(opened, 4 * CALLERS)
end, 300)

return test.run()
