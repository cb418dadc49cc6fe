--- What may overlap, and what rebalances choose. tests/scenarios has the course of a move.
local World = require("tests.lib.world")
local duration = require("util.duration")
local overlap = require("policies.reconcile.overlap")
local state = require("server.state")
local tables = require("util.tables")
local test = require("tests.lib.test")

--- Has every node obey until nothing is left to do.
local function settle(world, ...)
  repeat
    world:schedule()
    local busy = false
    for _, id in ipairs({ ... }) do
      for _, alloc in ipairs(world:allocs(id)) do
        busy = world:obey(alloc, true) or busy
      end
    end
  until not busy
end

--- The nodes of a job's live allocations, as one sorted word.
local function nodes_of(world, id)
  local names = tables.map(tables.filter(world:allocs(id), state.allocs.is_live), function(alloc)
    return world.names[alloc.NodeID]
  end)
  table.sort(names)
  return table.concat(names)
end

local function drain(world, name, strategy)
  strategy = strategy or { Deadline = duration.HOUR, Overlap = true }
  assert(world:write("Node.UpdateDrain", { NodeID = World.node_id(name), DrainStrategy = strategy }))
  world:schedule()
end

local function set_eligible(world, name, eligible)
  local request = { NodeID = World.node_id(name), Eligibility = eligible and "eligible" or "ineligible" }
  assert(world:write("Node.UpdateEligibility", request))
end

--- Adds a node, and runs a job on it alone.
local function run_on(world, name, id, settings)
  for _, other in pairs(world.names) do
    set_eligible(world, other, false)
  end
  world:add_node(name)
  assert(world:register(id, settings))
  settle(world, id)
  for _, other in pairs(world.names) do
    set_eligible(world, other, true)
  end
end

local function routes(result)
  return tables.map(result.Moves or {}, function(move)
    return ("%s %s>%s"):format(move.JobID, move.FromNodeName, move.ToNodeName)
  end)
end

local function reasons(result)
  return tables.map(result.Obstacles or {}, function(each)
    return ("%s %s: %s"):format(each.NodeName, each.JobID, each.Reason)
  end)
end

test.case("no volume ever gets two writers", function()
  for _, case in ipairs({
    { "host", "", false, "would have two writers" },
    { "host", "single-node-multi-writer", false, "would have two writers" },
    { "host", "", true },
    { "csi", "single-node-writer", false, "attaches to one node at a time" },
    { "csi", "single-node-reader-only", true, "attaches to one node at a time" },
    { "csi", "multi-node-single-writer", false, "would have two writers" },
    { "csi", "multi-node-single-writer", true },
    { "csi", "multi-node-reader-only", true },
    { "csi", "multi-node-multi-writer", false },
  }) do
    local volume = { Name = "v", Type = case[1], AccessMode = case[2], ReadOnly = case[3] }
    test.equal(
      overlap.obstacle({ Volumes = { v = volume } }),
      case[4] and 'its volume "v" ' .. case[4],
      test.show(case)
    )
  end
  test.contains(
    overlap.obstacle({ Volumes = { v = { Name = "v", ReadOnly = true, Sticky = true } } }),
    "is sticky"
  )
end)

test.case("a job is refused a block that could not be honoured", function()
  local world <close> = World.new()
  for part, settings in pairs({
    ["cannot overlap, since its ephemeral disk migrates"] = {
      hcl = "overlap {}\n",
      ["ephemeral_disk.migrate"] = "true",
    },
    ["a batch job cannot have an overlap block"] = { type = "batch", hcl = "overlap {}\n" },
    ["a batch job cannot have a rolling_restart block"] = { type = "batch", hcl = "rolling_restart {}\n" },
    ["max_parallel is above zero"] = { hcl = "rolling_restart {}\n", ["update.max_parallel"] = 0 },
    ["on_unhealthy"] = { ["rolling_restart.on_unhealthy"] = "shrug" },
    ["max_wait"] = { ["rolling_restart.max_wait"] = "-1s" },
  }) do
    test.raises(part, world.register, world, "web", settings)
  end
end)

