local World = require("tests.lib.world")
local admission = require("jobspec.admission")
local canonical = require("jobspec.canonical")
local duration = require("util.duration")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
local test = require("tests.lib.test")

local MINUTE, HOUR = duration.MINUTE, duration.HOUR

local JOB = [[
job "p" {
  type = "batch"
  periodic {
    crons            = ["%s"]
    prohibit_overlap = %s
  }
  task "t" {
    driver = "raw_exec"
  }
}]]

local function register(world, cron, alone)
  local spec = assert(require("jobspec").parse(JOB:format(cron, alone == true)))
  local packed = schema.type("Job"):pack(assert(admission.run(canonical(spec), world.settings)))
  assert(world:write("Job.Store", { JobID = "p", NodePool = "default", PackedJob = packed }))
end

local function children(world)
  return world:look(state.children.of, { Namespace = "default", ID = "p" })
end

--- In minutes since the world began, which was on the hour.
local function launches(world)
  return tables.map(children(world), function(child)
    return (child.ID:match("%d+$") - 1800000000) // 60
  end)
end

test.case("launches follow the current version, and missed ones become one", function()
  local world <close> = World.new()
  register(world, "*/10 * * * *")
  world:wait(25 * MINUTE)
  register(world, "45 * * * *")
  world:wait(35 * MINUTE)
  test.equal(launches(world), { 10, 20, 45 })
  world.now = world.now + 5 * HOUR
  world:wait(HOUR)
  test.equal(launches(world), { 10, 20, 45, 105, 405 })
  assert(world:write("Job.Deregister", { JobID = "p" }))
  world:wait(2 * HOUR)
  test.equal({ #launches(world), world:look(state.timers.next) }, { 5 })
end)

test.case("an unfinished child holds launches back, also from a job that was purged and run again", function()
  local world <close> = World.new()
  world:add_node("a")
  register(world, "*/10 * * * *", true)
  world:wait(25 * MINUTE)
  assert(world:write("Job.Deregister", { JobID = "p", Purge = true }))
  register(world, "*/10 * * * *", true)
  world:wait(20 * MINUTE)
  test.equal(launches(world), { 10 })
  assert(world:report(world:allocs(children(world)[1].ID)[1], "complete"))
  world:wait(20 * MINUTE)
  test.equal(launches(world), { 10, 50 })
  local summary = world:look(require("server.db").get_as, state.keys.summaries("default", "p"), "JobSummary")
  test.equal(summary.Children, { Pending = 0, Running = 1, Dead = 0 })
end)

return test.run()
