--- Random changes to nodes, made through core.place and checked against the oracle. It runs in the
--- writer's state, a step for each write.
local oracle = require("tests.lib.place_oracle")
local place = require("core.place")
local tables = require("util.tables")
local test = require("tests.lib.test")

local model = { nodes = {}, placed = 0, failed = 0, evicted = 0 }
local random = math.random

local function pick(...)
  return (select(random(select("#", ...)), ...))
end

local function some(most, make)
  local list = {}
  for i = 1, math.max(0, random(-1, most)) do
    list[i] = make()
  end
  return list
end

local function copy(value)
  local result = {}
  for key, item in pairs(value) do
    result[key] = type(item) == "table" and copy(item) or item
  end
  return result
end

local function any_id()
  return "node" .. random(model.size)
end

local function new_kit(name)
  return {
    properties = { ["${device.model}"] = name, ["${device.attr.size}"] = tostring(random(4)) },
    units = pick(
      { { name = name .. 1 } },
      { { name = name .. 1 }, { name = name .. 2 }, { name = name .. 3 } }
    ),
  }
end

local function new_device_rule()
  local rule = pick({ "${device.model}", "=", pick("a", "b") }, { "${device.attr.size}", ">", "2" })
  return { LTarget = rule[1], Operand = rule[2], RTarget = rule[3], Weight = pick(-50, 30) }
end

local function new_unit_ask()
  local device = random(2) == 1
  return {
    device = device,
    count = random(2),
    constraints = device and some(1, new_device_rule) or {},
    affinities = device and some(2, new_device_rule) or {},
  }
end

local function set_node(txn, nodes, id)
  local node = {
    ready = random(10) > 1,
    datacenter = pick("east1", "east2", "west1"),
    pool = pick("default", "default", "default", "gpu"),
    class = pick("", "small", "class" .. random(30)),
    properties = {
      ["${meta.rack}"] = pick("r" .. random(5), "r" .. random(5), "r1", nil),
      ["${meta.size}"] = tostring(random(12)),
      ["${meta.wish}"] = pick("r1", "r2", nil),
    },
    drivers = pick({ "exec" }, { "exec", "java" }),
    cpu = pick(1000, 2000, 4000),
    memory = pick(1000, 4000, 8000),
    disk = 1000,
    max_allocs = pick(0, 0, 3),
    min_port = 2000,
    max_port = 2003,
    addresses = {
      { network = "default", ip = "10.0.0.1", reserved_ports = pick({}, { 80, 2001 }) },
      pick({ network = "public", ip = "1.1.1.1", reserved_ports = {} }, nil),
    },
    cores = { { name = "0", cpu = 200 }, { name = "1", cpu = 200 }, pick({ name = "2", cpu = 400 }, nil) },
    devices = pick({}, { new_kit("a") }, { new_kit("a"), new_kit("b") }),
    uses = nodes[id] and nodes[id].uses or {},
  }
  nodes[id] = node
  place.set_node(txn, id, node)
end

local function new_rule()
  local rule = pick(
    { "${meta.rack}", "!=", "r" .. random(5) },
    { "${meta.rack}", pick("=", "!="), "${meta.wish}" },
    { "${meta.size}", ">", tostring(random(9)) },
    { "${node.datacenter}", "regexp", pick("^east", "1$") },
    { "${meta.wish}", pick("is_set", "is_not_set"), "" }
  )
  return { LTarget = rule[1], Operand = rule[2], RTarget = rule[3], Weight = pick(-50, 20, 100) }
end

local function new_constraint()
  return pick(
    new_rule(),
    new_rule(),
    { LTarget = "", Operand = "distinct_hosts", RTarget = "true" },
    { LTarget = "${meta.rack}", Operand = "distinct_property", RTarget = tostring(random(3)) }
  )
end

local function new_spread()
  local targets =
    { { Value = pick("r1", "east1"), Percent = pick(0, 30, 60) }, { Value = "r2", Percent = 40 } }
  return {
    Attribute = pick("${meta.rack}", "${node.datacenter}"),
    Weight = random(100),
    SpreadTarget = pick({}, targets),
  }
end

local function new_ask()
  local static = { label = "web", static = 80, network = "default", ignore_collision = random(4) == 1 }
  local dynamic = { label = "any", network = pick("default", "default", "public") }
  local ask = {
    count = pick(1, 3, 12),
    datacenters = pick({ "*" }, { "*" }, { "e*t*" }, { "west1", "*2" }),
    pool = pick("default", "default", "all", "gpu"),
    job_constraints = some(1, new_constraint),
    constraints = some(2, new_constraint),
    affinities = some(2, new_rule),
    spreads = some(2, new_spread),
    drivers = pick({ "exec" }, { "exec" }, { "exec", "java" }),
    cpu = pick(100, 500, 1500),
    memory = pick(100, 700, 3000),
    disk = pick(10, 10, 400),
    ports = pick({}, { dynamic }, { static }, { static, dynamic, dynamic }),
    units = pick({}, some(2, new_unit_ask)),
    priority = 10 * random(5),
    group_on = {},
    job_on = { [any_id()] = 1 },
    penalty = { [any_id()] = true, [any_id()] = true },
    preferred = pick(any_id(), nil, nil, nil),
    only = random(10) == 1 and any_id() or nil,
    algorithm = pick("binpack", "binpack", "spread"),
  }
  for _, id in ipairs(some(4, any_id)) do
    ask.group_on[id], ask.job_on[id] = (ask.group_on[id] or 0) + 1, (ask.job_on[id] or 0) + 1
  end
  ask.desired = ask.count + 4
  return ask
