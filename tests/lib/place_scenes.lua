--- Fixed cases for core.place. Each runs as a write on an empty store.
local place = require("core.place")
local tables = require("util.tables")
local test = require("tests.lib.test")

local scenes = {}

local function add_node(txn, id, fields)
  local node =
    { ready = true, datacenter = "dc1", cpu = 1000, memory = 1000, addresses = { { ip = "10.0.0.1" } } }
  place.set_node(txn, id, tables.merge(node, fields or {}))
end

local function run(txn, fields)
  return place.run(txn, tables.merge({ count = 1, datacenters = { "*" } }, fields))
end

--- As Nomad 1.11.3 answers them.
local OPERATORS = [[
yes 1.2.3|version|1.2.3
yes v1.2|version|= 1.2.0
yes 1.2.3.4|version|> 1.2.3
no 1.2.3|version|!= 1.2.3
no 1.6.0-beta|version|>= 1.0
yes 1.6.0-beta|version|>= 1.6.0-alpha
no 1.7.0-beta|version|>= 1.6.0-alpha
yes 1.7.0|version|>= 1.6.0-alpha
yes 1.6.0-beta|version|!= 1.0
no 1.6.0-beta|version|< 2.0
yes 1.6.0beta|version|>= 1.6.0-alpha
yes 1.10.0|version|>= 1.3, < 2
no 1.2.0|version|>= 1.3, < 2
yes 1.9|version|~> 1.2
no 2.0|version|~> 1.2
no 1.3.0|version|~> 1.2.3
yes 1.2.9|version|~> 1.2.3
yes 2.0|version|~> 1
no 1.2.9|version|~> 1.2.3-a
yes 1.2.3-b|version|~> 1.2.3-a
no x|version|!= 1
no  1.2|version|>1
no 6.1.0-13-amd64|version|>= 6
yes 6.1.0-13-amd64|semver|>= 6
yes 1.6.0beta|semver|>= 1.0.0
yes v1.6|semver|>= 1.0
yes 1.6.0+x|semver|= 1.6.0
yes 1.6.0-a.2|semver|< 1.6.0-a.10
yes 1.6.0-a|semver|< 1.6.0-a.1
no 1.6.0-a|semver|< 1.6.0-a.b
yes 1.6.0-1|semver|< 1.6.0-a
no 5.4.0_x|semver|>= 5
yes 17.09.0|semver|>= 17
yes 10|>|9
yes 10.5|>|9
yes 1e2|>|9
yes +10|>|9
no 10a|>|9
no  10|>|9
no 0x10|>|9
no inf|>|z
yes east|<|f
no 1.0|=|1
yes a|==|a
yes a|is|a
yes a|not|b
no ${meta.no}|=|${meta.no2}
no ${meta.no}|!=|${meta.no2}
yes ${meta.no}|!=|a
no ${meta.no}|<|a
no ${meta.no}|regexp|.*
yes west-1|regexp|(?i)^WEST-\d+
yes foo|is_set|
no x${node.pool}|=|xdefault
yes ${node.pool}|=|default
yes a, b|set_contains|b ,a
no a|set_contains|a,
yes a,b|set_contains_all|a
yes ssd,nvme|set_contains_any|nvme,tape
no hdd|set_contains_any|nvme,tape
]]

scenes["operators answer as Nomad's do"] = function(txn)
  add_node(txn, "a")
  for answer, left, operand, right in OPERATORS:gmatch("(%a+) ([^|]*)|([^|]*)|([^\n]*)\n") do
    local ask =
      { datacenters = { "*" }, constraints = { { LTarget = left, Operand = operand, RTarget = right } } }
    test.equal(place.matches(txn, "a", ask), answer == "yes", left .. " " .. operand .. " " .. right)
  end
end

scenes["equal nodes fill one by one"] = function(txn)
  local order = {}
  for _, id in ipairs({ "a", "b", "c" }) do
    add_node(txn, id)
  end
  for i = 1, 6 do
    order[i] = run(txn, { cpu = 250, memory = i * 20 })[1].node
  end
  test.equal(table.concat(order), "aaaabb")
end

scenes["a copy goes where it evens out CPU and memory"] = function(txn)
  add_node(txn, "busy cpu")
  add_node(txn, "busy memory")
  assert(place.claim(txn, "busy cpu", { cpu = 600, memory = 200 }))
  assert(place.claim(txn, "busy memory", { cpu = 100, memory = 500 }))
  test.equal(run(txn, { cpu = 300, memory = 50 })[1].node, "busy memory")
end

scenes["spreads reach their targets on unequal datacenters"] = function(txn)
  for _, id in ipairs({ "a1", "a2", "b1" }) do
    add_node(txn, id, { datacenter = id:sub(1, 1) })
  end
  for in_a, targets in pairs({ { { Value = "a", Percent = 25 }, { Value = "b", Percent = 75 } }, {} }) do
    local spreads, counts = { { Attribute = "${node.datacenter}", Weight = 100, SpreadTarget = targets } }, {}
    for _, placement in ipairs((run(txn, { count = 4, cpu = 20, memory = 20, spreads = spreads }))) do
      counts[placement.node:sub(1, 1)] = (counts[placement.node:sub(1, 1)] or 0) + 1
    end
    test.equal(counts, { a = in_a, b = 4 - in_a })
  end
end

