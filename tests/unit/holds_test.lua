-- Dependencies, queues and gangs, on the real writer, planner and placer.
local Db = require("server.db")
local World = require("tests.lib.world")
local dependencies = require("server.state.dependencies")
local duration = require("util.duration")
local holds = require("server.state.holds")
local queues = require("server.state.queues")
local state = require("server.state")
local tables = require("util.tables")
local test = require("tests.lib.test")

local keys = state.keys
local QUEUED, GANG = 'queue { name = "q" }', "gang {}"
local NO_RETRY = { ["reschedule.attempts"] = 0, ["reschedule.unlimited"] = "false" }

local function after(id, condition)
  return ('dependency "%s" {\n%s\n}\n'):format(id, condition and ('condition = "%s"'):format(condition) or "")
end

local function settle(world)
  repeat
    world:wait(0)
  until (world:look(state.timers.next) or math.huge) > world.now
end

local function new_world(nodes, changes)
  local world = World.new(changes)
  for name in nodes:gmatch("%a") do
    world:add_node(name)
  end
  return world
end

local function write(world, method, request)
  local reply = assert(world:write(method, request))
  settle(world)
  return reply
end

local function submit(world, id, ...)
  assert(world:register(id, tables.merge({ type = "batch" }, ...)))
  settle(world)
end

local function live(world, id)
  return tables.filter(world:allocs(id), state.allocs.is_live)
end

local function report(world, id, status, healthy)
  for _, alloc in ipairs(world:allocs(id)) do
    if not state.allocs.has_ended(alloc) then
      assert(world:report(alloc, status, healthy))
    end
  end
  settle(world)
end

local function reason(world, id)
  return holds.reason(world:look(holds.get, "default", id))
end

local function head(world, id)
  return world:look(state.jobs.head, "default", id)
end

local function counts(world)
  local queue = world:look(queues.get, "default", "q")
  return { queue.Running, queue.Waiting }
end

local function collect(world)
  local from = ""
  repeat
    from = write(world, "Leader.Collect", { Phase = "jobs", From = from, Force = true }).Next
  until from == ""
end

local function assert_nothing_left(world)
  for _, name in ipairs({ "holds", "awaited", "dependents", "queue_lines" }) do
    test.equal(world:look(Db.scan, keys[name]()), {}, name)
  end
end

