--- Host volumes on the servers: the real state and placer, with nodes that the test plays.
local World = require("tests.lib.world")
local host_volumes = require("server.state.host_volumes")
local schema = require("schema")
local state = require("server.state")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

local SOLE = "single-node-single-writer"

local function request(source, ...)
  return ('volume "v" {\ntype = "host"\nsource = "%s"\n%s\n}\n'):format(source, table.concat({ ... }, "\n"))
end

local ALONE = request("data", ('access_mode = "%s"'):format(SOLE))

local function announce(world, node, more)
  local fields =
    { Attributes = { ["plugins.host_volume.mkdir.version"] = "1" }, HostVolumes = world.listed[node] }
  world:add_node(node, nil, tables.merge(fields, more))
end

local function new_world(...)
  local world = World.new()
  world.listed = {}
  for _, node in ipairs({ ... }) do
    world.listed[node] = {}
    announce(world, node)
  end
  return world
end

local function capabilities(...)
  return tables.map({ ... }, function(mode)
    return { AccessMode = mode, AttachmentMode = "file-system" }
  end)
end

local function begin(world, operation, volume, more)
  volume = tables.merge({ Namespace = "default" }, volume)
  return world:write("HostVolume.Begin", tables.merge({ Operation = operation, Volume = volume }, more))
end

local function create(world, node, name, ...)
  local volume = { ID = sys.uuid(), Name = name, PluginID = "mkdir", NodeID = World.node_id(node) }
  volume.RequestedCapabilities = capabilities(...)
  assert(begin(world, "create", volume, { New = true }))
  assert(world:write("HostVolume.Settle", { ID = volume.ID, HostPath = "/v", CapacityBytes = 10 }))
  world.listed[node][name] = { Name = name, Path = "/v", ID = volume.ID }
  announce(world, node)
  return volume
end

local function state_of(world, volume)
  return (world:look(host_volumes.get, "default", volume.ID) or {}).State
end

--- The nodes of a job's live allocations, in the order of their names.
local function nodes_of(world, job)
  world:schedule()
  local live = tables.filter(world:allocs(job), state.allocs.is_live)
  table.sort(live, function(a, b)
    return a.Name < b.Name
  end)
  return table.concat(tables.map(live, function(alloc)
    return world.names[alloc.NodeID]
  end))
end

local function sorted(letters)
  local list = { letters:byte(1, -1) }
  table.sort(list)
  return string.char(table.unpack(list))
end

local function obey(world, job)
  world:schedule()
  for _, alloc in ipairs(world:allocs(job)) do
    world:obey(alloc, true)
  end
end

test.case("each per_alloc copy goes to its own volume, also after one that has none", function()
  local world <close> = new_world("a", "b", "c")
  world.listed.c["shard[1]"], world.listed.a["shard[2]"] = { Path = "/v" }, { Path = "/v" }
  announce(world, "a")
  announce(world, "c")
  world:register("db", { count = 3, hcl = request("shard", "per_alloc = true") })
  test.equal(nodes_of(world, "db"), "ca")
  create(world, "b", "shard[0]")
  test.equal(nodes_of(world, "db"), "bca")
end)

test.case("a system job runs where the volume is, and follows a new one", function()
  local world <close> = new_world("a", "b", "c")
  create(world, "a", "data")
  world:register("logs", { type = "system", hcl = request("data") })
  test.equal(nodes_of(world, "logs"), "a")
  test.equal(world:look(state.evals.blocked, "default", "logs"), nil)
  create(world, "c", "data")
  test.equal(sorted(nodes_of(world, "logs")), "ac")
end)

test.case("a single writer keeps every other writer out until it has ended, but no reader", function()
  local world <close> = new_world("a", "b")
  create(world, "a", "data", SOLE, "single-node-writer", "single-node-reader-only")
  world:register("first", { count = 2, hcl = ALONE })
  test.equal(nodes_of(world, "first"), "a")
  world:register("plain", { hcl = request("data") })
  world:register("reader", { count = 2, hcl = request("data", "read_only = true") })
  test.equal({ nodes_of(world, "plain"), nodes_of(world, "reader") }, { "", "aa" })
  world:register("first", { count = 0, hcl = ALONE })
  test.equal({ nodes_of(world, "first"), nodes_of(world, "plain") }, { "", "" })
  obey(world, "first")
  test.equal(nodes_of(world, "plain"), "a")
  world:register("first", { count = 1, hcl = ALONE })
  test.equal(nodes_of(world, "first"), "")
end)

