--- A slow, obvious placer that follows docs/placement.md: it looks at every node for every copy.
--- `nodes` maps an ID to what `set_node` took, with `uses`, a list of what `claim` takes.
local tables = require("util.tables")

local oracle = {}

local function resolve(node, text)
  local builtin = { ["${node.datacenter}"] = node.datacenter, ["${node.class}"] = node.class }
  if text:sub(1, 2) ~= "${" then
    return text
  end
  return builtin[text] or node.properties[text]
end

local function holds(node, rule)
  local left, right = resolve(node, rule.LTarget), resolve(node, rule.RTarget)
  return ({
    ["="] = left and left == right,
    ["!="] = left ~= right,
    [">"] = left and right and (tonumber(left) or 0) > (tonumber(right) or 0),
    regexp = left and right and left:find(right),
    is_set = left,
    is_not_set = not left,
    distinct_hosts = true,
    distinct_property = true,
  })[rule.Operand]
end

local function any(list, accept)
  for _, item in ipairs(list) do
    if accept(item) then
      return item
    end
  end
end

local function first_broken(node, rules)
  local rule = any(rules, function(rule)
    return not holds(node, rule)
  end)
  return rule and ("%s %s %s"):format(rule.LTarget, rule.Operand, rule.RTarget)
end

local function kits_for(node, wanted)
  return tables.filter(wanted.device and node.devices or { { units = node.cores } }, function(kit)
    return not first_broken(kit, wanted.constraints)
  end)
end

--- The weights of the affinities that a node or a kit meets.
local function liking(subject, affinities)
  local sum = 0
  for _, affinity in ipairs(affinities) do
    sum = sum + (holds(subject, affinity) and affinity.Weight or 0)
  end
  return sum
end

function oracle.in_pool(node, ask)
  return (ask.pool == "all" or ask.pool == node.pool)
    and any(ask.datacenters, function(glob)
      return node.datacenter:find("^" .. glob:gsub("%*", ".*") .. "$")
    end)
end