end

local function check_ports(node, ask, placement)
  local taken, ports = oracle.taken_ports(node), {}
  for i, wanted in ipairs(ask.ports) do
    local port = placement.ports[i]
    local name = port.ip .. ":" .. port.value
    assert(port.label == wanted.label and port.ip == node.addresses[wanted.network == "public" and 2 or 1].ip)
    assert(port.value >= (wanted.static or node.min_port) and port.value <= (wanted.static or node.max_port))
    assert(wanted.ignore_collision or not taken[name], "a port was given out twice")
    taken[name], ports[i] = true, { HostIP = port.ip, Value = port.value }
  end
  return ports
end

--- The victims must be enough, each must be needed, and none may be above the lowest that would do.
local function check_eviction(txn, nodes, ask)
  ask.evictable, ask.preferred = 30, nil
  local priority, scores = oracle.survey_evicting(nodes, ask)
  local first = place.run(txn, ask)[1]
  test.equal(first ~= nil, priority ~= nil, "whether evicting helps")
  if not first then
    return
  end
  assert(
    math.abs(assert(scores[first.node], "a lower priority would do") - first.score) < 1e-4,
    "wrong score"
  )
  local node = nodes[first.node]
  local victims = tables.set(assert(place.victims(txn, first.node, ask, node.uses)))
  local function short_but_for(spared)
    return oracle.shortage(
      oracle.without(node, function(use)
        return victims[use] and use ~= spared
      end),
      ask
    )
  end
  assert(not short_but_for(nil), "the victims are too few")
  for victim in pairs(victims) do
    assert(victim.priority <= priority and short_but_for(victim), "a needless victim")
    model.evicted = model.evicted + 1
  end
end

local function run(txn, nodes)
  local ask = new_ask()
  local placements, metrics = place.run(txn, ask)
  for _, placement in ipairs(placements) do
    local scores, id = oracle.survey(nodes, ask), placement.node
    assert(math.abs(assert(scores[id], "the node is not feasible") - placement.score) < 1e-4, "wrong score")
    for _, score in pairs(scores) do
      assert(
        id == ask.preferred or not scores[ask.preferred] and score < scores[id] + 1e-4,
        "not the best node"
      )
    end
    local ports = check_ports(nodes[id], ask, placement)
    local units, cpu = oracle.choose_units(nodes[id], ask)
    local given = {}
    for _, names in ipairs(placement.units or {}) do
      tables.extend(given, names)
    end
    test.equal(given, units, "units")
    local use = { cpu = ask.cpu + cpu, memory = ask.memory, disk = ask.disk, ports = ports, units = units }
    table.insert(nodes[id].uses, tables.merge(use, { priority = ask.priority }))
    ask.group_on[id], ask.job_on[id] = (ask.group_on[id] or 0) + 1, (ask.job_on[id] or 0) + 1
  end
  if #placements < ask.count then
    local scores, wanted = oracle.survey(nodes, ask)
    test.equal(scores, {}, "nodes with room")
    test.equal(metrics, wanted, "metrics")
    model.failed = model.failed + 1
    check_eviction(txn, nodes, ask)
  end
  model.placed = model.placed + #placements
end

local function change(txn, nodes)
  local id = any_id()
  local node, ask = nodes[id], new_ask()
  local matches = node and oracle.in_pool(node, ask) and not oracle.broken_rule(node, ask)
  test.equal(place.matches(txn, id, ask), matches or false, "matches")
  test.equal(tables.set(place.suited(txn, ask))[id] or false, matches or false, "suited")
  local action = pick("set", "remove", "release", "release", "claim")
  if not node or action == "set" then
    set_node(txn, nodes, id)
  elseif action == "remove" then
    place.remove_node(txn, id)
    nodes[id] = nil
  elseif action == "release" and node.uses[1] then
    place.release(txn, id, table.remove(node.uses, random(#node.uses)))
  elseif action == "claim" then
    local use = { cpu = ask.cpu, memory = ask.memory, disk = ask.disk, ports = {}, priority = ask.priority }
    local shortage = oracle.shortage(node, use) or nil
    test.equal({ place.claim(txn, id, use) }, { not shortage or nil, shortage })
    node.uses[#node.uses + 1] = not shortage and use or nil
  end
end

function model.start(txn, seed, size)
  math.randomseed(seed)
  model.size = size
  for number = 1, size // 2 do
    set_node(txn, model.nodes, "node" .. number)
  end
  return true
end

--- One write in four is refused at its end, and must leave nothing in the placer's table.
function model.step(txn)
  local keep = random(4) > 1
  local nodes = keep and model.nodes or copy(model.nodes)
  for _ = 1, 2 do
    for _ = 1, 4 do
      change(txn, nodes)
    end
    run(txn, nodes)
  end
  return keep, ("checked %d %d %d"):format(model.placed, model.failed, model.evicted)
end

return model
