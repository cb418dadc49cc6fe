--- Rolling restarts, on examples/jobs/rolling-restart.nomad.hcl. tests/unit/restart_turns_test.lua has lost nodes.
local cluster = require("tests.lib.cluster")
local events = require("tests.lib.events")
local files = require("util.files")
local http = require("net.http.client")
local servers = require("tests.lib.servers")
local tables = require("util.tables")
local test = require("tests.lib.test")

--- Quick to count as healthy, and patient with a slow check.
local EXAMPLE = assert(files.read("examples/jobs/rolling-restart.nomad.hcl"))
  :gsub('min_healthy_time = "1s"', 'min_healthy_time = "10ms"')
  :gsub('timeout  = "1s"', 'timeout = "10s"')

local function greet(agent, greeting)
  test.wait_for("the variable to be stored", function()
    return agent:put("/v1/var/nomad/jobs/greeter", { Items = { greeting = greeting, other = "item" } })
  end)
end

--- Runs a version of the example whose servers do not start while the file `hold` exists. Returns the allocations.
local function deploy(agent, text, version)
  agent:run((text:gsub("rm %-f", "while [ -e $DIR/hold ]; do sleep 0.05; done; %0")))
  test.wait_for("the deployment", function()
    local deployment = agent:get("/v1/job/greeter/deployment")
    return deployment.JobVersion == version and deployment.Status == "successful"
  end, 60)
  return tables.map(agent:allocs("greeter"), function(alloc)
    return agent:get("/v1/allocation/" .. alloc.ID)
  end)
end

--- Waits until the copies serve these pages, in sorted order; "-" is no page.
local function wait_pages(allocs, wanted)
  test.wait_for("the pages " .. wanted, function()
    local pages = tables.map(allocs, function(alloc)
      local port = alloc.AllocatedResources.Shared.Ports[1]
      local link = http.new(port.HostIP .. ":" .. port.Value)
      local response = link:request("GET", "/", { Connection = "close" })
      link:close()
      return response and response.status == 200 and response.body or "-"
    end)
    table.sort(pages)
    return assert(table.concat(pages, " ") == wanted, table.concat(pages, " "))
  end, 60)
end

local function wait_turns(agent, wanted)
  test.wait_for("the turns " .. wanted, function()
    local statuses = tables.map(agent:get("/v1/rolling-restarts?job=greeter") or {}, function(turn)
      return turn.Status
    end)
    table.sort(statuses)
    return assert(table.concat(statuses, " ") == wanted, table.concat(statuses, " "))
  end, 60)
end

local function wait_files(client, allocs, wanted)
  for _, alloc in ipairs(allocs) do
    test.wait_for("the file to be rendered", function()
      return files.read(("%s/alloc/%s/server/local/greeting"):format(client.data_dir, alloc.ID)) == wanted
    end, 60)
  end
end

test.case("copies restart one at a time, through the deaths of the leader and of their agent", function()
  cluster.only_drover()
  local all = cluster.servers(3)
  local leader = cluster.leader(all)
  local via, client = servers.without(all, leader)[1], cluster.client(all)
  greet(via, "one")
  local allocs = deploy(via, EXAMPLE, 0)
  local since = tonumber(via:http("GET", "/v1/job/greeter").headers["x-nomad-index"])

  via:write("hold", "")
  greet(via, "two")
  wait_turns(via, "restarting waiting waiting")
  wait_pages(allocs, "- one one")
  test.contains(via:cli({ "job", "rolling-restarts", "greeter" }).stdout, "waiting for its turn")
  leader:kill()
  cluster.leader(all)
  client:kill()
  client:start()
  -- A change that comes meanwhile costs those that wait no second restart.
  greet(via, "three")
  wait_files(client, allocs, "three")
  wait_pages(allocs, "- one one")
  os.remove(via.directory .. "/hold")
  wait_pages(allocs, "three three three")
  wait_turns(via, "")
  test.wait_for("the copies that waited to have restarted once", function()
    return #tables.filter(via:allocs("greeter"), function(alloc)
      return alloc.TaskStates.server.Restarts == 1
    end) >= 2
  end)

  local inbox, holders = events.stream(via, { Topic = { "RestartTurn" }, Index = since }), {}
  test.wait_for("the events", function()
    return #inbox:keys({ Type = "RestartTurnEnded" }) == 3
  end)
  for position, event in ipairs(inbox.events) do
    holders[event.Key] = event.Type == "RestartTurnUpdated" and event.Payload.RestartTurn.Holding or nil
    local ends_write = (inbox.events[position + 1] or {}).Index ~= event.Index
    assert(not ends_write or #tables.keys(holders) <= 1, "two copies had a turn at once")
  end
end, 150)

test.case("an unhealthy copy pauses the rest until a change cures it; max_wait needs no server", function()
  cluster.only_drover()
  local server = cluster.server()
  local client = cluster.client(server)
  local text = EXAMPLE:gsub("count = 3", "count = 2")
  greet(server, "one")
  local allocs = deploy(server, text, 0)
  -- The deadline is short only once the tasks run, since a busy machine may be slow to start them.
  deploy(server, text:gsub('min_healthy_time = "10ms"', '%0\nhealthy_deadline = "2s"'), 1)

  greet(server, "")
  wait_turns(server, "unhealthy waiting")
  wait_pages(allocs, "- one")
  greet(server, "two")
  wait_pages(allocs, "two two")
  wait_turns(server, "")

  greet(server, "")
  wait_turns(server, "unhealthy waiting")
  test.contains(server:cli({ "job", "rolling-restarts", "-resume", "greeter" }).stdout, "Turns passed on: 1")
  wait_pages(allocs, "- -")
  greet(server, "three")
  wait_pages(allocs, "three three")
  wait_turns(server, "")

  deploy(server, text:gsub("rolling_restart {}", 'rolling_restart {\nmax_wait = "2s"\n}'), 2)
  server:write("hold", "")
  greet(server, "four")
  wait_files(client, allocs, "four")
  server:kill()
  wait_pages(allocs, "- -")
  os.remove(server.directory .. "/hold")
  wait_pages(allocs, "four four")
  server:start()
  wait_turns(server, "")
end, 150)

return test.run()