--- The names of the units that a copy would take, and their CPU; or nil and what there is too little of.
function oracle.choose_units(node, ask)
  local taken, chosen, cpu = {}, {}, 0
  for _, use in ipairs(node.uses) do
    for _, name in ipairs(use.units or {}) do
      taken[name] = true
    end
  end
  for _, wanted in ipairs(ask.units or {}) do
    local best, highest = nil, -math.huge
    for _, kit in ipairs(kits_for(node, wanted)) do
      local free = tables.filter(kit.units, function(unit)
        return not taken[unit.name]
      end)
      if #free >= wanted.count and liking(kit, wanted.affinities) > highest then
        best, highest = free, liking(kit, wanted.affinities)
      end
    end
    if not best then
      return nil, wanted.device and "devices: no devices match request" or "cores"
    end
    for i = 1, wanted.count do
      taken[best[i].name], chosen[#chosen + 1], cpu = true, best[i].name, cpu + (best[i].cpu or 0)
    end
  end
  return chosen, cpu
end

--- The first rule that the node breaks whatever else is placed.
function oracle.broken_rule(node, ask)
  local no_driver = any(ask.drivers, function(name)
    return not table.concat(node.drivers, " "):find(name)
  end)
  local no_network = any(ask.ports, function(port)
    return not any(node.addresses, function(address)
      return address.network == port.network
    end)
  end)
  local no_device = any(ask.units, function(wanted)
    local count = 0
    for _, kit in ipairs(kits_for(node, wanted)) do
      count = count + #kit.units
    end
    return wanted.device and count < wanted.count
  end)
  return first_broken(node, ask.job_constraints)
    or no_driver and "missing drivers"
    or first_broken(node, ask.constraints)
    or no_device and "missing devices"
    or no_network
      and ('missing host network "%s" for port "%s"'):format(no_network.network, no_network.label)
end

local function copies_with(nodes, on, target, value)
  local total = 0
  for id, copies in pairs(on) do
    total = total + (nodes[id] and resolve(nodes[id], target) == value and copies or 0)
  end
  return total
end

local function broken_distinct(nodes, id, ask)
  local hosts, property
  for _, scope in ipairs({ { ask.job_constraints, ask.job_on }, { ask.constraints, ask.group_on } }) do
    for _, rule in ipairs(scope[1]) do
      local value = resolve(nodes[id], rule.LTarget)
      if rule.Operand == "distinct_hosts" then
        hosts = hosts or scope[2][id] and "distinct_hosts"
      elseif rule.Operand == "distinct_property" and not value then
        property = property or ('missing property "%s"'):format(rule.LTarget)
      elseif rule.Operand == "distinct_property" then
        local copies = copies_with(nodes, scope[2], rule.LTarget, value)
        property = property
          or copies >= tonumber(rule.RTarget)
            and ("distinct_property: %s=%s used by %d allocs"):format(rule.LTarget, value, copies)
      end
    end
  end
  return hosts or property
end

local function used(node, dimension)
  local total = 0
  for _, use in ipairs(node.uses) do
    total = total + use[dimension]
  end
  return total
end

--- The set of "ip:port" that are reserved or held.
function oracle.taken_ports(node)
  local taken = {}
  for _, address in ipairs(node.addresses) do
    for _, port in ipairs(address.reserved_ports) do
      taken[address.ip .. ":" .. port] = true
    end
  end
  for _, use in ipairs(node.uses) do
    for _, port in ipairs(use.ports) do
      taken[port.HostIP .. ":" .. port.Value] = true
    end
  end
  return taken
end

local function take_port(node, port, taken)
  for _, address in ipairs(node.addresses) do
    for number = port.static or node.min_port, port.static or node.max_port do
      local name = address.ip .. ":" .. number
      if address.network == port.network and (port.ignore_collision or not taken[name]) then
        taken[name] = true
        return true
      end
    end
  end
end

--- What the node has too little of. The ask's static ports must come first.
function oracle.shortage(node, ask)
  local taken = oracle.taken_ports(node)
  local port = any(ask.ports, function(port)
    return port.label and not take_port(node, port, taken)
  end)
  local ports = port
    and (
      port.static and ("network: reserved port collision %s=%d"):format(port.label, port.static)
      or "network: dynamic port selection failed"
    )
  local units, cpu = oracle.choose_units(node, ask)
  local amount = not units and cpu
    or node.max_allocs > 0 and #node.uses >= node.max_allocs and "max allocation exceeded"
    or any({ "cpu", "memory", "disk" }, function(dimension)
      return used(node, dimension) + ask[dimension] + (dimension == "cpu" and cpu or 0) > node[dimension]
    end)
  return (ask.ports[1] and ask.ports[1].static or (ask.units or {})[1]) and ports or amount or ports
end

--- A copy of the node without the uses that `goes` accepts.
function oracle.without(node, goes)
  local uses = tables.filter(node.uses, function(use)
    return not goes(use)
  end)
  return tables.merge(node, { uses = uses })
end

local function fit(node, ask)
  local cpu, memory = used(node, "cpu") / node.cpu, used(node, "memory") / node.memory
  local more_cpu, more_memory = ask.cpu / node.cpu, ask.memory / node.memory
  local fullness = (cpu + more_cpu + memory + more_memory) / 2
  local evening = (math.abs(cpu - memory) - math.abs(cpu + more_cpu - memory - more_memory))
    / (more_cpu + more_memory)
  return ask.algorithm == "spread" and 1 - fullness or 0.85 * (1 + evening) / 2 + 0.15 * fullness
end

local function share(item, list)
  local total = 0
  for _, each in ipairs(list) do
    total = total + math.abs(each.Weight)
  end
  return item.Weight / total
end

local function spread_score(nodes, eligible, id, ask, spread)
  local value = resolve(nodes[id], spread.Attribute)
  if not value then
    return -1
  end
  local copies = copies_with(nodes, ask.group_on, spread.Attribute, value)
  if #spread.SpreadTarget == 0 then
    local fewest, seen = copies, {}
    for _, other in ipairs(eligible) do
      local its = resolve(nodes[other], spread.Attribute)
      if its and not seen[its] then
        fewest, seen[its] = math.min(fewest, copies_with(nodes, ask.group_on, spread.Attribute, its)), true
      end
    end
    return share(spread, ask.spreads) * (1 - 2 * (copies - fewest))
  end
  local rest, percent = 100, nil
  for _, target in ipairs(spread.SpreadTarget) do
    rest, percent = rest - target.Percent, target.Value == value and target.Percent or percent
  end
  local wanted = (percent or rest) * ask.desired / 100
  return wanted > 0 and share(spread, ask.spreads) * (wanted - copies - 1) / wanted or -1
end

local function score(nodes, eligible, id, ask)
  local sum, terms = fit(nodes[id], ask), 1
  if ask.group_on[id] then
    sum, terms = sum - (ask.group_on[id] + 1) / ask.desired, terms + 1
  end
  if ask.penalty[id] then
    sum, terms = sum - 1, terms + 1
  end
  sum = sum / terms
  local all, liked = tables.extend({}, ask.affinities), liking(nodes[id], ask.affinities)
  for _, wanted in ipairs(ask.units) do
    local best = -math.huge
    for _, kit in ipairs(kits_for(nodes[id], wanted)) do
      best = math.max(best, liking(kit, wanted.affinities))
    end
    all, liked = tables.extend(all, wanted.affinities), liked + best
  end
  sum = sum + (all[1] and share({ Weight = liked }, all) or 0)
  for _, spread in ipairs(ask.spreads) do
    sum = sum + spread_score(nodes, eligible, id, ask, spread)
  end
  return sum / (1 + math.min(#all, 1) + math.min(#ask.spreads, 1))
end

--- The score of each node that can take the next copy, and the metrics of the others.
function oracle.survey(nodes, ask)
  local metrics = { NodesInPool = 0, NodesEvaluated = 0, NodesFiltered = 0, NodesExhausted = 0 }
  local function count(total, maps)
    metrics[total] = metrics[total] + 1
    for name, key in pairs(maps) do
      if key ~= "" then
        metrics[name] = metrics[name] or {}
        metrics[name][key] = (metrics[name][key] or 0) + 1
      end
    end
  end
  local eligible, open, scores = {}, {}, {}
  for id, node in pairs(nodes) do
    if node.ready and oracle.in_pool(node, ask) and id == (ask.only or id) then
      count("NodesInPool", { NodesAvailable = node.datacenter })
      count("NodesEvaluated", {})
      local rule = oracle.broken_rule(node, ask)
      eligible[#eligible + 1] = not rule and id or nil
      rule = rule or broken_distinct(nodes, id, ask)
      local shortage = not rule and oracle.shortage(node, ask)
      if rule then
        count("NodesFiltered", { ConstraintFiltered = rule, ClassFiltered = node.class })
      elseif shortage then
        count("NodesExhausted", { DimensionExhausted = shortage, ClassExhausted = node.class })
      else
        open[#open + 1] = id
      end
    end
  end
  for _, id in ipairs(open) do
    scores[id] = score(nodes, eligible, id, ask)
  end
  return scores, metrics
end

--- The lowest priority whose eviction makes room anywhere, and the score of each node where it does.
function oracle.survey_evicting(nodes, ask)
  for priority = 10, ask.evictable, 10 do
    local cleared, hopeful = {}, {}
    for id, node in pairs(nodes) do
      cleared[id] = oracle.without(node, function(use)
        return use.priority <= priority
      end)
    end
    for id, value in pairs((oracle.survey(cleared, ask))) do
      hopeful[id] = #cleared[id].uses < #nodes[id].uses and value or nil
    end
    if next(hopeful) then
      return priority, hopeful
    end
  end
end

return oracle