test.case("a copy that cannot overlap stops first, and its move says why until it is forgotten", function()
  local world <close> = World.new()
  run_on(world, "a", "db", { ["ephemeral_disk.migrate"] = "true" })
  world:add_node("b")
  drain(world, "a")
  local old, new = table.unpack(world:allocs("db"))
  test.equal({ old.DesiredStatus, new.PreviousAllocation }, { "stop", old.ID })
  settle(world, "db")
  test.equal(world:moves("db")[1].Status, "refused")
  test.contains(world:moves("db")[1].StatusDescription, "since its ephemeral disk migrates")
  world:wait(2 * duration.HOUR)
  test.equal(world:moves("db"), {})
end)

test.case(
  "a replacement keeps to distinct_hosts, and may take the old copy's place in distinct_property",
  function()
    local world <close> = World.new()
    world:add_node("a", { rack = "1" })
    world:add_node("b", { rack = "2" })
    local rules =
      'constraint {\ndistinct_hosts = true\n}\nconstraint {\ndistinct_property = "${meta.rack}"\n}\n'
    assert(world:register("web", { count = 2, hcl = rules }))
    settle(world, "web")
    world:add_node("c", { rack = "2" })
    drain(world, "a")
    test.equal(nodes_of(world, "web"), "ab")
    world:add_node("d", { rack = "1" })
    world:schedule()
    test.equal(nodes_of(world, "web"), "abd")
    settle(world, "web")
    test.equal(nodes_of(world, "web"), "bd")
  end
)

test.case("a replacement needs its static port on another node", function()
  local world <close> = World.new()
  local function add(name)
    local resources = {
      Cpu = { CpuShares = 10000 },
      Memory = { MemoryMB = World.MEMORY },
      Disk = { DiskMB = 100000 },
      Networks = { { Mode = "host", IP = "10.0.0." .. name:byte() } },
    }
    world:add_node(name, nil, { NodeResources = resources })
  end
  add("a")
  add("b")
  assert(world:register("web", { count = 2, hcl = 'network {\nport "http" {\nstatic = 80\n}\n}\n' }))
  settle(world, "web")
  drain(world, "a")
  test.contains(world:moves("web")[1].StatusDescription, "a node with room")
  add("c")
  settle(world, "web")
  test.equal(nodes_of(world, "web"), "bc")
end)

test.case("a replacement that finds no room does not hold up its job's gang", function()
  local world <close> = World.new()
  local settings = { count = 1, memory = 600, job = "gang {}" }
  run_on(world, "a", "web", settings)
  drain(world, "a")
  test.contains(world:moves("web")[1].StatusDescription, "a node with room")
  world:add_node("b")
  assert(world:register("web", tables.merge(settings, { count = 2 })))
  settle(world, "web")
  test.equal({ nodes_of(world, "web"), world:moves("web")[1].Status }, { "ab", "waiting" })
end)

test.case("a replacement needs room in the quota beside the old copy", function()
  local world <close> = World.new()
  local function limit(memory)
    local text = ('name = "q"\nlimit {\nregion = "global"\nregion_limit {\nmemory = %d\n}\n}'):format(memory)
    local quota = assert(require("hcl.kinds").parse("quota", text, "q.hcl"))
    assert(world:write("Quota.UpsertQuotaSpecs", { Quotas = { quota } }))
  end
  limit(150)
  assert(world:write("Namespace.UpsertNamespaces", { Namespaces = { { Name = "default", Quota = "q" } } }))
  run_on(world, "a", "web", {})
  world:add_node("b")
  drain(world, "a")
  test.contains(world:moves("web")[1].StatusDescription, "quota")
  limit(200)
  settle(world, "web")
  test.equal(nodes_of(world, "web"), "b")
end)

