--- The measurements of tests/bench/placer.lua, which run in the writer's state.
local place = require("core.place")
local sys = require("core.sys")

local workloads = {}

local function add_node(txn, number, cpu, memory)
  place.set_node(txn, ("%036d"):format(number), {
    ready = true,
    datacenter = "dc1",
    cpu = cpu,
    memory = memory,
    properties = {
      ["${attr.kernel.name}"] = "linux",
      ["${meta.rack}"] = "r" .. number % 50,
      ["${meta.ssd}"] = tostring(number % 3),
    },
    addresses = { { ip = "10.0.0.1" } },
  })
end

function workloads.add_nodes(txn, count)
  for number = 1, count do
    add_node(txn, number, 20000, 32768)
  end
  return true
end

--- Microseconds for each placement.
function workloads.time(txn, jobs, copies, spread)
  local ask = {
    count = copies,
    datacenters = { "*" },
    cpu = 100,
    memory = 128,
    constraints = { { LTarget = "${attr.kernel.name}", Operand = "=", RTarget = "linux" } },
    ports = { { label = "http" } },
    spreads = spread and { { Attribute = "${meta.rack}", Weight = 100 } } or nil,
    affinities = spread and { { LTarget = "${meta.ssd}", Operand = "=", RTarget = "1", Weight = 50 } } or nil,
  }
  place.run(txn, ask) -- loads the table
  local start = sys.steady()
  for _ = 1, jobs do
    assert(#place.run(txn, ask) == copies)
  end
  return false, ("%.1f"):format((sys.steady() - start) / 1000 / (jobs * copies))
end

--- Milliseconds to fail, to find that evicting would not help, to find that it would, and to list nodes.
function workloads.time_failures(txn, count)
  for number = 1, count do
    assert(place.claim(txn, ("%036d"):format(number), { memory = 30000, priority = 50 }))
    assert(place.claim(txn, ("%036d"):format(number), { memory = 2768, priority = 20 }))
  end
  local function time(call, ask)
    ask.count, ask.datacenters = 1, { "*" }
    call(txn, ask)
    local start = sys.steady()
    call(txn, ask)
    return (sys.steady() - start) / 1e6
  end
  return false,
    ("%.2f\t%.2f\t%.2f\t%.2f"):format(
      time(place.run, { memory = 4000 }),
      time(place.run, { memory = 4000, evictable = 40 }),
      time(place.run, { memory = 2000, evictable = 40 }),
      time(place.suited, {})
    )
end

--- The shares of CPU and of memory in use when the first service is refused.
function workloads.pack(txn, seed)
  math.randomseed(seed)
  local shapes = { { 4, 8 }, { 8, 16 }, { 8, 32 }, { 16, 64 }, { 4, 32 }, { 8, 64 } }
  local services =
    { { 3000, 1024 }, { 500, 8192 }, { 250, 512 }, { 2000, 2048 }, { 1000, 6144 }, { 100, 256 } }
  local cpu, memory, all_cpu, all_memory = 0, 0, 0, 0
  for number = 1, 200 do
    local shape = shapes[number % #shapes + 1]
    add_node(txn, number, shape[1] * 2000, shape[2] * 1024)
    all_cpu, all_memory = all_cpu + shape[1] * 2000, all_memory + shape[2] * 1024
  end
  repeat
    local service, count = services[math.random(#services)], math.random(1, 5)
    local placed =
      #place.run(txn, { count = count, datacenters = { "*" }, cpu = service[1], memory = service[2] })
    cpu, memory = cpu + placed * service[1], memory + placed * service[2]
  until placed < count
  return false, ("%.2f %.2f"):format(cpu / all_cpu, memory / all_memory)
end

return workloads
