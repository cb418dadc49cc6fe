--- Asks the placer about a job's groups, in a write that is undone. The answers are of the nodes as they are now,
--- where an evaluation's metrics are of when it ran.
local place = require("core.place")
local quote = require("drover.location").quote
local state = require("server.state")
local tables = require("util.tables")

local survey = {}

local MOST_MISSES, MOST_RELAXED, MOST_COPIES = 3, 8, 5000
local UNITS = { { "cpu", "MHz" }, { "memory", "MiB" }, { "disk", "MiB" } }
local ANYWHERE = { pool = "all", datacenters = { "*" } }
local SCOPES = { "job_constraints", "constraints" }

---@param rule table
---@return string as placement metrics have it
local function text_of(rule)
  return rule.LTarget:find("^%${network%.") and "missing network"
    or ("%s %s %s"):format(rule.LTarget, rule.Operand, rule.RTarget)
end

--- Completes a group's ask as `server.placing` would, for its next copy.
---@param db server.Db
---@param request table of Job.Survey
---@param group table a WhyGroup
---@return table ask
local function ask_of(db, request, group)
  local ask, residents, rating = group.Ask, request.Residents or {}, group.Rating or {}
  ask.algorithm, ask.priority =
    state.scheduling.rules(db, ask.pool, request.JobType).algorithm, request.JobPriority
  ask.group_on, ask.job_on, ask.quotas, ask.bonus = residents[group.Name] or {}, {}, {}, rating.Bonus
  for _, on in pairs(residents) do
    for node, copies in pairs(on) do
      ask.job_on[node] = (ask.job_on[node] or 0) + copies
    end
  end
  if ask.volumes then
    local next_copy = { Name = group.NextName, Node = "", Canary = false }
    ask.quotas = require("server.volumes").of_group(db, request, group):quotas(next_copy, nil, ask.group_on)
  end
  tables.extend(ask.quotas, rating.Screens)
  if request.JobType:find("^sys") then
    local left = {}
    for node, copies in pairs(ask.group_on) do
      left[node] = math.max(ask.desired - copies, 0)
    end
    table.insert(ask.quotas, { reason = "already has its copies", nodes = left, others = true })
  end
  return ask
end

---@param node table a NodeContact
---@return string?
local function unreadiness(node)
  return node.Status ~= "ready" and "it is " .. node.Status
    or node.Drain and "it is draining"
    or node.SchedulingEligibility ~= "eligible" and "it is ineligible"
    or nil
end