test.case("a pipeline runs in order, whatever the order of submission, and leaves nothing behind", function()
  local world <close> = new_world("a")
  submit(world, "load", { job = after("clean") .. after("extract") })
  test.contains(reason(world, "load"), 'job "clean" does not exist')
  submit(world, "clean", { job = after("extract") })
  submit(world, "extract", { count = 2 })
  test.equal({ head(world, "load").Status, #live(world, "clean") }, { "pending", 0 })
  test.equal(world:look(Db.scan, keys.blocked_evals()), {}, "nothing is tried again for room")

  world:report(live(world, "extract")[1], "complete")
  settle(world)
  test.equal(#live(world, "clean"), 0)
  report(world, "extract", "complete")
  test.equal({ #live(world, "clean"), #live(world, "load") }, { 1, 0 })
  collect(world)
  assert(head(world, "extract"), "a job that is waited for is kept")
  report(world, "clean", "complete")
  test.equal(#live(world, "load"), 1)
  report(world, "load", "complete")
  assert_nothing_left(world)
  collect(world)
  test.equal(head(world, "extract"), nil)
end)

test.case("a failure is shown all the way down, a reschedule is none, and a new version mends it", function()
  local world <close> = new_world("a")
  submit(world, "first", { ["reschedule.attempts"] = 1, ["reschedule.delay"] = "5s" })
  submit(world, "second", { job = after("first") })
  submit(world, "third", { job = after("second") })
  submit(world, "sweep", { job = after("first", "ended") })
  report(world, "first", "failed")
  test.contains(reason(world, "second"), 'job "first" has not completed')
  world:wait(duration.MINUTE)
  test.equal(#live(world, "sweep"), 0)
  report(world, "first", "failed")
  test.contains(reason(world, "second"), 'job "first" has failed')
  test.contains(reason(world, "third"), 'job "second" cannot start, because job "first" has failed')
  test.equal(#live(world, "sweep"), 1)

  submit(world, "first", { code = 1 })
  test.contains(reason(world, "third"), 'job "second" has not completed')
  write(world, "Job.Deregister", { JobID = "first" })
  test.contains(reason(world, "third"), 'because job "first" was stopped')
  report(world, "first", "complete")
  write(world, "Job.Deregister", { JobID = "first", Purge = true })
  test.contains(reason(world, "second"), 'job "first" does not exist')
  submit(world, "first", { code = 2 })
  report(world, "first", "complete")
  test.equal({ #live(world, "second"), #live(world, "third") }, { 1, 0 })
  write(world, "Job.Deregister", { JobID = "third" })
  test.equal(head(world, "third").Status, "dead")
  write(world, "Job.Deregister", { JobID = "second", Purge = true })
  report(world, "sweep", "complete")
  assert_nothing_left(world)
end)

test.case("a service waits for health, with no deployment, and is not held once it runs", function()
  local world <close> = new_world("a")
  submit(world, "db", { type = "service", count = 0 })
  submit(world, "web", { type = "service", job = after("db") })
  test.contains(reason(world, "web"), 'job "db" has a count of 0')
  submit(world, "db", { type = "service" })
  submit(world, "agent", { type = "system", job = after("db") })
  submit(world, "never", { job = after("db", "complete") })
  test.contains(reason(world, "never"), "is a service job, which never completes")
  report(world, "db", "running")
  test.equal({ #live(world, "web"), head(world, "agent").Status }, { 0, "pending" })
  test.equal(world:deployment("web"), nil)
  report(world, "db", "running", true)
  test.equal({ #live(world, "web"), #live(world, "agent") }, { 1, 1 })

  report(world, "web", "running", true)
  write(world, "Job.Deregister", { JobID = "db" })
  submit(world, "web", { type = "service", count = 2, job = after("db") })
  test.equal(#live(world, "web"), 2)
  write(world, "Job.Deregister", { JobID = "web" })
  report(world, "web", "complete")
  submit(world, "web", { type = "service", job = after("db") })
  test.contains(reason(world, "web"), 'job "db" was stopped')
  submit(world, "web", { type = "service" })
  test.equal(#live(world, "web"), 1, "without the dependency")
  assert(world:write("Job.Deregister", { JobID = "web", Purge = true }))
  submit(world, "web", { type = "service", job = after("db") })
  test.equal(#live(world, "web"), 0, "the copy of the purged job")
end)

test.case("a cycle is refused, by registration and by revert", function()
  local world <close> = new_world("a")
  submit(world, "a", { job = after("b") })
  submit(world, "b", { job = after("c") })
  test.fails('cycle: "c" -> "a" -> "b" -> "c"', world:register("c", { job = after("a") }))
  test.raises("cannot depend on itself", world.register, world, "c", { job = after("c") })
  submit(world, "b", {})
  submit(world, "c", { job = after("a") })
  test.fails("would form a cycle", world:write("Job.Revert", { JobID = "b", JobVersion = 0 }))
end)

test.case("a periodic or parameterized job stands for its launches", function()
  local world <close> = new_world("a")
  submit(world, "fan", NO_RETRY, { job = "parameterized {}" })
  submit(world, "join", { job = after("fan") })
  test.contains(reason(world, "join"), "has not been launched")
  local one = write(world, "Job.Dispatch", { JobID = "fan" }).DispatchedJobID
  world.now = world.now + duration.SECOND
  local two = write(world, "Job.Dispatch", { JobID = "fan" }).DispatchedJobID
  report(world, one, "failed")
  collect(world)
  report(world, two, "complete")
  test.contains(reason(world, "join"), ('job "%s" has failed'):format(one))
  write(world, "Job.Deregister", { JobID = one, Purge = true })
  test.equal(#live(world, "join"), 1)

  -- Both fall due at once, and the dependent is launched first.
  local HOURLY = 'periodic { crons = ["0 * * * *"] }\n'
  submit(world, "z-source", { job = HOURLY })
  submit(world, "a-report", { job = HOURLY .. after("z-source") })
  for _ = 1, 2 do
    world:wait(duration.HOUR)
    settle(world)
    local suffix = "/periodic-" .. world.now // duration.HOUR * 3600
    test.contains(reason(world, "a-report" .. suffix), "has launches that have not ended")
    report(world, "z-source" .. suffix, "complete")
    test.equal(#live(world, "a-report" .. suffix), 1)
  end
end)

test.case("a queue starts jobs by priority and then by age, under its cap", function()
  local world <close> = new_world("ab")
  test.fails('nonexistent queue "q"', world:register("x", { type = "batch", job = QUEUED }))
  test.raises('only a "batch" or "sysbatch"', world.register, world, "x", { job = QUEUED })
  write(world, "Queue.Apply", { Name = "q", MaxRunning = 1 })
  for id, priority in ("first:10 low:20 old:50 young:50 high:90 gone:95"):gmatch("(%a+):(%d+)") do
    submit(world, id, NO_RETRY, { priority = priority, job = QUEUED })
  end
  test.equal(#world:look(function(db)
    return state.evals.rows:of_job(db, "default", "first")
  end), 1, "a job that finds room has one evaluation")
  submit(world, "old", NO_RETRY, { code = 1, job = QUEUED })
  write(world, "Job.Deregister", { JobID = "gone" })
  test.equal(counts(world), { 1, 4 })
  test.equal(world:look(holds.position, world:look(holds.get, "default", "young")), 3)
  test.fails("1 running and 4 waiting", world:write("Queue.Delete", { Name = "q" }))

  write(world, "Job.Deregister", { JobID = "first" })
  test.equal(#live(world, "high"), 0, "a stopped job keeps its turn until its task has ended")
  report(world, "first", "complete")
  report(world, "high", "failed")
  test.equal({ #live(world, "old"), #live(world, "young") }, { 1, 0 })

  write(world, "Job.Evaluate", { JobID = "high", EvalOptions = { ForceReschedule = true } })
  test.equal({ reason(world, "high"), #live(world, "high") }, { 'waiting in queue "q"', 0 })
  world:set_node(world.names[live(world, "old")[1].NodeID], "down")
  settle(world)
  test.equal({ #live(world, "old"), counts(world) }, { 1, { 1, 3 } }, "a lost copy is replaced in its turn")

  write(world, "Queue.Apply", { Name = "q", Paused = true })
  write(world, "Job.Deregister", { JobID = "old", Purge = true })
  test.equal(counts(world), { 0, 3 })
  write(world, "Queue.Apply", { Name = "q", Paused = false, MaxRunning = 3 })
  for _, id in ipairs({ "high", "young", "low" }) do
    test.equal(#live(world, id), 1, id)
    report(world, id, "complete")
  end
  assert_nothing_left(world)
  write(world, "Queue.Delete", { Name = "q" })
end)

test.case("a long line is woken in slices, by its dependency and its queue alone", function()
  local world <close> = new_world("a")
  write(world, "Queue.Apply", { Name = "q", MaxRunning = 2 })
  submit(world, "work", { memory = 10, job = "parameterized {}\n" .. after("setup") .. QUEUED })
  write(world, "Queue.Delete", { Name = "q" })
  local urgent
  for number = 1, 230 do
    urgent = assert(world:write("Job.Dispatch", { JobID = "work", Priority = number == 230 and 60 or 0 }))
  end
  submit(world, "setup", {})
  report(world, "setup", "complete")
  write(world, "Queue.Apply", { Name = "q", MaxRunning = 1 })
  test.equal({ counts(world), #live(world, urgent.DispatchedJobID) }, { { 1, 229 }, 1 })

  local before = world:look(function(db)
    return db.store:table_index(keys.evals():byte())
  end)
  world:add_node("b")
  world:wait(duration.HOUR)
  test.equal(
    world:look(function(db)
      return db.store:table_index(keys.evals():byte())
    end),
    before,
    "new room evaluates nothing"
  )
  write(world, "Queue.Apply", { Name = "q", MaxRunning = 1000 })
  test.equal(counts(world), { 230, 0 })
end)

test.case("the collector reads no job that only waits, and all of them in the end", function()
  local world <close> = new_world("a")
  local function cost()
    return world:rows_read(function()
      collect(world)
    end)
  end
  write(world, "Queue.Apply", { Name = "q", MaxRunning = 1, Paused = true })
  local when_empty, ids = cost(), { "later", "turn", "purged", "stopped" }
  for _, id in ipairs(ids) do
    submit(world, id, { job = id == "later" and after("turn") or QUEUED })
  end
  test.equal(cost(), when_empty)

  write(world, "Job.Evaluate", { JobID = "turn" })
  submit(world, "later", { code = 1, job = after("turn") })
  assert(cost() > when_empty, "their evaluations are garbage")
  test.equal({ cost(), world:look(Db.has_any, keys.job_evals("default", "turn")) }, { when_empty, false })

  write(world, "Job.Deregister", { JobID = "purged", Purge = true })
  write(world, "Job.Deregister", { JobID = "stopped" })
  write(world, "Queue.Apply", { Name = "q", Paused = false })
  report(world, "turn", "complete")
  report(world, "later", "complete")
  collect(world)
  for _, name in ipairs({ "swept_jobs", "job_versions", "evals", "allocs" }) do
    test.equal(world:look(Db.scan, keys[name]()), {}, name)
  end
end)

test.case("many launches are judged in slices, and a failure in a later one counts", function()
  local world <close> = new_world("a")
  submit(world, "fan", NO_RETRY, { count = 0, job = "parameterized {}" })
  for _ = 1, 410 do
    assert(world:write("Job.Dispatch", { JobID = "fan" }))
  end
  submit(world, "fan", NO_RETRY, { job = "parameterized {}" })
  world.now = world.now + duration.SECOND
  local last = write(world, "Job.Dispatch", { JobID = "fan" }).DispatchedJobID
  report(world, last, "failed")

  assert(world:register("join", { type = "batch", job = after("fan") }))
  test.contains(reason(world, "join"), "has launches that are being checked")
  settle(world)
  test.contains(reason(world, "join"), ('job "%s" has failed'):format(last))
  write(world, "Job.Deregister", { JobID = last, Purge = true })
  test.equal(#live(world, "join"), 1)
end)

test.case("a gang gets all its copies or none, over groups and beyond a slice", function()
  local world <close> = new_world("a")
  submit(world, "pair", { count = 2, memory = 300, twin = true, job = GANG })
  test.equal(#world:allocs("pair"), 0)
  local blocked = world:look(state.evals.blocked, "default", "pair")
  test.equal(blocked.StatusDescription, "waiting for room for its whole gang: 3 of 4 copies fit")
  submit(world, "small", { memory = 1000 })
  test.equal(#live(world, "small"), 1, "what the gang tried is free again")
  world:add_node("b")
  settle(world)
  test.equal(#world:allocs("pair"), 0)
  report(world, "small", "complete")
  test.equal(#live(world, "pair"), 4)
  report(world, "pair", "complete")

  local function big_node(name)
    local room = { Cpu = { CpuShares = 1000000 }, Memory = { MemoryMB = 11000 }, Disk = { DiskMB = 1000000 } }
    world:add_node(name, { big = "1" }, { NodeResources = room })
    settle(world)
  end
  big_node("c")
  submit(world, "many", { count = 1500, memory = 10, job = GANG })
  test.equal(#world:allocs("many"), 0)
  big_node("d")
  local all = world:allocs("many")
  test.equal({ #all, all[1].CreateIndex }, { 1500, all[1500].CreateIndex })
  local scaling = { JobID = "many", Count = 5001, Target = { Group = "g" } }
  test.fails("a gang can have 5000 copies", world:write("Job.Scale", scaling))
end)

test.case("a gang evicts only if all of it then fits, and its lost copies come back together", function()
  local world <close> = new_world("ab")
  write(world, "Operator.SchedulerSetConfiguration", { PreemptionConfig = { BatchSchedulerEnabled = true } })
  submit(world, "low", { count = 2, memory = 900, priority = 10 })
  submit(world, "gang", { count = 5, memory = 500, priority = 90, job = GANG })
  test.equal({ #live(world, "low"), #world:allocs("gang") }, { 2, 0 })
  submit(world, "gang", { count = 4, memory = 500, priority = 90, job = GANG })
  test.equal({ #live(world, "low"), #live(world, "gang") }, { 0, 4 })
  write(world, "Job.Deregister", { JobID = "low" })

  local half = { Cpu = { CpuShares = 1000 }, Memory = { MemoryMB = 500 }, Disk = { DiskMB = 1000 } }
  world:add_node("c", nil, { NodeResources = half })
  world:set_node("a", "down")
  settle(world)
  test.equal(#live(world, "gang"), 2)
  world:add_node("d", nil, { NodeResources = half })
  settle(world)
  test.equal(#live(world, "gang"), 4)
end)

--- What must hold whenever the scheduler and the timers have nothing left to do.
local function check_invariants(world, ids)
  local found, queue = { released = 0, queued = 0, dependencies = 0 }, world:look(queues.get, "default", "q")
  for _, id in ipairs(ids) do
    local job, hold = head(world, id), world:look(holds.get, "default", id)
    test.equal(
      hold ~= nil,
      job ~= nil and (job.Status ~= "dead" or hold ~= nil and hold.State == "released"),
      id
    )
    local rests = hold and hold.State ~= "released"
    assert(
      not job or rests or world:look(Db.get, keys.swept_jobs("default", id)),
      id .. " is never collected"
    )
    if hold then
      found[hold.State] = found[hold.State] + 1
      assert(
        hold.State == "released" or job.Status == "pending" and not live(world, id)[1],
        id .. " runs out of turn"
      )
    end
    if hold and hold.State == "dependencies" then
      local fresh, met = world:look(dependencies.examine, "default", hold.Dependencies)
      for position, status in ipairs(hold.Dependencies) do
        test.equal(status.Reason, fresh[position].Reason, id)
      end
      assert(not met, id .. " was not woken")
    end
  end
  test.equal(counts(world), { found.released, found.queued })
  assert(
    queue.Running <= queue.MaxRunning and (queue.Waiting == 0 or queue.Running == queue.MaxRunning),
    "the cap"
  )
end

test.case("random histories keep the cap, lose no job and miss no wake-up", function()
  local ids = { "a", "b", "c", "d", "e" }
  for seed = 1, tonumber(os.getenv("SEEDS")) or 4 do
    math.randomseed(seed)
    local world <close> = new_world("mn")
    write(world, "Queue.Apply", { Name = "q", MaxRunning = 2 })
    for step = 1, 80 do
      local id, other, dice = ids[math.random(#ids)], ids[math.random(#ids)], math.random(12)
      local alloc = tables.filter(world:allocs(id), function(each)
        return not state.allocs.has_ended(each)
      end)[1]
      if dice <= 3 then
        local blocks = (other ~= id and dice > 1 and after(other) or "")
          .. QUEUED
          .. (dice == 2 and "\n" .. GANG or "")
        local settings = { type = "batch", job = blocks, code = step, count = math.random(2), memory = 600 }
        world:register(id, tables.merge(settings, NO_RETRY, { priority = math.random(3) })) -- a cycle is refused
      elseif dice == 4 then
        world:write("Job.Deregister", { JobID = id, Purge = math.random(2) == 1 })
      elseif dice == 5 then
        world:write("Job.Evaluate", { JobID = id, EvalOptions = { ForceReschedule = true } })
      elseif dice == 6 then
        world:set_node("n", world:node("n").Status == "ready" and "down" or "ready")
      elseif dice == 7 then
        world:write("Leader.Collect", { Phase = "jobs", Force = true })
      elseif alloc then
        world:report(alloc, dice == 8 and "failed" or "complete")
      end
      if math.random(3) > 1 then
        settle(world)
        local ok, problem = pcall(check_invariants, world, ids)
        assert(ok, ("seed %d, step %d: %s"):format(seed, step, problem))
      end
    end
  end
end)

return test.run()
