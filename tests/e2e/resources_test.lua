local Yard = require("tests.lib.yard")
local cluster = require("tests.lib.cluster")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block = cluster.block

local function rule(kind, attribute, operator, value, ...)
  return block(
    kind,
    ('attribute = "%s"\noperator = "%s"\nvalue = "%s"'):format(attribute, operator, value),
    ...
  )
end

local function model(name, memory, ...)
  local instances = tables.map({ ... }, function(id)
    return { ID = id, Healthy = id ~= "broken" }
  end)
  return { Vendor = "nv", Type = "gpu", Name = name, Instances = instances, Attributes = { memory = memory } }
end

local function devices_of(alloc)
  local ids = alloc.AllocatedResources.Tasks.t.Devices[1].DeviceIDs
  table.sort(ids)
  return table.concat(ids, " ")
end

test.case("devices are matched, preferred, counted and given back", function()
  local small = model("small", { Int = 4096, Unit = "MiB" }, "s1", "broken", "s2")
  local large = model("large", { Int = 8, Unit = "GiB" }, "l1", "l2")
  local yard = Yard.new({ {}, { devices = { small, large } } })
  local MEMORY = "${device.attr.memory}"
  for number, wanted in ipairs({
    block('device "fpga"'),
    block('device "amd/gpu"'),
    block('device "nv/gpu/small"', "count = 3"),
    block('device "gpu"', rule("constraint", MEMORY, ">", "8 GiB")),
    block('device "gpu"', rule("constraint", MEMORY, ">", "5")),
  }) do
    test.equal(
      yard:run("no" .. number, { wanted }).ConstraintFiltered["missing devices"] ~= nil,
      true,
      wanted
    )
  end

  local named = block('device "nv/gpu"', rule("constraint", "${device.ids}", "set_contains", "s2"))
  test.equal(devices_of(yard:place("named", { named })[1]), "s2")
  local exact = block('device "gpu"', rule("constraint", MEMORY, "=", "4 GiB"))
  test.equal(devices_of(yard:place("exact", { exact })[1]), "s1")
  yard:stop("named")
  yard:stop("exact")

  local pair = block('device "gpu"', "count = 2", rule("affinity", MEMORY, ">", "5 GB", "weight = 50"))
  test.equal(devices_of(yard:place("first", { pair })[1]), "l1 l2")
  test.equal(devices_of(yard:place("second", { pair })[1]), "s1 s2")
  test.equal(yard:run("third", { pair }).DimensionExhausted, { ["devices: no devices match request"] = 1 })
  yard:stop("first")
  yard:wait_placed("third")
  test.equal(devices_of(yard:allocs("third")[1]), "l1 l2")
end)

test.case("cores are set aside, and count as CPU", function()
  local yard = Yard.new({ { reserved = { Cpu = { ReservedCpuCores = { 0 } } } }, {} })
  local function cpu_of(name, spec)
    return yard:place(name, spec)[1].AllocatedResources.Tasks.t.Cpu
  end
  local first, second = cpu_of("first", { "cores = 2", on = 1 }), cpu_of("second", { "cores = 1", on = 1 })
  local cores = tables.extend(first.ReservedCores, second.ReservedCores)
  table.sort(cores)
  test.equal({ first.CpuShares, second.CpuShares, cores }, { 5000, 2500, { 1, 2, 3 } })
  test.equal(yard:run("third", { "cores = 1", on = 1 }).DimensionExhausted, { cores = 1 })
  yard:stop("second")
  yard:wait_placed("third")

  yard:place("shared", { "cpu = 7501", on = 2 })
  test.equal(yard:run("pinned", { "cores = 1", on = 2 }).DimensionExhausted, { cpu = 1 })
end)

