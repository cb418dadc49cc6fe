--- Work that must not grow with what it does not concern. It is counted in rows, so load does not matter.
local Heartbeats = require("server.heartbeats")
local World = require("tests.lib.world")
local async = require("async")
local duration = require("util.duration")
local state = require("server.state")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

local ROOMY = {
  NodeResources = {
    Cpu = { CpuShares = 1 << 24 },
    Memory = { MemoryMB = 1 << 24 },
    Disk = { DiskMB = 1 << 24 },
  },
}

local function run(world, id, count)
  assert(world:register(id, { count = count, ["update.max_parallel"] = 0 }))
  world:schedule()
  return world:allocs(id)
end

local function drain(world, name)
  assert(world:write("Node.UpdateDrain", { NodeID = World.node_id(name), DrainStrategy = {} }))
end

--- Returns the rows that it read.
local function collect(world)
  return world:rows_read(function()
    local from = ""
    repeat
      from = assert(world:write("Leader.Collect", { Phase = "jobs", From = from, Force = true })).Next
    until from == ""
  end)
end

test.case("a report does not read its whole job because some other node drains", function()
  local world <close> = World.new()
  world:add_node("a", nil, ROOMY)
  run(world, "stuck", 2)
  drain(world, "a")
  world:add_node("b", nil, ROOMY)
  local allocs = run(world, "large", 300)
  local rows = world:rows_read(function()
    assert(world:report(allocs[1], "running", true))
  end)
  assert(world:node("a").Drain)
  assert(rows < 30, rows)
end)

test.case("an end on a draining node does not read the node's other jobs", function()
  local world <close> = World.new()
  world:add_node("a", nil, ROOMY)
  local small = run(world, "small", 1)
  run(world, "large", 1)
  drain(world, "a")
  world:add_node("b", nil, ROOMY)
  run(world, "large", 300)
  local rows = world:rows_read(function()
    assert(world:report(small[1], "complete"))
  end)
  assert(world:node("a").Drain)
  assert(rows < 100, rows)
end)

test.case("collecting a large job reads each allocation only a few times", function()
  local COPIES = 3000
  local world <close> = World.new()
  world:add_node("a", nil, ROOMY)
  local reports = tables.map(run(world, "large", COPIES), function(alloc)
    return { ID = alloc.ID, ClientStatus = "complete" }
  end)
  assert(world:write("Node.UpdateAlloc", { CallingNode = World.node_id("a"), Alloc = reports }))
  local rows = collect(world)
  test.equal(world:allocs("large"), {})
  assert(rows < 4 * COPIES, rows)
end)

test.case("the collector passes over a job with no garbage, until it has some", function()
  local world <close> = World.new()
  world:add_node("a", nil, ROOMY)
  local allocs = run(world, "steady", 100)
  local function evaluations()
    return #world:look(function(db)
      return state.evals.rows:of_job(db, "default", "steady")
    end)
  end
  collect(world)
  assert(collect(world) < 10)

  assert(world:write("Job.Evaluate", { JobID = "steady" }))
  collect(world)
  world:schedule()
  test.equal(evaluations(), 2)
  collect(world)
  test.equal(evaluations(), 1)
  assert(collect(world) < 10)

  assert(world:report(allocs[1], "complete"))
  collect(world)
  test.equal(#world:allocs("steady"), 99)
end)

test.case("a server that was held up gives a node time to be heard, once", function()
  local server = { settings = { heartbeat = { grace = duration.HOUR } } }
  local heartbeats = Heartbeats.new(server)
  heartbeats.silent = async.queue()
  local function hold_up()
    local finish = sys.steady() + 200 * duration.MILLISECOND
    repeat
    until sys.steady() > finish
    async.sleep(duration.MILLISECOND)
  end
  heartbeats:expect("late", 0)
  heartbeats:expect("excused", 0, true)
  hold_up()
  test.equal(heartbeats.silent:pop(), "excused")
  test.equal({ heartbeats.silent:size(), heartbeats.count }, { 0, 1 })
  heartbeats:forget("late")
end)

return test.run()
