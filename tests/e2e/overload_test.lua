-- A server with more to do than it can. It is stopped while the requests are sent, so that it finds them all at once.
local async = require("async")
local capped_server = require("tests.lib.capped")
local fleet = require("tests.bench.fleet")
local http = require("net.http.client")
local json = require("json")
local measure = require("tests.bench.measure")
local net = require("net")
local tables = require("util.tables")
local test = require("tests.lib.test")

local UNDER_WAY, CALLERS, MIB = 1024, 1200, 1 << 20

local CONFIG = [[
server {
  num_schedulers    = 0
  num_api_loops     = 1
  min_heartbeat_ttl = "10m"
}
limits {
  http_max_conns_per_client = 0
}
]]

--- Clients that each have a connection which the server has accepted.
local function connect(agent, count)
  local links = {}
  measure.in_parallel(32, count, function(number)
    links[number] = http.new(agent.ip .. ":4646")
    assert(links[number]:request("GET", "/v1/status/leader"))
  end)
  test.cleanup(function()
    tables.map(links, links[1].close)
  end)
  return links
end

--- Starts the bodies in order, and lets the server go on when all have sent their requests.
local function at_once(agent, bodies)
  agent:signal("SIGSTOP")
  test.wait_for("the server to stop", function()
    return require("util.files").read(("/proc/%d/stat"):format(agent.process.pid)):find("%) T ")
  end)
  async.all(tables.extend(bodies, {
    function()
      async.pause()
      agent:signal("SIGCONT")
    end,
  }))
end

local function job(id, meta)
  local task = { Name = "t", Driver = "raw_exec", Config = { command = "/bin/true" } }
  return json.encode({ Job = { ID = id, Meta = meta, TaskGroups = { { Name = "g", Tasks = { task } } } } })
end

test.case("too many requests get 429, a node goes first, and long lists let short reads by", function()
  require("core.sys").raise_file_limit()
  local agent = capped_server(CONFIG)
  local nodes <close> = fleet.register(1, function()
    return { cores = 1, memory_mb = 1024 }
  end, agent.ip)
  local member, links = nodes.members[1], connect(agent, CALLERS + 1)
  local bodies, stored, indexes, refused = {}, {}, {}, 0
  for number = 1, CALLERS do
    bodies[number] = function()
      local response = assert(links[number]:request("PUT", "/v1/jobs", nil, job("job-" .. number)))
      if response.status == 200 then
        table.insert(stored, "job-" .. number)
        table.insert(indexes, json.decode(response.body).JobModifyIndex)
      else
        test.equal({ response.status, response.headers["retry-after"] }, { 429, "1" })
        test.contains(response.body, "overloaded")
        refused = refused + 1
      end
    end
  end
  bodies[#bodies + 1] = function()
    test.equal(assert(links[CALLERS + 1]:request("GET", "/v1/agent/health")).status, 200)
  end
  bodies[#bodies + 1] = function()
    nodes:call("Node.UpdateStatus", member, { NodeID = member.id, Status = "initializing" })
  end
  at_once(agent, bodies)
  assert(refused > 0 and #stored >= UNDER_WAY, ("%d stored, %d refused"):format(#stored, refused))
  table.sort(indexes)
  assert(agent:get("/v1/node/" .. member.id).ModifyIndex < indexes[#indexes // 2], "the node waited its turn")

  -- This list is sent in pieces. A refused job is not in it.
  table.sort(stored)
  test.equal(
    tables.map(agent:get("/v1/jobs"), function(stub)
      return stub.ID
    end),
    stored
  )

  -- More lists than may run at a time, and then a short read.
  local listed, ahead = 0, nil
  bodies, links = {}, connect(agent, 11) -- one that has been refused would wait
  for number = 1, 10 do
    bodies[number] = function()
      local target = "/v1/jobs?filter=ID+%3D%3D+%22" .. stored[number] .. "%22"
      test.equal(json.decode(assert(links[number]:request("GET", target)).body)[1].ID, stored[number])
      listed = listed + 1
    end
  end
  bodies[#bodies + 1] = function()
    test.equal(assert(links[11]:request("GET", "/v1/job/" .. stored[1])).status, 200)
    ahead = listed
  end
  at_once(agent, bodies)
  assert(ahead < 5, ahead .. " lists were answered first")
end, 120)

test.case("callers that do not read their long lists hold up no other, and only so many are kept", function()
  -- Each list that is kept is 18 MB, and the collector lets a heap grow to about three times what is live.
  local agent, jobs, kept = capped_server(CONFIG, 1024 * MIB), 1100, 4 + 8
  -- The list is far more than the sockets' buffers hold.
  local links, meta = connect(agent, 1), { padding = ("x"):rep(16 * 1024) }
  measure.in_parallel(16, jobs, function(number)
    test.equal(agent:http("PUT", "/v1/jobs", job("job-" .. number, meta)).status, 200)
  end)
  local idle = {}
  for number = 1, kept do
    idle[number] = assert(net.dial(agent.ip .. ":4646"))
    idle[number]:send("GET /v1/jobs?meta=true HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
  end
  test.cleanup(function()
    tables.map(idle, idle[1].close)
  end)
  test.wait_for("every reply to begin", function()
    return #tables.filter(idle, function(connection)
      return connection.buffered > 0
    end) == kept
  end)
  test.equal(#json.decode(assert(links[1]:request("GET", "/v1/jobs")).body), jobs)

  local whole = tables.filter(idle, function(connection)
    local size = 0
    repeat
      local piece = connection:read()
      size = size + #(piece or "")
    until not piece
    return size > jobs * #meta.padding
  end)
  test.equal(#whole, kept - 1)
end, 120)

test.case("large bodies share a bounded room", function()
  local agent = capped_server(CONFIG)
  local head = ("PUT /v1/jobs HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n"):format(16 * MIB)
  local connections, mib = {}, (" "):rep(MIB)
  for number = 1, 9 do
    connections[number] = assert(net.dial(agent.ip .. ":4646"))
    connections[number]:send(head)
    for _ = 1, 15 do
      connections[number]:write(mib)
    end
  end
  local refused = test.wait_for("a refusal", function()
    return tables.filter(connections, function(connection)
      return connection.buffered > 0
    end)[1]
  end)
  local response = refused:read()
  test.contains(response, "HTTP/1.1 429")
  test.contains(response, "Retry-After: 1")
  agent:put("/v1/var/small", { Items = { a = "b" } })
  tables.map(connections, refused.close)
  test.wait_for("the room to be free again", function()
    return agent:http("PUT", "/v1/var/padded", mib:rep(15) .. '{"Items":{"a":"b"}}').status == 200
  end)
end, 120)

return test.run()
