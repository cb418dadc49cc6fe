--- Moves with no dip, on examples/jobs/overlap.nomad.hcl. tests/scenarios has the rarer courses.
local async = require("async")
local cluster = require("tests.lib.cluster")
local duration = require("util.duration")
local events = require("tests.lib.events")
local files = require("util.files")
local http = require("net.http.client")
local json = require("json")
local servers = require("tests.lib.servers")
local tables = require("util.tables")
local test = require("tests.lib.test")

--- Quick to count as healthy, and patient with a slow check.
local EXAMPLE = assert(files.read("examples/jobs/overlap.nomad.hcl"))
  :gsub('min_healthy_time = "1s"', 'min_healthy_time = "10ms"')
  :gsub('timeout  = "1s"', 'timeout = "10s"')

--- Its server does not start while the file `hold` exists.
local GATED = EXAMPLE:gsub("exec busybox", "while [ -e $DIR/hold ]; do sleep 0.05; done; %0")

local function deploy(agent, text, id)
  agent:run(text)
  test.wait_for("the deployment", function()
    local deployment = agent:get("/v1/job/" .. id .. "/deployment")
    return deployment.Status == "successful" and deployment.JobVersion == agent:get("/v1/job/" .. id).Version
  end)
end

local function wait_move(agent, id, cause, status)
  return test.wait_for(("a move for a %s that is %s"):format(cause, status), function()
    local moves = tables.filter(agent:get("/v1/moves?job=" .. id), function(move)
      return move.Cause == cause
    end)
    return assert(tables.find(moves, "Status", status), test.show(moves))
  end, 60)
end