scenes["a port is held until its last holder lets go"] = function(txn)
  add_node(txn, "a", { addresses = { { ip = "10.0.0.1" }, { ip = "::1" } } })
  local placements, metrics = run(txn, { count = 3, ports = { { label = "web", static = 80 } } })
  test.equal({ placements[1].ports[1].ip, placements[2].ports[1].ip, placements[3] }, { "10.0.0.1", "::1" })
  test.equal(metrics.DimensionExhausted, { ["network: reserved port collision web=80"] = 1 })
  local use = { ports = { { HostIP = "::1", Value = 80 } } }
  assert(place.claim(txn, "a", { ports = { { HostIP = "::1", Value = 80, IgnoreCollision = true } } }))
  place.release(txn, "a", use)
  test.fails("port collision", place.claim(txn, "a", use))
  place.release(txn, "a", use)
  assert(place.claim(txn, "a", use))
end

scenes["victims are the lowest, and of those the closest fit"] = function(txn)
  add_node(txn, "a")
  local holders = {
    { name = "a", memory = 50, priority = 10 },
    { name = "b", memory = 500, priority = 20 },
    { name = "c", memory = 200, priority = 20 },
    { name = "d", memory = 100, priority = 20 },
    { name = "e", memory = 150, priority = 90, leaving = true },
  }
  for _, holder in ipairs(holders) do
    assert(place.claim(txn, "a", holder))
  end
  for memory, wanted in pairs({ [150] = "e", [200] = "ae", [300] = "ade", [400] = "ace", [700] = "abe" }) do
    local names = tables.map(place.victims(txn, "a", { memory = memory }, holders), function(victim)
      return victim.name
    end)
    test.equal(table.concat(names), wanted)
  end
  test.equal(place.victims(txn, "a", { memory = 1001 }, holders), nil)
end

scenes["devices' numbers are compared in their units"] = function(txn)
  add_node(txn, "a", { devices = { { units = { { name = "d" } } } } })
  for answer, left, operand, right in
    ([[
yes 4096 MiB|=|4 GiB
yes 1.1 GB|=|1100MB
yes 1 GiB|>|1 GB
yes 1.5 GHz|>=|1500 MHz
yes 900 mW|<|1 W
yes 2 GB/s|>|900 MiB/s
no 2 GB/s|>|1 MB
no 2 GiB|>|1
yes 10|>|9.5
yes 1080ti|!=|1080
yes 1.10|version|> 1.9
]]):gmatch("(%a+) ([^|]*)|([^|]*)|([^\n]*)\n")
  do
    local rules = { { LTarget = left, Operand = operand, RTarget = right } }
    local ask = { datacenters = { "*" }, units = { { device = true, count = 1, constraints = rules } } }
    test.equal(place.matches(txn, "a", ask), answer == "yes", left .. operand .. right)
  end
end

scenes["a host network may be named by a property"] = function(txn)
  add_node(
    txn,
    "a",
    { properties = { ["${meta.net}"] = "vpn" }, addresses = { { network = "vpn", ip = "10.9.0.1" } } }
  )
  add_node(txn, "b")
  local placements, metrics = run(txn, { ports = { { label = "p", network = "${meta.net}" } } })
  test.equal(placements[1].ports[1].ip, "10.9.0.1")
  test.equal(metrics.ConstraintFiltered, { ['invalid host network "${meta.net}" template for port "p"'] = 1 })
end

scenes["a node that is over its capacity takes nothing"] = function(txn)
  add_node(txn, "a")
  assert(place.claim(txn, "a", { cpu = 1200 }, true))
  test.equal(select(2, run(txn, { memory = 1 })).DimensionExhausted, { cpu = 1 })
  test.fails("unknown node", place.claim(txn, "b", {}))
end

scenes["an unchanged node is not written again"] = function(txn)
  add_node(txn, "a", { drivers = { "x", "y" }, properties = { ["${meta.a}"] = "1", ["${meta.b}"] = "2" } })
  local size = txn:size()
  add_node(txn, "a", { drivers = { "y", "x" }, properties = { ["${meta.b}"] = "2", ["${meta.a}"] = "1" } })
  test.equal(txn:size(), size)
end

scenes["malformed and huge asks are refused or fail cleanly"] = function(txn)
  test.equal(select(2, run(txn, {})).NodesEvaluated, 0)
  add_node(txn, "a")
  test.equal((run(txn, { cpu = math.maxinteger })), {})
  test.equal((run(txn, { constraints = { { LTarget = "a", Operand = "regexp", RTarget = "(" } } })), {})
  test.raises("over the limit of 65536", run, txn, { count = 1 << 40 })
  test.raises("70000 is not a port", run, txn, { ports = { { static = 70000 } } })
  test.raises("'constraints' must be a table", run, txn, { constraints = "x" })
  test.raises("unknown algorithm", run, txn, { algorithm = "best" })
end

scenes["quotas rule nodes out, and limit the copies on the others"] = function(txn)
  for _, id in ipairs({ "a", "b", "c", "d" }) do
    add_node(txn, id)
  end
  local quotas = {
    { reason = "listed", nodes = { a = 2, b = 1, c = 9, gone = 1 } },
    { reason = "barred", nodes = { c = 0 }, others = true },
  }
  local placements, metrics = run(txn, { count = 5, cpu = 1, quotas = quotas })
  local nodes = tables.map(placements, function(found)
    return found.node
  end)
  table.sort(nodes)
  test.equal(nodes, { "a", "a", "b" })
  test.equal({ metrics.ConstraintFiltered, metrics.NodesExhausted }, { { listed = 3, barred = 1 }, 0 })
  test.equal(place.matches(txn, "d", { datacenters = { "*" }, quotas = quotas }), false)
  test.equal(#place.suited(txn, { datacenters = { "*" }, quotas = quotas }), 2)
end

return scenes
