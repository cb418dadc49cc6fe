--- How the servers give out turns in a rolling restart.
local World = require("tests.lib.world")
local duration = require("util.duration")
local state = require("server.state")
local tables = require("util.tables")
local test = require("tests.lib.test")
local turns = require("server.state.restart_turns")

local function obey(world)
  for _ = 1, 2 do
    world:schedule()
    for _, alloc in ipairs(world:allocs("web")) do
      world:obey(alloc, true)
    end
  end
  world:schedule()
end

local function say(world, alloc, status, ticket)
  local request =
    { CallingNode = alloc.NodeID, AllocID = alloc.ID, Ticket = ticket or "first", Status = status }
  return world:write("RestartTurn.Report", request)
end

--- Three healthy copies on a node each, which have all asked for a turn.
local function waiting_three(world, settings)
  for _, name in ipairs({ "a", "b", "c" }) do
    world:add_node(name, nil, { Attributes = { ["drover.version"] = "1" } })
  end
  assert(world:register("web", tables.merge({ count = 3, ["rolling_restart.max_wait"] = "0s" }, settings)))
  obey(world)
  local allocs = world:allocs("web")
  for _, alloc in ipairs(allocs) do
    assert(say(world, alloc, "waiting"))
  end
  return table.unpack(allocs)
end

--- In order; a star marks those that count against max_parallel.
local function statuses(world)
  return table.concat(
    tables.map(world:look(turns.of_job, "default", "web"), function(turn)
      return turn.Status .. (turn.Holding and "*" or "")
    end),
    " "
  )
end

test.case(
  "turns are given in order, max_parallel at a time, and a further change goes to the back",
  function()
    local world <close> = World.new()
    local first, second, third = waiting_three(world, { ["update.max_parallel"] = 2 })
    test.equal(statuses(world), "restarting* restarting* waiting")
    local index = world:index()
    assert(say(world, first, "waiting") and say(world, first, "restarting") and say(world, third, "waiting"))
    test.equal(world:index(), index)
    assert(say(world, first, "waiting", "second"))
    test.equal(statuses(world), "restarting* restarting* waiting")
    test.equal(world:look(turns.of_alloc, first).Status, "waiting")
    assert(say(world, second, "done") and say(world, third, "done") and say(world, first, "done", "second"))
    test.equal(statuses(world), "")

    test.fails("Permission denied", say(world, tables.merge(first, { NodeID = second.NodeID }), "waiting"))
    test.fails("not a status", say(world, first, "lost"))
    test.fails("a ticket must be", say(world, first, "waiting", ("x"):rep(100)))
  end
)

test.case("an unhealthy copy pauses the rest, until it heals or is passed over", function()
  local world <close> = World.new()
  local first, second = waiting_three(world)
  assert(say(world, first, "unhealthy"))
  test.equal(statuses(world), "unhealthy* waiting waiting")
  assert(say(world, first, "done") and say(world, second, "unhealthy"))
  test.equal(assert(world:write("RestartTurn.Resume", { JobID = "web" })).Passed, 1)
  assert(say(world, second, "unhealthy"))
  test.equal(statuses(world), "unhealthy restarting*")
end)

test.case("with on_unhealthy = continue, unhealthy, silent and lost copies pass their turns on", function()
  local world <close> = World.new()
  local first, _, third = waiting_three(world, { ["rolling_restart.on_unhealthy"] = "continue" })
  assert(say(world, first, "unhealthy"))
  test.equal(statuses(world), "unhealthy restarting* waiting")
  world:wait(12 * duration.MINUTE)
  test.equal(statuses(world), "unhealthy unhealthy restarting*")
  world:set_node(world.names[third.NodeID], "down")
  world:schedule()
  test.equal(statuses(world), "unhealthy unhealthy")
end)

test.case("a pause ends when the job is changed to continue, or to allow more at a time", function()
  for _, change in ipairs({
    { ["rolling_restart.on_unhealthy"] = "continue" },
    { ["update.max_parallel"] = 2 },
  }) do
    local world <close> = World.new()
    assert(say(world, waiting_three(world), "unhealthy"))
    assert(world:register("web", tables.merge({ count = 3, ["rolling_restart.max_wait"] = "0s" }, change)))
    world:schedule()
    test.contains(statuses(world), " restarting* waiting")
  end
end)

test.case("asking for a turn costs no more behind a long queue", function()
  local world <close> = World.new()
  world:add_node("a", nil, { Attributes = { ["drover.version"] = "1" } })
  assert(world:register("web", { count = 90, memory = 10, hcl = "rolling_restart {}\n" }))
  world:schedule()
  local allocs = world:allocs("web")
  local costs = tables.map(allocs, function(alloc)
    return world:rows_read(function()
      assert(say(world, alloc, "waiting"))
    end, true)
  end)
  test.equal(costs[90], costs[40])
  assert(say(world, allocs[1], "done"))
  test.equal(world:look(turns.of_alloc, allocs[2]).Status, "restarting")
end)

test.case("the turn of a copy whose node dies is kept until its replacement is healthy", function()
  local world <close> = World.new()
  local first = waiting_three(world)
  world:set_node(world.names[first.NodeID], "down")
  world:schedule()
  world:wait(3 * duration.MINUTE)
  test.equal(statuses(world), "lost* waiting waiting")
  obey(world)
  test.equal(statuses(world), "restarting* waiting")
  assert(world:write("Job.Deregister", { JobID = "web" }))
  obey(world)
  test.equal(statuses(world), "")
end)

test.case("a copy that is out of touch gets no turn, and one that comes back keeps its own", function()
  local world <close> = World.new()
  local first, second =
    waiting_three(world, { ["disconnect.lost_after"] = "1h", ["disconnect.replace"] = "false" })
  world:set_node(world.names[first.NodeID], "down")
  world:set_node(world.names[second.NodeID], "down")
  world:schedule()
  test.equal(statuses(world), "lost* waiting")
  world:set_node(world.names[first.NodeID], "ready")
  obey(world)
  test.equal(statuses(world), "restarting* waiting")
end)

test.case("a system job's copy that fails pauses the rest, and one whose node goes does not", function()
  local world <close> = World.new()
  local first, second = waiting_three(world, { type = "system", count = 1, ["update.max_parallel"] = 1 })
  world:set_node(world.names[first.NodeID], "down")
  world:schedule()
  test.equal(statuses(world), "restarting* waiting")
  assert(world:report(second, "failed"))
  test.equal(statuses(world), "lost* waiting")
end)

test.case("Nomad's clients, which take no turns, get no such group", function()
  local world <close> = World.new()
  world:add_node("a")
  assert(world:register("web", { hcl = "rolling_restart {}\n" }))
  world:schedule()
  local blocked = world:look(state.evals.blocked, "default", "web")
  test.contains(next(blocked.FailedTGAllocs.g.ConstraintFiltered), "drover.version")
end)

return test.run()