test.case("a node's own settings bound what it is given", function()
  local agent = cluster.dev({
    config = [[client {
      cpu_total_compute = 20000
      node_max_allocs   = 2
      reserved {
        cpu            = 1000
        memory         = 1096
        reserved_ports = "7000-7002"
      }
      host_network "side" {
        cidr           = "127.0.0.1/32"
        reserved_ports = "7005"
      }
    }]],
  })
  local yard = setmetatable({ server = agent }, Yard)
  local function port(network, number)
    return block("network", block('port "p"', ('host_network = "%s"\nstatic = %d'):format(network, number)))
  end
  local function shortage(spec)
    local failure = assert(yard:run("misfit", spec), "it fits")
    agent:api("DELETE", "/v1/job/misfit?purge=true")
    return (next(failure.DimensionExhausted or failure.ConstraintFiltered))
  end
  test.equal(shortage({ "cpu = 19001" }), "cpu")
  test.equal(shortage({ "memory = 3001" }), "memory")
  test.equal(shortage({ port = 7001 }), "network: reserved port collision p=7001")
  test.equal(shortage({ group = port("side", 7005) }), "network: reserved port collision p=7005")
  test.equal(shortage({ group = port("other", 7006) }), 'missing host network "other" for port "p"')

  local script =
    "echo $NOMAD_CPU_CORES $NOMAD_CPU_LIMIT $NOMAD_ADDR_p $NOMAD_MEMORY_LIMIT > $DIR/env; exec sleep 600"
  local cpu = yard:place(
    "pinned",
    { "cores = 1", "secrets = 5", group = port("side", 7006), script = script }
  )[1].AllocatedResources.Tasks.t.Cpu
  local seen = test.wait_for("the task", function()
    return agent:lines("env")[1]
  end)
  test.equal(seen, ("%d %d 127.0.0.1:7006 305"):format(cpu.ReservedCores[1], cpu.CpuShares))
  test.equal(shortage({ "memory = 2696" }), "memory")
  yard:place("rest", { "cpu = " .. 18999 - cpu.CpuShares, "memory = 2685" })
  test.equal(shortage({ "cpu = 1", "memory = 11" }), "max allocation exceeded")
  agent:wait_allocs("rest", "running")
  agent:wait_allocs("pinned", "running")
  assert(agent:cli({ "node", "status", agent.node_id }).stdout:find("2/2"), "node status hides the limit")
end)

test.case("a failure says where the nodes fell out", function()
  local yard = Yard.new({ { class = "a" }, { class = "b" }, { class = "c", memory_mb = 1000 } })
  local function failure(name, spec)
    local metrics = assert(yard:run(name, spec), "it fits")
    for field, value in pairs(metrics) do
      metrics[field] = field ~= "AllocationTime" and value ~= 0 and value or nil
    end
    for task, asked in pairs(metrics.ResourcesExhausted or {}) do
      metrics.ResourcesExhausted[task] = { asked.CPU, asked.MemoryMB }
    end
    return metrics
  end
  local POOL = { NodePool = "default", NodesInPool = 3, NodesAvailable = { dc1 = 3 } }
  test.equal(
    failure("service", { "memory = 2000", on = 3, count = 4 }),
    tables.merge(POOL, {
      NodesEvaluated = 3,
      NodesFiltered = 2,
      ClassFiltered = { a = 1, b = 1 },
      ConstraintFiltered = { ["${meta.n} = 3"] = 2 },
      NodesExhausted = 1,
      ClassExhausted = { c = 1 },
      DimensionExhausted = { memory = 1 },
      ResourcesExhausted = { t = { 0, 8000 } },
      CoalescedFailures = 3,
    })
  )
  test.equal(
    failure("system", { "memory = 2000", type = "system" }),
    tables.merge(POOL, {
      NodesEvaluated = 1,
      NodesExhausted = 1,
      ClassExhausted = { c = 1 },
      DimensionExhausted = { memory = 1 },
      ResourcesExhausted = { t = { 0, 2000 } },
    })
  )
  test.equal(#yard:allocs("system"), 2)
  local nowhere = failure("nowhere", { type = "system", on = 7 })
  test.equal({ nowhere.NodesFiltered, nowhere.ConstraintFiltered }, { 3, { ["${meta.n} = 7"] = 3 } })
  local everywhere = failure("everywhere", { "memory = 5000", type = "system" })
  test.equal({ everywhere.CoalescedFailures, everywhere.ResourcesExhausted }, { 2, { t = { 0, 15000 } } })
end)

return test.run()
