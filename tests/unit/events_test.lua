-- How events are stored and read, on the real writer.
local Reader = require("server.events.reader")
local World = require("tests.lib.world")
local async = require("async")
local duration = require("util.duration")
local journal = require("server.events.journal")
local json = require("json")
local keys = require("server.state.keys")
local parse_topics = require("schema.event").parse_topics
local state = require("server.state")
local tables = require("util.tables")
local test = require("tests.lib.test")

local KIB = 1024

local function reader_of(after, topics, most)
  return Reader.new(assert(parse_topics(topics)), "*", after, most)
end

--- All that a reader has not given yet: events, and `{ From, To }` for each gap.
local function rest(world, reader)
  local found = {}
  repeat
    local batch = world:look(function(db)
      return reader:next(db)
    end)
    found[#found + 1] = batch.gap
    for _, frame in ipairs(batch.frames) do
      tables.extend(found, tables.map(frame.events, json.decode))
    end
  until not batch.more
  return found
end

local function kinds(events)
  return tables.map(events, function(event)
    return event.Topic .. "/" .. event.Type
  end)
end

local function values_of(world, table_of)
  return world:look(function(db)
    return select(2, db:scan(table_of()))
  end)
end

local function put_pool(world, name, size)
  local pool = { Name = name, Meta = { padding = ("x"):rep(size or 1) } }
  return assert(world:write("NodePool.UpsertNodePools", { NodePools = { pool } })).Index
end

local function collect(world, phase)
  local from = ""
  repeat
    from = assert(world:write("Leader.Collect", { Phase = phase, From = from, Force = true })).Next
  until from == ""
end

local function settle(world, id)
  for _ = 1, 8 do
    world:schedule()
    for _, alloc in ipairs(world:allocs(id)) do
      world:obey(alloc, true)
    end
  end
end

test.case("an event reads the same later, whatever has become of its object", function()
  local world <close> = World.new()
  local live, seen, write = reader_of(0), {}, world.write
  function world.write(...)
    local reply, problem = write(...)
    tables.extend(seen, rest(world, live))
    return reply, problem
  end
  world:add_node("a")
  world:add_node("b")
  for code = 1, 8 do
    world:register("web", { count = 3, code = code, ["update.max_parallel"] = 2 })
    settle(world, "web")
    collect(world, "jobs")
  end
  world:set_node("a", "down")
  settle(world, "web")
  assert(world:write("Job.Deregister", { JobID = "web" }))
  settle(world, "web")
  world:wait(duration.HOUR)
  collect(world, "jobs")
  collect(world, "nodes")
  test.equal({ values_of(world, keys.allocs), values_of(world, keys.job_versions) }, { {}, {} })

  local found = tables.set(kinds(seen))
  for kind in
    ([[Node/NodeRegistration Node/NodeStreamEvent Node/NodeDeregistration Job/JobRegistered Job/PlanResult
    Job/JobDeregistered Job/JobBatchDeregistered Allocation/PlanResult Allocation/AllocationUpdated
    Deployment/PlanResult Deployment/AllocationUpdated Evaluation/JobRegistered Evaluation/EvaluationUpdated]]):gmatch(
      "%S+"
    )
  do
    assert(found[kind], kind)
  end
  for _, event in ipairs(seen) do
    local gone = event.Payload.Deleted or event.Type == "NodeDeregistration"
    assert(gone or event.Payload[event.Topic].ModifyIndex == event.Index, test.show(event))
  end
  test.equal(rest(world, reader_of(0)), seen)
  test.equal(rest(world, reader_of(0, nil, { changes = 1, bytes = 1 })), seen, "one at a time")
end)

test.case("no object is stored twice, and a placement costs only its key", function()
  local world <close> = World.new()
  world:add_node("a")
  world:register("web", { count = 50, memory = 10 })
  world:schedule()
  assert(#table.concat(values_of(world, keys.events)) < 50 * 100)
  settle(world, "web")
  local stored = {}
  for _, table_of in ipairs({ keys.event_pasts, keys.allocs, keys.evals, keys.jobs, keys.job_versions }) do
    for _, value in ipairs(values_of(world, table_of)) do
      assert(not stored[value], "a value is stored twice")
      stored[value] = true
    end
  end
  test.equal(#rest(world, reader_of(0, { "Allocation" })), 100)
end)

test.case("a refused write, and one that changes nothing, make no event", function()
  local world <close> = World.new()
  local policy = { Name = "p", Rules = 'node { policy = "read" }' }
  for _ = 1, 2 do
    assert(world:write("ACL.UpsertPolicies", { Policies = { policy } }))
  end
  assert(not world:write("NodePool.UpsertNodePools", { NodePools = { { Name = "good" }, { Name = "!" } } }))
  test.equal(kinds(rest(world, reader_of(0))), { "ACLPolicy/ACLPolicyUpserted" })
end)

test.case("a row with the longest of keys has a past too", function()
  local world <close> = World.new()
  world:add_node("a")
  world:register("web", {})
  world:schedule()
  local alloc = world:allocs("web")[1]
  local entry = { Namespace = "default", ServiceName = ("n"):rep(63), JobID = "web", AllocID = alloc.ID }
  entry.NodeID, entry.ID = alloc.NodeID, state.services.id_prefix(alloc.ID) .. ("i"):rep(385)
  entry.Datacenter, entry.Address = "dc1", "127.0.0.1"
  for port = 1, 2 do
    entry.Port = port
    assert(world:write("ServiceRegistration.Upsert", { CallingNode = alloc.NodeID, Services = { entry } }))
  end
  local events = rest(world, reader_of(0, { "Service" }))
  test.equal({ events[1].Payload.Service.Port, events[2].Payload.Service.Port }, { 1, 2 })
end)

test.case("old events are dropped with their objects, and a reader is told", function()
  local world <close> = World.new({ events = { retention = 64 * KIB, backlog = 64 * KIB, replay = 1 } })
  local indexes = {}
  for round = 1, 200 do
    indexes[round] = put_pool(world, "gpu", 4 * KIB + round)
  end
  local size = #table.concat(values_of(world, keys.event_pasts))
  assert(size > 48 * KIB and size < 128 * KIB, size)
  local found = rest(world, reader_of(0))
  local gap, lost = table.remove(found, 1), 200 - #found
  test.equal(gap, { From = 1, To = indexes[lost] })
  for position, event in ipairs(found) do
    test.equal(#event.Payload.NodePool.Meta.padding, 4 * KIB + lost + position)
  end
  test.equal(#rest(world, reader_of(world:look(Reader.start_of_last, 3))), 3)
  test.equal(rest(world, reader_of(world:look(Reader.start_of_last, 1000))), found, "with no gap")
end)

test.case("events are kept for a sink up to the backlog, and let go when it has them", function()
  local world <close> = World.new({ events = { retention = 32 * KIB, backlog = 512 * KIB, replay = 1 } })
  local sink = { Name = "s", Type = "file", File = "s.json" }
  local start = assert(world:write("Sink.Register", { Sink = sink })).Index
  local function fill(rounds)
    local last
    for _ = 1, rounds do
      last = put_pool(world, "gpu", 4 * KIB)
    end
    return last
  end
  fill(100)
  test.equal(#rest(world, reader_of(start)), 100)
  test.equal(world:look(state.sinks.status, "s").LagEvents, 100)
  local last = fill(100)
  test.equal(rest(world, reader_of(start))[1].From, start + 1)

  local progress = { Name = "s", State = { PlacedAt = start - 1 }, Reached = last }
  assert(world:write("Sink.SaveProgress", progress))
  test.equal(world:look(state.sinks.status, "s").Index, start, "after the report of an earlier sink")
  progress.State.PlacedAt = start
  for _ = 1, 3 do
    assert(world:write("Sink.SaveProgress", progress))
  end
  test.equal(world:look(state.sinks.status, "s").LagEvents, 0)
  assert(#values_of(world, keys.events) < 12)
end)

test.case("garbage whose events are gone is not kept", function()
  local world <close> = World.new({ events = { retention = 32 * KIB, backlog = 32 * KIB, replay = 1 } })
  world:add_node("a")
  world:register("web", { count = 5 })
  settle(world, "web")
  assert(world:write("Job.Deregister", { JobID = "web" }))
  settle(world, "web")
  for _ = 1, 30 do
    put_pool(world, "gpu", 4 * KIB)
  end
  collect(world, "jobs")
  test.equal(values_of(world, keys.allocs), {})
  assert(not world:look(function(db)
    return db:has_any(keys.event_pasts() .. keys.allocs())
  end))
end)

test.case("a restored snapshot has its events, and then a gap", function()
  local world <close> = World.new()
  local path = test.directory() .. "/snapshot"
  local kept = put_pool(world, "kept")
  assert(async.await(function(wake)
    world.replica:save(path, wake)
  end))
  local undone = put_pool(world, "undone")
  assert(async.await(function(wake)
    world.replica:restore(path, wake)
  end))
  local restored = world:look(function(db)
    return db:restored_at()
  end)
  test.equal(rest(world, reader_of(undone)), { { From = undone + 1, To = restored } })
  put_pool(world, "later")
  local found = rest(world, reader_of(0))
  test.equal(
    { found[1].Key, found[2], found[3].Key, #found },
    { "kept", { From = kept + 1, To = restored }, "later", 3 }
  )
end)

test.case("a leader that records nothing leaves a gap", function()
  local world <close> = World.new({ events = false })
  put_pool(world, "gpu")
  test.equal(values_of(world, keys.events), {})
  assert(world:look(journal.dropped) > 0)
  test.fails("enable_event_broker", world:write("Sink.Register", { Sink = { Name = "s" } }))
end)

test.case("a bad sink is refused, with the reason", function()
  local world <close> = World.new()
  local hook, file =
    { Name = "s", Type = "webhook", URL = "http://127.0.0.1:1" }, { Name = "s", Type = "file" }
  assert(world:write("Sink.Register", { Sink = tables.merge(file, { Name = "first", File = "taken" }) }))
  for _, case in ipairs({
    { "Name must be", hook, { Name = "a/b" } },
    { "Type must be one of", hook, { Type = "kafka" } },
    { '"Jobs" is not a topic', hook, { Topics = { "Jobs" } } },
    { "TOPIC:KEY", hook, { Topics = { "Job:a:b" } } },
    { 'no namespace "absent"', hook, { Namespace = "absent" } },
    { "File is for a sink of the type file", hook, { File = "x" } },
    { "URL must be", hook, { URL = "ftp://127.0.0.1" } },
    { "URL must be", hook, { URL = "http://user:word@127.0.0.1" } },
    { "URL must be", hook, { URL = "http://127.0.0.1:99999" } },
    { "URL must be", hook, { URL = "http://127.0.0.1/a b" } },
    { "at least 16 bytes", hook, { Secret = "short" } },
    { "Timeout must be", hook, { Timeout = -1 } },
    { "cannot send the header", hook, { Headers = { A = "b\r\nC: d" } } },
    { "cannot send the header", hook, { Headers = { ["content-Length"] = "1" } } },
    { "CACert", hook, { URL = "https://127.0.0.1:1", CACert = "nonsense" } },
    { "File must be", file, { File = "../state.mdb" } },
    { "File must be", file, { File = "taken.1" } },
    { "File must be", file, {} },
    { '"first" writes to taken', file, { File = "taken" } },
  }) do
    test.fails(case[1], world:write("Sink.Register", { Sink = tables.merge(case[2], case[3]) }))
  end
  test.fails("past the cluster's index", world:write("Sink.Register", { Sink = hook, FromIndex = 1000 }))
end)

test.case("a file sink mends a torn line, and rotates", function()
  local directory = test.directory() .. "/sinks"
  local sink = { Name = "s", Type = "file", File = "log", MaxFileBytes = 12, MaxFiles = 3 }
  local deliver = require("server.sinks.file").open(sink, { directory = directory } --[[@as any]]).deliver
  local function content(name)
    return (require("util.files").read(directory .. "/" .. name))
  end
  test.equal(deliver({ "1", "2" }), nil)
  assert(require("core.fs").write(directory .. "/log", "1\n2\nto"))
  test.equal(deliver({ "3" }), nil)
  test.equal(content("log"), "1\n2\nto\n3\n")
  test.equal({ deliver({ "second file" }), deliver({ "third file" }), deliver({}, { From = 1, To = 2 }) }, {})
  test.equal(
    { content("log"), content("log.1"), content("log.2"), content("log.3") },
    { '{"Gap":{"From":1,"To":2}}\n', "third file\n", "second file\n" }
  )
  local blocked = require("server.sinks.file").open(sink, { directory = directory .. "/log" } --[[@as any]])
  test.contains(blocked.deliver({ "1" }), directory .. "/log")
end)

return test.run()
