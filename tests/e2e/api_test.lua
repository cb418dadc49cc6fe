--- What every method shares: status codes, headers, blocking queries, paging, filters, and bad input.
local async = require("async")
local cluster = require("tests.lib.cluster")
local json = require("json")
local net = require("net")
local tables = require("util.tables")
local test = require("tests.lib.test")
local url = require("net.url")

local function idle(id, fields)
  local task = { Name = "t", Driver = "raw_exec", Config = { command = "/bin/true" } }
  return {
    Job = tables.merge({ ID = id, TaskGroups = { { Name = "g", Count = 0, Tasks = { task } } } }, fields),
  }
end

local function register(server, ...)
  for _, id in ipairs({ ... }) do
    server:wait_eval(server:put("/v1/jobs", idle(id)).EvalID)
  end
end

local function ids(list)
  return tables.map(list, function(item)
    return item.ID
  end)
end

test.case("status codes", function()
  local server = cluster.server()
  register(server, "web")
  for _, case in ipairs({
    { "GET", "/v1/job/nothing", 404, "job not found" },
    { "GET", "/v1/job/nothing/summary", 404, "job not found" },
    { "GET", "/v1/job/nothing/allocations", 200, "[]" },
    { "GET", "/v1/job/nothing/deployment", 200, "null" },
    { "GET", "/v1/allocation/11111111-2222-3333-4444-555555555555", 404, "alloc not found" },
    { "GET", "/v1/evaluation/11111111-2222-3333-4444-555555555555", 404, "eval not found" },
    { "GET", "/v1/node/11111111-2222-3333-4444-555555555555", 404, "node not found" },
    { "GET", "/v1/no/such/path", 404, "" },
    { "DELETE", "/v1/jobs", 405, "Invalid method" },
    { "GET", "/v1/jobs?index=x", 400, "Invalid index" },
    { "GET", "/v1/jobs?index=1&wait=x", 400, "Invalid wait time" },
    { "GET", "/v1/jobs?per_page=x", 400, "per_page" },
    { "GET", "/v1/jobs?stale=maybe", 400, "stale" },
    { "GET", "/v1/jobs?region=mars", 500, "No path to region" },
    { "PUT", "/v1/jobs", 400, "Job must be specified", "{}" },
    { "PUT", "/v1/jobs", 400, "Job ID hasn't been provided", '{"Job":{}}' },
    { "PUT", "/v1/job/other", 400, "Job ID does not match name", json.encode(idle("web")) },
    { "PUT", "/v1/jobs", 500, "Missing job task groups", '{"Job":{"ID":"empty"}}' },
  }) do
    local response = server:http(case[1], case[2], case[5])
    test.equal(response.status, case[3], case[1] .. " " .. case[2])
    if case[3] ~= 500 or cluster.subject == "nomad" or not case[5] then
      test.contains(response.body, case[4])
    end
  end
end)

test.case("an ID with slashes, spaces escaped and other scripts reads back", function()
  local server = cluster.server()
  for _, id in ipairs({ "team/web/api", "señal-日本", "50%+a&b" }) do
    register(server, id)
    test.equal(assert(server.client.Job.GetJob({ JobID = id })).ID, id)
    test.equal(assert(server.client.Job.Summary({ JobID = id })).JobID, id)
  end
  test.equal(server:get("/v1/job/team/web/api/summary").JobID, "team/web/api")
end)