test.case("a single writer's new version takes over from the old one", function()
  local world <close> = new_world("a", "b")
  create(world, "b", "data", SOLE)
  world:register("db", { hcl = ALONE })
  obey(world, "db")
  world:register("db", { hcl = ALONE, code = 1 })
  test.equal(nodes_of(world, "db"), "b")
  test.equal(tables.filter(world:allocs("db"), state.allocs.is_live)[1].JobVersion, 1)
end)

test.case("evicting for one copy does not give a volume a second single writer", function()
  local world <close> = new_world("a", "b")
  create(world, "a", "data", SOLE)
  create(world, "b", "data", SOLE)
  create(world, "b", "other")
  local config = { PreemptionConfig = { ServiceSchedulerEnabled = true }, SchedulerAlgorithm = "binpack" }
  assert(world:write("Operator.SchedulerSetConfiguration", config))
  world:register("filler", { priority = 10, memory = 950, hcl = request("other") })
  world:register("small", { priority = 5, memory = 800 })
  test.equal({ nodes_of(world, "filler"), nodes_of(world, "small") }, { "b", "a" })
  world:register("db", { priority = 90, count = 2, memory = 150, hcl = ALONE })
  test.equal(sorted(nodes_of(world, "db")), "ab")
end)

test.case("sticky copies come back to their volumes, and wait for them until a claim is deleted", function()
  local world <close> = new_world("a", "b", "c", "d")
  for _, node in ipairs({ "a", "b", "c", "d" }) do
    create(world, node, "data", SOLE)
  end
  local job = { count = 2, ["update.max_parallel"] = 0, hcl = ALONE:gsub("}", "sticky = true\n}") }
  world:register("db", job)
  local homes = nodes_of(world, "db")
  world:register("db", tables.merge(job, { code = 1 }))
  test.equal(nodes_of(world, "db"), homes)
  world:register("db", tables.merge(job, { count = 0 }))
  obey(world, "db")
  -- Packing would now prefer the other nodes.
  local spare = ("abcd"):gsub("[" .. homes .. "]", "")
  create(world, spare:sub(1, 1), "other")
  world:register("weight", { memory = 500, hcl = request("other") })
  world:register("db", job)
  test.equal(sorted(nodes_of(world, "db")), sorted(homes))

  local lost = homes:sub(1, 1)
  world:set_node(lost, "down")
  test.equal(nodes_of(world, "db"), homes:sub(2))
  local claims = tables.map(
    world:look(function(db)
      return (select(2, db:scan(state.keys.volume_claims())))
    end),
    function(packed)
      return (schema.type("StoredVolumeClaim"):unpack(packed))
    end
  )
  test.equal(#claims, 2)
  local claim = tables.find(claims, "NodeID", World.node_id(lost))
  assert(world:write("TaskGroupHostVolumeClaim.Delete", { ClaimID = claim.ID }))
  test.equal(#nodes_of(world, "db"), 2)
end)

test.case("a sticky copy waits for its static volume too", function()
  local world <close> = new_world("a", "b")
  world.listed.a.data, world.listed.b.data = { Path = "/v" }, { Path = "/v" }
  announce(world, "a")
  world:register("db", { hcl = request("data", "sticky = true") })
  test.equal(nodes_of(world, "db"), "a")
  announce(world, "b")
  world:set_node("a", "down")
  test.equal(nodes_of(world, "db"), "")
  world:set_node("a", "ready")
  test.equal(nodes_of(world, "db"), "a")
end)

test.case("a volume in use cannot be deleted, and one that is being deleted gets no user", function()
  local world <close> = new_world("a")
  local volume = create(world, "a", "data")
  world:register("db", { hcl = request("data") })
  world:schedule()
  world:register("db", { count = 0, hcl = request("data") })
  world:schedule()
  test.fails("in use by allocations", begin(world, "delete", volume, { Force = true }))
  obey(world, "db")
  assert(begin(world, "delete", volume))
  world:register("db", { hcl = request("data") })
  test.equal(nodes_of(world, "db"), "")
  assert(world:write("HostVolume.Settle", { ID = volume.ID, Failed = true }))
  test.equal(nodes_of(world, "db"), "a")
end)

test.case("an update keeps the name, the node, the size and the capabilities in use", function()
  local world <close> = new_world("a", "b")
  local volume = create(world, "a", "data", SOLE, "single-node-writer")
  world:register("db", { hcl = ALONE })
  world:schedule()
  for problem, change in pairs({
    ["name cannot change"] = { Name = "other" },
    ["cannot move"] = { NodeID = World.node_id("b") },
    ["less than existing provisioned capacity (10)"] = { RequestedCapacityMaxBytes = 9 },
    ["uses the capability " .. SOLE] = { RequestedCapabilities = capabilities("single-node-writer") },
    ["plugin cannot change"] = { PluginID = "other" },
    ["no such volume"] = { Namespace = "other" },
  }) do
    test.fails(problem, begin(world, "create", tables.merge(volume, change)))
  end
  assert(begin(world, "create", tables.merge(volume, { RequestedCapabilities = capabilities(SOLE) })))
  test.fails("still underway", begin(world, "create", volume))
  assert(world:write("HostVolume.Settle", { ID = volume.ID, Failed = true }))
  test.equal(#world:look(host_volumes.get, "default", volume.ID).RequestedCapabilities, 2)
end)

test.case("a volume is for its own namespace only, which it keeps from being deleted", function()
  local world <close> = new_world("a")
  assert(world:write("Namespace.UpsertNamespaces", { Namespaces = { { Name = "team" } } }))
  local volume = { Namespace = "team", ID = sys.uuid(), Name = "data", PluginID = "mkdir" }
  assert(begin(world, "create", volume, { New = true }))
  assert(world:write("HostVolume.Settle", { Namespace = "team", ID = volume.ID, HostPath = "/v" }))
  world.listed.a.data = { Path = "/v", ID = volume.ID }
  announce(world, "a")
  test.equal(world:look(host_volumes.get, "team", volume.ID).State, "ready")
  world:register("db", { hcl = request("data") })
  test.equal(nodes_of(world, "db"), "")
  test.fails("has host volumes", world:write("Namespace.DeleteNamespaces", { Namespaces = { "team" } }))
end)

test.case("a volume is unavailable while its node is down or gone, and ready when that is back", function()
  local world <close> = new_world("a")
  local volume = create(world, "a", "data")
  world:set_node("a", "down")
  test.equal(state_of(world, volume), "unavailable")
  world:set_node("a", "ready")
  test.equal(state_of(world, volume), "ready")
  assert(world:write("Node.Deregister", { NodeID = volume.NodeID }))
  test.equal(state_of(world, volume), "unavailable")
  test.fails("use force", begin(world, "delete", volume))
  announce(world, "a")
  test.equal(state_of(world, volume), "ready")
end)

test.case("a node that lists very many volumes is still read as it is now", function()
  local world <close> = new_world("a")
  local function status()
    return (world:look(state.nodes.contact, World.node_id("a")) or {}).Status
  end
  for _, count in ipairs({ 1000, 0, 1000 }) do
    world.listed.a = {}
    for number = 1, count do
      world.listed.a["v" .. number] = { Path = ("/v"):rep(50) }
    end
    announce(world, "a")
    test.equal(status(), "ready")
    test.equal(
      world:look(function(db)
        return db:has_any(state.keys.volume_slots("contact"))
      end),
      count > 0
    )
    world:set_node("a", "down")
    test.equal(status(), "down")
    world:set_node("a", "ready")
  end
  assert(world:write("Node.Deregister", { NodeID = World.node_id("a") }))
  test.equal(status(), nil)
end)

return test.run()
