--- Each limit of a quota, on the real writer and placer. scheduling_test.lua checks the ledger under random events.
local World = require("tests.lib.world")
local kinds = require("hcl.kinds")
local quotas = require("server.quotas")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
local test = require("tests.lib.test")

local function parse(limits)
  local text = ('name = "q"\nlimit {\nregion = "global"\nregion_limit {\n%s\n}\n}'):format(limits)
  return kinds.parse("quota", text, "q.hcl")
end

local function apply(world, limits)
  assert(world:write("Quota.UpsertQuotaSpecs", { Quotas = { (assert(parse(limits))) } }))
  world:schedule()
end

local function attach(world, quota)
  assert(world:write("Namespace.UpsertNamespaces", { Namespaces = { { Name = "default", Quota = quota } } }))
  world:schedule()
end

local function model(vendor, name)
  local instances = tables.map({ "1", "2", "3" }, function(id)
    return { ID = name .. id, Healthy = true }
  end)
  return { Vendor = vendor, Type = "gpu", Name = name, Instances = instances }
end

local function limited(limits)
  local world = World.new()
  local cores = tables.map({ 0, 1, 2, 3 }, function(id)
    return { ID = id, BaseSpeed = 1000 }
  end)
  for name, device in tables.sorted({ a = model("nvidia", "t4"), b = model("amd", "mi") }) do
    world:add_node(name, nil, {
      NodeResources = {
        Cpu = { CpuShares = 4000 },
        Processors = { Topology = { Cores = cores } },
        Memory = { MemoryMB = 10000 },
        Disk = { DiskMB = 100000 },
        Devices = { device },
      },
    })
  end
  apply(world, limits)
  attach(world, "q")
  return world
end

--- A job of one task with these `resources`.
local function run(world, id, count, resources, pool, more)
  local text = ([[job "%s" {
    node_pool = "%s"
    %s
    group "g" {
      count = %d
      task "t" {
        driver = "raw_exec"
        config { command = "x" }
        resources {
          %s
        }
      }
    }
  }]]):format(id, pool or "default", more or "", count, resources)
  local parsed = require("jobspec.canonical")(assert(require("jobspec").parse(text)))
  local job = assert(require("jobspec.admission").run(parsed, world.settings))
  assert(
    world:write(
      "Job.Store",
      { JobID = id, NodePool = job.NodePool, PackedJob = schema.type("Job"):pack(job) }
    )
  )
  world:schedule()
end

local function live(world, id)
  return tables.filter(world:allocs(id), state.allocs.is_live)
end