test.case("check-and-set refuses a stale index, and leaves nothing", function()
  local server = cluster.server()
  local function enforce(index, priority)
    return server:http(
      "PUT",
      "/v1/jobs",
      tables.merge(idle("web", { Priority = priority }), { EnforceIndex = true, JobModifyIndex = index })
    )
  end
  test.contains(enforce(5, 10).body, "job does not exist")
  test.equal(server:get("/v1/evaluations"), {})
  local index = json.decode(enforce(0, 20).body).JobModifyIndex
  test.contains(enforce(0, 30).body, "job already exists")
  test.contains(enforce(index + 1, 30).body, "conflicting job modify index: " .. index)
  test.equal(server:get("/v1/job/web").Priority, 20)
  test.equal(#server:get("/v1/evaluations"), 1)
  test.equal(enforce(index, 40).status, 200)
  test.equal(server:get("/v1/job/web").Version, 1)
end)

test.case("lists page forwards and backwards, by prefix and by filter", function()
  local server = cluster.server()
  register(server, "a1", "a2", "a3", "b1", "b2")
  local function pages(path, query)
    local found, token = {}, ""
    repeat
      local response =
        server:http("GET", path .. url.format_query(tables.merge(query, { next_token = token })))
      found[#found + 1] = tables.map(json.decode(response.body), function(item)
        return item.JobID or item.ID
      end)
      token = response.headers["x-nomad-nexttoken"] or ""
    until token == ""
    return found
  end
  test.equal(pages("/v1/jobs", { per_page = 2 }), { { "a1", "a2" }, { "a3", "b1" }, { "b2" } })
  test.equal(pages("/v1/jobs", { per_page = 2, prefix = "a" }), { { "a1", "a2" }, { "a3" } })
  test.equal(pages("/v1/jobs", { per_page = 4, namespace = "*" }), { { "a1", "a2", "a3", "b1" }, { "b2" } })
  test.equal(pages("/v1/evaluations", { per_page = 3 }), { { "a1", "a2", "a3" }, { "b1", "b2" } })
  test.equal(
    pages("/v1/evaluations", { per_page = 3, reverse = true }),
    { { "b2", "b1", "a3" }, { "a2", "a1" } }
  )
  test.equal(pages("/v1/evaluations", { job = "b1" }), { { "b1" } })
  test.equal(pages("/v1/jobs", { per_page = 1, filter = 'ID matches "2$"' }), { { "a2" }, { "b2" } })
  for filter, want in pairs({
    ['ID == "a1" or ID == `b2`'] = { "a1", "b2" },
    ['"a" in ID and not (ID contains "2")'] = { "a1", "a3" },
    ["Priority != 50"] = {},
    ['Datacenters contains "*" and ID not matches "^a"'] = { "b1", "b2" },
    ["Periodic is nil and ID == b1"] = { "b1" },
    ["Meta is empty and ID == b1"] = { "b1" },
  }) do
    test.equal(ids(server:get("/v1/jobs" .. url.format_query({ filter = filter }))), want, filter)
  end
  test.equal(server:http("GET", "/v1/jobs?filter=" .. url.escape("ID ==")).status, 400)
end)

test.case("a blocking query waits for its own subject", function()
  local server = cluster.server()
  register(server, "web")
  local _, meta = assert(server.client.Job.GetJob({ JobID = "web" }))
  local waiting = async.spawn(server.client.Job.GetJob, { JobID = "web", MinQueryIndex = meta.Index })
  local absent = async.spawn(
    server.client.Job.GetJob,
    { JobID = "later", MinQueryIndex = meta.Index + 1000, MaxQueryTime = 1000000 }
  )
  test.equal(select(3, absent:join()), 404)
  register(server, "other")
  assert(not waiting.done, "a write to another job woke it")
  server:put("/v1/jobs", idle("web", { Priority = 60 }))
  local job, after = waiting:join()
  test.equal(job.Priority, 60)
  assert(after.Index > meta.Index and after.KnownLeader)
end)

local function exchange(address, bytes)
  local connection <close> = assert(net.dial(address))
  connection:write(bytes)
  return connection:read() or ""
end

test.case("malformed input is named, and the agent carries on", function()
  cluster.only_drover("Nomad words these differently")
  local server = cluster.server()
  for body, cause in pairs({
    ['{"Job": {"ID": "a",}}'] = "line 1",
    ['{"Job": {"Priority": "high"}}'] = "Job.Priority",
    ['{"Job": {"Priority": 1.5}}'] = "Job.Priority",
    ['{"Job": {"TaskGroups": {}}}'] = "Job.TaskGroups",
    ['{"Job":{"Meta":' .. ("["):rep(100000)] = "Job.Meta",
    ["\xff\xfe{}"] = "UTF-16",
    [json.encode(idle(("x"):rep(300)))] = "longer than 256 bytes",
  }) do
    local response = server:http("PUT", "/v1/jobs", body)
    test.equal(response.status, 400, body:sub(1, 40))
    test.contains(response.body, cause)
  end
  for _, body in ipairs({
    '{"Job":{"ID":"a","TaskGroups":[null]}}',
    '{"Job":{"ID":"a","TaskGroups":[{"Tasks":[null]}]}}',
  }) do
    assert(not server:http("PUT", "/v1/jobs", body).body:find("internal error"))
  end
  test.equal(server:http("GET", "/v1/job/" .. ("y"):rep(2000)).status, 404)
  test.equal(server:get("/v1/jobs?prefix=" .. ("y"):rep(2000)), {})
  test.equal(server:http("GET", "/v1/job/a%zz").status, 400)
  test.contains(server:http("GET", "/v1/jobs?filter=Nonsense+%3D%3D+1").body, "Job has no Nonsense")
  test.contains(server:http("GET", "/v1/jobs?filter=" .. ("("):rep(4000)).body, "filter")
  test.contains(server:http("GET", "/v1/nodes?filter=SecretID+is+empty").body, "Node has no SecretID")
  test.contains(exchange(server.ip .. ":4646", "NONSENSE\r\n\r\n"), "400 Bad Request")
  test.contains(
    exchange(server.ip .. ":4646", "PUT /v1/jobs HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n"),
    "413"
  )

  local header = "\1\x82\xadServiceMethod\xacJob.Register\xa3Seq\1"
  test.contains(
    exchange(server.ip .. ":4647", header .. "\x81\xa3Job\x05"),
    "cannot read the request of Job.Register: Job"
  )
  test.contains(exchange(server.ip .. ":4647", header .. "\xdd\xff\xff\xff\xff"), "exceeds")
  test.contains(
    exchange(server.ip .. ":4647", "\1\x82\xadServiceMethod\xa9Job.Store\xa3Seq\1\x80"),
    "Permission denied"
  )
  test.equal(exchange(server.ip .. ":4647", "\xff garbage"), "")
  register(server, "still-here")
end)

return test.run()