test.case("a script may hold a move back, but not place beside a copy that is not moving", function()
  local world <close> = World.new()
  run_on(world, "a", "web", {})
  world:add_node("b")
  local source = [[return { name = "hold", api = 1, hooks = { reconcile = function(situation, ctx)
    local alloc = situation.allocations[1]
    if situation.moves then
      return { moves = { { alloc = alloc, reason = "waiting for the night" } } }
    end
    return { place = { { group = "g", name = alloc.Name, previous = alloc, beside = true } } }
  end } }]]
  assert(world:write("Script.Store", { Script = assert(require("scripting.manifest").compile(source, {})) }))
  assert(world:write("Job.Evaluate", { JobID = "web" }))
  world:schedule()
  require("server.scripts.journal").settle()
  local failures = world:look(require("server.db").get, state.keys.script_failures("hold"))
  test.contains(failures, "names an allocation that is not waiting to move")
  drain(world, "a")
  test.equal(
    { nodes_of(world, "web"), world:moves("web")[1].StatusDescription },
    { "a", "waiting for the night" }
  )
end)

test.case("a plan to stop the old copy is stale once the drain is cancelled", function()
  local world <close> = World.new()
  run_on(world, "a", "web", {})
  world:add_node("b")
  drain(world, "a")
  assert(world:report(world:allocs("web")[2], "running", true))
  local write, cancelled = world.write, false
  function world.write(_, method, request)
    if method == "Leader.ApplyPlan" and not cancelled then
      cancelled = assert(request.Stop[1], "the plan stops nothing")
      assert(write(world, "Node.UpdateDrain", { NodeID = World.node_id("a"), MarkEligible = true }))
    end
    return write(world, method, request)
  end
  world:schedule()
  test.equal({ nodes_of(world, "web"), #world:allocs("web") }, { "a", 2 })
end)

test.case("a job's rebalance follows its spread, within its limit, and a dry run changes nothing", function()
  local world <close> = World.new()
  world:add_node("a", { rack = "1" })
  world:add_node("b", { rack = "1" })
  assert(world:register("web", { count = 6, ["spread.attribute"] = "${meta.rack}" }))
  settle(world, "web")
  world:add_node("c", { rack = "2" })
  local index = world:index()
  test.equal(#assert(world:rebalance({ JobID = "web", DryRun = true })).Moves, 3)
  test.equal(world:index(), index)

  local first = assert(world:rebalance({ JobID = "web", Limit = 1 }))
  test.equal({ #first.Moves, first.Truncated }, { 1, true })
  test.equal(reasons(world:rebalance({ JobID = "web" })), { " web: it is moving already" })
  settle(world, "web")
  test.equal(#assert(world:rebalance({ JobID = "web" })).Moves, 2)
  settle(world, "web")
  test.equal(nodes_of(world, "web"):match("c*$"), "ccc")
  test.equal(routes(world:rebalance({ JobID = "web" })), {})
  test.equal(routes(world:rebalance({})), {})

  test.fails("job not found", world:rebalance({ JobID = "none" }))
  test.fails('has no group "h"', world:rebalance({ JobID = "web", Group = "h" }))
  test.fails("Limit must be between", world:rebalance({ JobID = "web", Limit = -1 }))
end)

test.case("a rebalance gives up on a node that has filled, and can be cancelled", function()
  local world <close> = World.new()
  run_on(world, "a", "web", { count = 2, memory = 400 })
  world:add_node("b")
  assert(world:rebalance({ JobID = "web" }))
  world:schedule()
  test.equal(nodes_of(world, "web"), "aab")
  test.equal(assert(world:write("Move.CancelJob", { JobID = "web" })).Canceled, 1)
  settle(world, "web")
  test.equal(nodes_of(world, "web"), "aa")

  assert(world:rebalance({ JobID = "web" }))
  set_eligible(world, "b", false)
  settle(world, "web")
  test.equal({ nodes_of(world, "web"), world:moves("web")[1].Status }, { "aa", "failed" })
  test.equal(world:look(state.evals.blocked, "default", "web"), nil)
end)

test.case("a rebalance begins no move that could never start", function()
  local world <close> = World.new()
  run_on(world, "a", "web", { count = 2, ["migrate.max_parallel"] = 0 })
  world:add_node("b")
  local result = assert(world:rebalance({ JobID = "web" }))
  test.equal({ routes(result), reasons(result) }, { {}, { " web: its migrate.max_parallel is 0" } })
end)

test.case("a node is freed whole or not at all, and never onto an empty one", function()
  local world <close> = World.new()
  run_on(world, "a", "small", { memory = 100 })
  run_on(world, "b", "sum", { type = "batch", memory = 950 })
  run_on(world, "c", "pair", { count = 2, memory = 250 })
  run_on(world, "d", "large", { memory = 600 })
  world:add_node("e")
  assert(world:register("logs", { type = "system", memory = 10 }))
  settle(world, "logs")

  local named =
    assert(world:rebalance({ NodeIDs = { World.node_id("b"), World.node_id("d") }, DryRun = true }))
  test.equal({ routes(named), reasons(named) }, { { "large d>a" }, { "b sum: it is a batch job" } })

  local result = assert(world:rebalance({ MarkIneligible = true }))
  test.equal(#result.Moves, 1)
  test.equal({ result.Moves[1].JobID, world:node("a").SchedulingEligibility }, { "small", "ineligible" })
  test.contains(table.concat(reasons(result), "\n"), "no other node in use can take it")
  test.fails("still going on", world:rebalance({}))
  settle(world, "small")
  test.equal(nodes_of(world, "small"), result.Moves[1].ToNodeName)
  test.fails("not found", world:rebalance({ NodeIDs = { "none" } }))
  test.fails("not found", world:rebalance({ NodePool = "none" }))
end)

test.case("a node that is named and not tried says why", function()
  local world <close> = World.new()
  world:add_node("a")
  world:add_node("b")
  world:set_node("b", "down")
  test.equal(
    reasons(world:rebalance({ NodeIDs = { World.node_id("a"), World.node_id("b") } })),
    { "a nil: it runs nothing that has to move", "b nil: it is down" }
  )
end)

test.case("a long plan lets other writes in, and gives no room out twice", function()
  local world <close> = World.new()
  run_on(world, "a", "web", { count = 100, memory = 10 })
  run_on(world, "b", "ballast", { memory = 600 })
  local write, pauses = world.write, 0
  function world.write(_, method, request)
    if request.Continue then
      pauses = pauses + 1
      local doomed = tables.find(world:allocs("web"), "Name", "web.g[67]")
      assert(world:report(doomed, "failed"))
    end
    return write(world, method, request)
  end
  local result = assert(world:rebalance({ JobID = "web", DryRun = true }))
  assert(pauses > 0, "it was planned in one write")
  test.equal(#result.Moves, 40)
  test.equal(tables.find(result.Moves, "Name", "web.g[67]"), nil)
  test.fails("interrupted", write(world, "Move.Rehearse", { Ticket = "lost", Continue = true }))
end)

test.case("a plan that is out of date is refused without naming a job", function()
  local world <close> = World.new()
  local moves = { { AllocID = "gone", Name = "secret.g[0]", FromNodeName = "a" } }
  test.fails('a copy on node "a" changed', world:write("Move.Begin", { Moves = moves }))
end)

test.case("a rebalance heeds scripts' filters", function()
  local world <close> = World.new()
  run_on(world, "a", "web", { count = 3 })
  world:add_node("b")
  world:add_node("c")
  local source = [[return { name = "no-b", api = 1, hooks = { filter_node = function(node, ctx)
    if node.Name == "b" then ctx:reject("no") end
  end } }]]
  assert(world:write("Script.Store", { Script = assert(require("scripting.manifest").compile(source, {})) }))
  test.equal(routes(world:rebalance({ JobID = "web" })), { "web a>c" })
end)

return test.run()