--- How many copies a job has, and why it has no more.
local function standing(world, id)
  local blocked = world:look(state.evals.blocked, "default", id)
  assert(not blocked or blocked.QuotaLimitReached == "q", "it waits for something else")
  return { #live(world, id), table.unpack(blocked and blocked.FailedTGAllocs.g.QuotaExhausted or {}) }
end

local function used(world)
  return world:look(function(db)
    return select(2, next(quotas.usage(db, quotas.rows:get(db, "q")).Used)).RegionLimit
  end)
end

test.case("copies wait at the limit, and go on when one ends, it is raised or it is taken away", function()
  local world <close> = limited("memory = 250\ncpu = 1000")
  run(world, "first", 1, "memory = 100")
  run(world, "web", 5, "memory = 100")
  test.equal(standing(world, "web"), { 1, "memory exhausted (300 needed > 250 limit)" })
  test.equal({ used(world).CPU, used(world).MemoryMB, used(world).MemoryMaxMB }, { 200, 200, 200 })
  assert(world:write("Job.Deregister", { JobID = "first", Purge = true }))
  world:schedule()
  test.equal(#live(world, "web"), 2)
  apply(world, "cpu = 350")
  test.equal(standing(world, "web"), { 3, "cpu exhausted (400 needed > 350 limit)" })
  test.fails(
    'quota "q" is used by namespaces: [default]',
    world:write("Quota.DeleteQuotaSpecs", { Names = { "q" } })
  )
  attach(world, "")
  test.equal(standing(world, "web"), { 5 })
  attach(world, "q")
  test.equal({ used(world).CPU, #live(world, "web") }, { 500, 5 }, "what runs already is counted, and stays")
end)

test.case("a job at or over its limit can be updated, but cannot grow", function()
  local world <close> = limited("memory = 200")
  local function update(code, memory)
    assert(world:register("web", { count = 2, code = code, memory = memory, ["update.max_parallel"] = 0 }))
    world:schedule()
    return tables.map(live(world, "web"), function(alloc)
      return state.allocs.use(alloc).memory .. " v" .. alloc.JobVersion
    end)
  end
  update(0, 100)
  test.equal(update(1, 100), { "100 v1", "100 v1" })
  test.equal(update(2, 101), { "100 v1", "100 v1" }, "the old copies are not stopped for nothing")
  test.equal(standing(world, "web"), { 2, "memory exhausted (201 needed > 200 limit)" })
  apply(world, "memory = 50")
  test.equal(update(3, 60), { "60 v3", "60 v3" })
  test.equal(used(world).MemoryMB, 120)
end)

test.case("a system job gets the nodes that fit", function()
  local world <close> = limited("memory = 150")
  assert(world:register("logs", { type = "system" }))
  world:schedule()
  test.equal(standing(world, "logs"), { 1, "memory exhausted (200 needed > 150 limit)" })
  apply(world, "memory = 200")
  test.equal(standing(world, "logs"), { 2 })
end)

test.case("a gang that does not fit takes none of the quota", function()
  local world <close> = limited("memory = 250")
  run(world, "gang", 3, "memory = 100", nil, "gang {}")
  test.equal(
    { standing(world, "gang"), used(world).MemoryMB },
    { { 0, "memory exhausted (300 needed > 250 limit)" }, 0 }
  )
  apply(world, "memory = 300")
  test.equal({ standing(world, "gang"), used(world).MemoryMB }, { { 3 }, 300 })
end)

test.case("cores and memory_max", function()
  local world <close> = limited("cores = 3\ncpu = -1\nmemory_max = 1000")
  assert(world:write("Operator.SchedulerSetConfiguration", { MemoryOversubscriptionEnabled = true }))
  run(world, "pinned", 2, "cores = 2\nmemory = 10")
  test.equal(standing(world, "pinned"), { 1, "cores exhausted (4 needed > 3 limit)" })
  run(world, "shared", 1, "memory = 10")
  test.equal(standing(world, "shared"), { 0, "cpu exhausted (100 needed > 0 limit)" })
  apply(world, "cores = 3\nmemory_max = 1000")
  run(world, "bursts", 3, "memory = 10\nmemory_max = 400")
  test.equal(standing(world, "bursts"), { 2, "memory_max exhausted (1220 needed > 1000 limit)" })
  run(world, "boundless", 1, "memory = 10\nmemory_max = -1")
  test.equal(standing(world, "boundless"), { 0, "memory_max exhausted (unlimited needed > 1000 limit)" })
  test.equal({ used(world).Cores, used(world).CPU }, { 2, 300 })
end)

test.case("devices count as the models that they turn out to be", function()
  local world <close> = limited('device "nvidia/gpu" { count = 1 }\ndevice "gpu" { count = 3 }')
  run(world, "green", 2, 'device "nvidia/gpu/t4" {}')
  test.equal(standing(world, "green"), { 1, "device nvidia/gpu exhausted (2 needed > 1 limit)" })
  run(world, "any", 1, 'device "gpu" {}')
  test.equal(#live(world, "any"), 0)
  run(world, "red", 3, 'device "amd/gpu" {}')
  test.equal(standing(world, "red"), { 2, "device gpu exhausted (4 needed > 3 limit)" })
  test.equal(used(world).Devices, { { Name = "nvidia/gpu", Count = 1 }, { Name = "gpu", Count = 3 } })
end)

test.case("a node pool's limit holds its jobs, and those that may land anywhere", function()
  local world <close> = limited('node_pool "default" { memory = 200 }\nnode_pool "other" { memory = 1000 }')
  run(world, "here", 1, "memory = 100")
  run(world, "anywhere", 2, "memory = 100", "all")
  test.equal(
    standing(world, "anywhere"),
    { 1, "memory exhausted (300 needed > 200 limit) in node pool default" }
  )
  test.equal({ used(world).NodePools[1].MemoryMB, used(world).NodePools[2].MemoryMB }, { 200, 100 })
  assert(world:write("Job.Deregister", { JobID = "here" }))
  world:schedule()
  test.equal(standing(world, "anywhere"), { 2 })
end)

test.case("what no quota can limit is refused by name", function()
  local function problem(whole, more)
    local limits = { { Region = "global", RegionLimit = whole }, more }
    return nil, quotas.complete(schema.type("QuotaSpec"):copy({ Name = "q", Limits = limits }))
  end
  test.fails('region "global": a limit on DiskMB is not supported', problem({ DiskMB = 1 }))
  test.fails("a limit on Networks", problem({ Networks = { { MBits = 1 } } }))
  test.fails(
    'device "gpu": count cannot be negative',
    problem({ Devices = { { Name = "gpu", Count = -1 } } })
  )
  test.fails("by region only", problem({ NodePools = { { NodePool = "a", Storage = { VariablesMB = 1 } } } }))
  test.fails("limited twice", problem({}, { Region = "global", RegionLimit = {} }))
  test.fails("no region_limit", problem(nil))
  test.fails('"disk" is not expected', parse("disk = 1"))
  test.fails("is not a size", parse('storage { variables = "much" }'))
  local storage = parse('storage {\nvariables = -1\nhost_volumes = "1 GB"\n}').Limits[1].RegionLimit.Storage
  test.equal(storage, { VariablesMB = -1, HostVolumesMB = 953 })
end)

return test.run()