--- Asks the service's oldest instance for its page, again and again, and never tries another.
local function steady_requests(agent)
  local tally = { answers = {}, failures = {} }
  local function request()
    local entries = agent:get("/v1/service/overlap?stale") or {}
    table.sort(entries, function(a, b)
      return a.CreateIndex < b.CreateIndex
    end)
    local link = http.new(assert(entries[1], "no instance is listed").Address .. ":" .. entries[1].Port)
    local response, problem = link:request("GET", "/", { Connection = "close" })
    link:close()
    assert(response and response.status == 200, problem)
    local from = response.body:match("from (%S+)")
    tally.answers[from] = (tally.answers[from] or 0) + 1
  end
  tally.task = async.spawn(function()
    while true do
      local ok, problem = async.try(request)
      tally.failures[#tally.failures + 1] = not ok and problem or nil
      async.sleep(20 * duration.MILLISECOND)
    end
  end)
  test.cleanup(function()
    tally.task:cancel()
  end)
  return tally
end

local function live_nodes(agent, id)
  return tables.keys(tables.set(tables.map(agent:allocs(id, "running"), function(alloc)
    return alloc.NodeID
  end)))
end

test.case("a drain of a one-copy service fails no request, though the leader dies in the middle", function()
  cluster.only_drover()
  local all = cluster.servers(3)
  local leader = cluster.leader(all)
  local via, old = servers.without(all, leader)[1], cluster.client(all)
  deploy(via, GATED, "overlap")
  local original = via:allocs("overlap")[1]
  test.wait_for("the service", function()
    return via:get("/v1/service/overlap?stale")[1]
  end)
  local tally, inbox = steady_requests(via), events.stream(via, { Topic = { "Move:overlap" } })

  via:write("hold", "")
  via:cli({ "node", "drain", "-enable", "-detach", old.node_id })
  test.wait_for("the move to wait for room", function()
    return via:cli({ "job", "moves", "overlap" }).stdout:find("waiting for a node with room")
  end)
  local why = via:cli({ "job", "why", "overlap" }, { code = false }).stdout
  test.contains(why, "1 copy to move for a drain")
  local new = cluster.client(all)
  local move = wait_move(via, "overlap", "drain", "starting")
  test.equal({ move.AllocID, move.ToNodeID }, { original.ID, new.node_id })
  via:wait_allocs("overlap", "running", 2)
  test.equal(inbox:wait({ Type = "MoveUpdated" }).Key, original.ID)

  leader:kill()
  cluster.leader(all)
  local before = tally.answers[original.ID] or 0
  test.wait_for("the old copy to answer under the new leader", function()
    return tally.answers[original.ID] > before + 10
      and via:get("/v1/allocation/" .. original.ID).DesiredStatus == "run"
  end)
  os.remove(via.directory .. "/hold")
  test.wait_for("the drain to end, and the replacement to answer", function()
    return via:get("/v1/node/" .. old.node_id).LastDrain.Status == "complete"
      and tally.answers[move.ReplacementID]
  end, 60)
  tally.task:cancel()
  test.equal(tally.failures, {})
  test.equal(wait_move(via, "overlap", "drain", "complete").Failures, 0)
  test.equal(via:get("/v1/allocation/" .. move.ReplacementID).PreviousAllocation, original.ID)
  test.equal(#via:allocs("overlap"), 2)
  test.equal(
    tables.find(via:get("/v1/node/" .. old.node_id).Events, "Message", "Node drain complete").Details,
    json.null
  )
end, 120)

test.case("rebalances restore spread and free a node, each through a change of leader", function()
  cluster.only_drover()
  local all = cluster.servers(3)
  local first, via = cluster.client(all), all[1]
  local text = GATED:gsub('shutdown_delay = "3s"', "count = 2"):gsub("overlap {}", "")
  deploy(via, text, "overlap")
  local second = cluster.client(all)

  --- Runs a command whose one move is held up until there is another leader.
  local function through_election(cause, ...)
    via:write("hold", "")
    via:cli({ ... })
    wait_move(via, "overlap", cause, "starting")
    local leader = cluster.leader(all)
    leader:kill()
    cluster.leader(all)
    leader:start()
    os.remove(via.directory .. "/hold")
    return wait_move(via, "overlap", cause, "complete")
  end

  test.contains(via:cli({ "job", "rebalance", "-dry-run", "overlap" }).stdout, second.name)
  test.equal(via:get("/v1/moves") or {}, {})
  test.equal(
    through_election("job-rebalance", "job", "rebalance", "-detach", "overlap").ToNodeID,
    second.node_id
  )
  via:wait_allocs("overlap", "complete")
  test.equal(#live_nodes(via, "overlap"), 2)
  test.contains(via:cli({ "job", "rebalance", "overlap" }).stdout, "Nothing to move")
  test.contains(via:cli({ "node", "rebalance", "-dry-run" }).stdout, "it would be worse spread")

  -- One copy is left on each node: that of this job, and that of another.
  deploy(via, (text:gsub("count = 2", "count = 1")), "overlap")
  via:wait_allocs("overlap", "running")
  local home = live_nodes(via, "overlap")[1]
  local other = home == first.node_id and second or first
  local pin =
    cluster.block("constraint", 'attribute = "${node.unique.id}"', ('value = "%s"'):format(other.node_id))
  via:run(cluster.job("anchor", 'type = "batch"', pin, cluster.group("g", cluster.task("t"))))
  via:wait_allocs("anchor", "running")
  local move = through_election("node-rebalance", "node", "rebalance", "-detach", "-ineligible")
  test.equal({ move.FromNodeID, move.ToNodeID }, { home, other.node_id })
  test.equal(via:get("/v1/node/" .. home).SchedulingEligibility, "ineligible")
end, 120)

test.case(
  "the commands follow moves to and from a Nomad client, and hide jobs that may not be read",
  function()
    cluster.only_drover()
    local server = cluster.single({ acl = true })
    local text = EXAMPLE:gsub('shutdown_delay = "3s"', ""):gsub("overlap {}", "")
    deploy(server, text, "overlap")
    local job = server:get("/v1/job/overlap").TaskGroups[1]
    test.equal({ job.Overlap, job.RollingRestart }, {})
    local guest = cluster.client(server, { program = "nomad", acl = true })

    local output = server:cli({ "node", "drain", "-enable", "-overlap", "-self" }).stdout
    test.contains(output, ("to %s is complete"):format(guest.name))
    test.contains(output, "have stopped")
    server:cli({ "node", "eligibility", "-enable", "-self" })
    server:run(
      cluster.job(
        "anchor",
        cluster.block("constraint", 'attribute = "${attr.drover.version}"', 'operator = "is_set"'),
        cluster.group("g", cluster.task("t"))
      )
    )
    server:wait_allocs("anchor", "running")

    local seen =
      server:as(server:grant('node { policy = "write" }'), "PUT", "/v1/rebalance/nodes", { DryRun = true })
    assert(
      seen.body:find(guest.name) and not seen.body:find("overlap") and not seen.body:find("anchor"),
      seen.body
    )
    test.contains(server:cli({ "node", "rebalance", guest.node_id }).stdout, "1 of 1 moves are complete")
    local page = server:http("GET", "/v1/moves?per_page=1")
    test.equal(#server:get("/v1/moves?next_token=" .. page.headers["x-nomad-nexttoken"]), 1)
    test.contains(server:cli({ "node", "rebalance", "-cancel" }).stdout, "Moves canceled: 0")
    test.contains(server:cli({ "node", "rebalance", "-cancel", "-json" }, { code = 1 }).stderr, "combined")
    test.contains(
      server:cli({ "node", "drain", "-enable", "-overlap", "-force", "-self" }, { code = 1 }).stderr,
      "mutually"
    )
  end,
  120
)

return test.run()