--- Every rule that the node breaks by itself, with what it has instead.
---@param db server.Db
---@param ask table
---@param node table
---@return string[]
local function broken_rules(db, ask, node)
  local problems, properties = { (unreadiness(node)) }, nil
  local function fails(part)
    return not place.matches(db.store, node.ID, tables.merge(ANYWHERE, part))
  end
  local function add(format, ...)
    problems[#problems + 1] = format:format(...)
  end
  if fails({ pool = ask.pool }) then
    add("it is in node pool %s, not %s", quote(node.NodePool), quote(ask.pool))
  end
  if fails({ datacenters = ask.datacenters }) then
    add("it is in datacenter %s, not %s", quote(node.Datacenter), table.concat(ask.datacenters or {}, " or "))
  end
  for _, driver in ipairs(ask.drivers or {}) do
    if fails({ drivers = { driver } }) then
      add("it has no healthy driver %s", quote(driver))
    end
  end
  for _, rule in ipairs(tables.extend(tables.extend({}, ask.job_constraints), ask.constraints)) do
    if fails({ constraints = { rule } }) then
      properties = properties or state.nodes.properties(db, node.ID)
      local target = rule.LTarget:find("^%${") and rule.LTarget or rule.RTarget
      local value = properties[target] and quote(properties[target]) or "not set"
      add("it fails %s: its %s is %s", text_of(rule), target, value)
    end
  end
  return problems
end

--- How one more copy would fare on a node. It claims the room, if there is any.
---@param db server.Db
---@param name string of the group
---@param ask table
---@param id string
---@return table WhyNode
local function explain(db, name, ask, id)
  local node = assert(state.nodes.contact(db, id))
  local why = { Group = name, NodeID = id, NodeName = node.Name, Copies = ask.group_on[id], Shortages = {} }
  local free = assert(place.nearest(db.store, tables.merge(ANYWHERE, { only = id }), 1)[1])
  local problems = broken_rules(db, ask, node)
  local suits, said = not problems[1], {}
  for _, unit in ipairs(UNITS) do
    local asked, left = ask[unit[1]], math.max(free[unit[1]], 0)
    if asked > left then
      local words = "it is %d %s of %s short: %d is asked for, and %d is free"
      table.insert(why.Shortages, { Resource = unit[1], Asked = asked, Free = left })
      problems[#problems + 1], said[unit[1]] = words:format(asked - left, unit[2], unit[1], asked, left), true
    end
  end
  local placements, metrics = place.run(db.store, tables.merge(ask, { only = id, count = 1 }))
  for rule in pairs(suits and metrics.ConstraintFiltered or {}) do
    problems[#problems + 1] = "it is ruled out: " .. rule
  end
  for dimension in pairs(metrics.DimensionExhausted or {}) do
    problems[#problems + 1] = not said[dimension] and "it has no room: " .. dimension or nil
  end
  local found = placements[1] or {}
  why.Problems, why.Fits, why.Score, why.Scores = problems, found.node ~= nil, found.score, found.scores
  return why
end

--- The ask without one of the rules under which its metrics count nodes, for each such rule.
---@param ask table
---@param metrics core.PlaceMetrics
---@return table[] asks
local function relaxations(ask, metrics)
  local blamed, asks = metrics.ConstraintFiltered or {}, {}
  for _, scope in ipairs(SCOPES) do
    for position, rule in ipairs(ask[scope] or {}) do
      if blamed[text_of(rule)] and #asks < MOST_RELAXED then
        local rest = tables.extend({}, ask[scope])
        table.remove(rest, position)
        asks[#asks + 1] = tables.merge(ask, { [scope] = rest })
      end
    end
  end
  for _, part in ipairs({ { drivers = {} }, { quotas = {} }, { datacenters = { "*" } }, { pool = "all" } }) do
    asks[#asks + 1] = tables.merge(ask, part)
  end
  return asks
end

--- The nodes that suit and are least short; or, if none suits, those that one rule alone keeps out.
---@param db server.Db
---@param ask table
---@param metrics core.PlaceMetrics
---@return string[] ids
local function nearest(db, ask, metrics)
  local ids, seen = {}, {}
  local function gather(each)
    for _, miss in ipairs(place.nearest(db.store, each, MOST_MISSES)) do
      ids[#ids + 1], seen[miss.node] = #ids < MOST_MISSES and not seen[miss.node] and miss.node or nil, true
    end
  end
  gather(ask)
  for _, relaxed in ipairs(not ids[1] and relaxations(ask, metrics) or {}) do
    gather(relaxed)
  end
  if not ids[1] then
    local any = db:scan(state.keys.nodes(), nil, MOST_MISSES)
    gather(tables.merge(ANYWHERE, { cpu = ask.cpu, memory = ask.memory, disk = ask.disk }))
    return ids[1] and ids or tables.map(any, state.keys.last_part)
  end
  return ids
end

--- Counts the nodes that the placer's metrics leave out.
---@param db server.Db
---@param ask table
---@param evaluated integer
---@return table[] rules, integer nodes
local function outer_rules(db, ask, evaluated)
  local function ready(pool)
    return select(2, place.run(db.store, { pool = pool, datacenters = { "*" } })).NodesEvaluated
  end
  local all, anywhere, in_pool = #place.suited(db.store, ANYWHERE), ready("all"), ready(ask.pool)
  local datacenters = table.concat(ask.datacenters or {}, ", ")
  local rules = {
    { Rule = "down, draining or ineligible", Nodes = all - anywhere },
    { Rule = "not in node pool " .. ask.pool, Nodes = anywhere - in_pool },
    { Rule = "not in datacenters " .. datacenters, Nodes = in_pool - evaluated },
  }
  return tables.filter(rules, function(rule)
    return rule.Nodes > 0
  end), all
end

---@param rules table[]
---@param counts table<string, integer>
---@param exhausted boolean
local function add_rules(rules, counts, exhausted)
  local names = tables.keys(counts)
  table.sort(names, function(a, b)
    return counts[a] > counts[b] or counts[a] == counts[b] and a < b
  end)
  for _, name in ipairs(names) do
    rules[#rules + 1] = { Rule = name, Nodes = counts[name], Exhausted = exhausted }
  end
end

--- Tries each group's missing copies in turn, so that a later group finds what the earlier ones leave.
---@param db server.Db
---@param request table
---@return table[] WhyPlacements
function survey.placements(db, request)
  request.Residents = request.Residents or {}
  return tables.map(request.Groups, function(group)
    local ask = ask_of(db, request, group)
    ask.count = math.min(group.Wanted, MOST_COPIES)
    local placements, metrics = place.run(db.store, ask)
    request.Residents[group.Name] = ask.group_on
    for _, found in ipairs(placements) do
      ask.group_on[found.node], ask.job_on[found.node] =
        (ask.group_on[found.node] or 0) + 1, (ask.job_on[found.node] or 0) + 1
    end
    local why = { Group = group.Name, Wanted = group.Wanted, Fit = group.Wanted }
    if #placements == ask.count then
      return why
    end
    why.Fit, why.Nodes, why.Rules = #placements, metrics.NodesEvaluated, {}
    if request.ShowsNodes then
      why.Rules, why.Nodes = outer_rules(db, ask, metrics.NodesEvaluated)
      ask.quotas = require("server.volumes").deduct(ask.quotas, placements)
      why.Misses = tables.map(nearest(db, ask, metrics), function(id)
        return explain(db, group.Name, ask, id)
      end)
    end
    add_rules(why.Rules, metrics.ConstraintFiltered or {}, false)
    add_rules(why.Rules, metrics.DimensionExhausted or {}, true)
    return why
  end)
end

--- Explains one node to one group. The room that this claims would change the next answer, so each has a write.
---@param db server.Db
---@param request table
---@return table? WhyNode
function survey.node(db, request)
  local group = request.Groups[1]
  return state.nodes.contact(db, request.NodeID)
    and explain(db, group.Name, ask_of(db, request, group), request.NodeID)
end

--- The score of the node that a group's next copy would get.
---@param db server.Db
---@param request table
---@return number?
function survey.best_score(db, request)
  local ask = ask_of(db, request, request.Groups[1])
  ask.count = 1
  return (place.run(db.store, ask)[1] or {}).score
end

return survey
