--- Makes the allocations that a plan asks for in one group, on the nodes that `core.place` chooses.
local place = require("core.place")
local preemption = require("server.preemption")
local resources = require("server.resources")
local schema = require("schema")
local state = require("server.state")
local sys = require("core.sys")
local tables = require("util.tables")
local units = require("server.units")

local placing = {}

---@class server.Placing
---@field db server.Db
---@field plan table
---@field group table a PlanGroup
---@field dry boolean? only find the nodes
---@field deployment table?
---@field template table what the group's copies share
---@field write_ports function
---@field granted table what a copy is granted, with the parts that all share already packed
---@field evictable integer? the highest priority that it may evict
---@field holders table<string, table[]> what it may evict, by node
---@field volumes server.Volumes?
---@field quota server.QuotaMeter?
---@field screens core.PlaceQuota[]? from scripts

--- A copy that has its node. One that has evicted others has its ID too.
---@class server.Found: core.Placement
---@field id string?
---@field evicted string[]?

--- Notes that a node has one more, or one fewer, of a group's live allocations.
---@param plan table
---@param group string
---@param node string
---@param change integer
function placing.count_resident(plan, group, node, change)
  local residents = plan.Progress.Residents
  if residents then
    local on = residents[group] or {}
    local count = (on[node] or 0) + change
    residents[group], on[node] = on, count > 0 and count or nil
  end
end

--- Whether a copy depends on where the others are, beyond its own node.
---@param ask table
---@return boolean
local function looks_around(ask)
  return tables.find(ask.job_constraints, "Operand", "distinct_property") ~= nil
    or tables.find(ask.constraints, "Operand", "distinct_property") ~= nil
end

--- Gives the ask the copies that are there. A system job's is asked once for each node, and must not
--- carry them all each time.
---@param work server.Placing
local function tell_residents(work)
  local ask, residents = work.group.Ask, work.plan.Progress.Residents or {}
  local only = ask.only and not looks_around(ask) and ask.only
  local function relevant(on)
    return only and { [only] = on[only] } or on
  end
  ask.group_on, ask.job_on = relevant(residents[work.group.Name] or {}), ask.job_constraints and {}
  for _, on in pairs(ask.job_on and residents or {}) do
    for node, copies in pairs(relevant(on)) do
      ask.job_on[node] = (ask.job_on[node] or 0) + copies
    end
  end
end

--- Claims room for copies, and counts them as residents.
---@param work server.Placing
---@param count integer
---@return server.Found[], core.PlaceMetrics
local function claim(work, count)
  work.group.Ask.count = count
  tell_residents(work)
  local placements, metrics = place.run(work.db.store, work.group.Ask)
  for _, found in ipairs(placements) do
    placing.count_resident(work.plan, work.group.Name, found.node, 1)
  end
  return placements, --[[@as server.Found[] ]]
    metrics
end

--- Adds copies for which others are evicted, on the nodes where that takes the lowest priority.
---@param work server.Placing
---@param count integer
---@param placements server.Found[]
---@return boolean added
local function claim_by_evicting(work, count, placements)
  local ask, before = work.group.Ask, #placements
  tell_residents(work)
  ask.count, ask.evictable = count, work.evictable
  local only, candidates = ask.only, place.run(work.db.store, ask)
  ask.evictable = nil
  for _, candidate in ipairs(candidates) do
    local id = sys.uuid()
    local evicted = preemption.clear(work, candidate.node, id)
    if evicted then
      ask.only = candidate.node
      local found = assert(claim(work, 1)[1], "evicting made no room")
      found.id, found.evicted, placements[#placements + 1] = id, evicted[1] and evicted, found
    end
  end
  ask.only = only
  return #placements > before
end

---@param work server.Placing
---@param count integer
---@return server.Found[] placements fewer than `count` if the rest do not fit
---@return core.PlaceMetrics
local function run(work, count)
  local placements, metrics = claim(work, count)
  local hopeful = work.evictable and metrics.NodesExhausted > 0
  local quotas = work.group.Ask.quotas
  while hopeful and #placements < count do
    work.group.Ask.quotas = quotas and require("server.volumes").deduct(quotas, placements)
    hopeful = claim_by_evicting(work, count - #placements, placements)
  end
  work.group.Ask.quotas = quotas
  return placements, metrics
end

--- Narrows the ask to the nodes that have the next copy's volumes.
---@param work server.Placing
---@param wanted table
---@param previous table?
---@return integer most copies that can be placed before it is done again
local function seek_volumes(work, wanted, previous)
  local residents, most = work.plan.Progress.Residents or {}, math.maxinteger
  if work.volumes then
    work.group.Ask.quotas, most = work.volumes:quotas(wanted, previous, residents[work.group.Name] or {})
    tables.extend(work.group.Ask.quotas, work.screens)
  end
  return most
end

--- Counts an allocation that is placed, or updated in place, in its deployment.
---@param db server.Db
---@param deployment table?
---@param name string of the group
---@param canary string? its ID, if it is one
function placing.join(db, deployment, name, canary)
  local group = deployment and deployment.TaskGroups[name]
  if deployment and group then
    group.PlacedAllocs = group.PlacedAllocs + 1
    group.PlacedCanaries = canary and tables.extend(group.PlacedCanaries or {}, { canary })
      or group.PlacedCanaries
    if group.RequireProgressBy == 0 then
      state.deployments.renew(db, deployment, group)
    end
  end
end

---@param work server.Placing
---@param wanted table a PlanPlacement
---@param found server.Found
---@param template table from `pack_metrics`
---@return string id
local function create(work, wanted, found, template)
  local db, node, id = work.db, found.node, found.id or sys.uuid()
  local uses = work.volumes and work.volumes:take(wanted.Name, node, id)
  if work.quota then
    work.quota:take(found)
  end
  if work.dry then
    return id
  end
  work.write_ports(found.ports)
  if work.group.Ask.bonus then -- the placer adds it to the affinities
    found.scores.script = (work.group.Ask.bonus[node] or 0) / 1e6
    found.scores["node-affinity"] = math.floor(
      (found.scores["node-affinity"] - found.scores.script) * 1e5 + 0.5
    ) / 1e5
  end
  if found.units then
    units.grant(work.group.Granted, work.group.Ask.units, found.units)
  end
  state.allocs.insert(db, template, {
    ID = id,
    Name = wanted.Name,
    NodeID = node,
    NodeName = found.name,
    Score = found.score,
    Granted = work.granted,
    PreemptedAllocations = found.evicted,
    VolumeUses = uses,
    Terms = found.scores,
    PreviousAllocation = wanted.Previous and wanted.Previous.ID,
    RescheduleTracker = wanted.RescheduleTracker,
    DeploymentStatus = wanted.Canary and { Canary = true } or nil,
  })
  placing.join(db, work.deployment, work.group.Name, wanted.Canary and id or nil)
  return id
end

--- Packs the template with the metrics of a run, which its copies share.
---@param work server.Placing
---@param metrics table
---@return table template
local function pack_metrics(work, metrics)
  metrics.NodePool, work.template.Metrics = work.group.Ask.pool, metrics
  work.template.packed = schema.type("StoredAllocation"):pack(work.template)
  return work.template
end

--- Places one copy that follows another. A running predecessor lends it its resources: the node
--- starts the new one only when the old one has ended.
---@param work server.Placing
---@param wanted table
---@return boolean placed, table metrics
local function succeed(work, wanted)
  local db, ask, name = work.db, work.group.Ask, work.group.Name
  local previous, reason = assert(state.allocs.get(db, wanted.Previous.ID)), wanted.Previous.Reason
  local use = previous.Holding and previous.ClientStatus ~= "unknown" and state.allocs.use(previous)
  local leaves = reason ~= "" and state.allocs.is_live(previous) and 1 or 0
  if use then
    place.release(db.store, previous.NodeID, use)
  end
  placing.count_resident(work.plan, name, previous.NodeID, -leaves)
  ask.preferred, ask.penalty = work.group.Sticky and previous.NodeID or nil, {}
  for _, event in ipairs(wanted.RescheduleTracker and wanted.RescheduleTracker.Events or {}) do
    ask.penalty[event.PrevNodeID] = true
  end
  seek_volumes(work, wanted, previous)
  local placements, metrics = run(work, 1)
  local found = placements[1]
  ask.preferred, ask.penalty = nil, nil

  local changes = {}
  if use and found and found.node == previous.NodeID then
    previous.Holding, changes.Holding = false, false
    state.evals.unblock(db)
  elseif use and not work.dry then
    place.claim(db.store, previous.NodeID, use, true)
  end
  if not found then
    placing.count_resident(work.plan, name, previous.NodeID, leaves)
    return false, metrics
  end
  changes.NextAllocation = create(work, wanted, found, pack_metrics(work, metrics))
  if reason ~= "" then
    changes.DesiredStatus, changes.DesiredDescription = "stop", reason
  end
  state.allocs.update(db, previous, changes, reason ~= "")
  return true, metrics
end

--- A system job fails node by node.
---@param sum table
---@param metrics table
local function add_metrics(sum, metrics)
  sum.QuotaExhausted = sum.QuotaExhausted or metrics.QuotaExhausted
  for _, name in ipairs({ "NodesEvaluated", "NodesFiltered", "NodesExhausted" }) do
    sum[name] = sum[name] + metrics[name]
  end
  for _, name in ipairs({ "ClassFiltered", "ConstraintFiltered", "ClassExhausted", "DimensionExhausted" }) do
    for key, nodes in pairs(metrics[name] or {}) do
      sum[name] = sum[name] or {}
      sum[name][key] = (sum[name][key] or 0) + nodes
    end
  end
end

---@param work server.Placing
---@param metrics table?
---@param count integer copies that found no node
---@param wanted table the first of them
local function fail(work, metrics, count, wanted)
  local progress, group = work.plan.Progress, work.group
  local failure = progress.Failed[group.Name]
  work.plan.incomplete = work.plan.incomplete or not wanted.Beside -- a move's replacement is no part of a gang
  if not failure then
    failure = assert(metrics)
    failure.NodePool, failure.CoalescedFailures = group.Ask.pool, -1
    progress.Failed[group.Name] = failure
    if group.Ask.only then
      group.Ask.only = nil
      local _, whole = claim(work, 0)
      failure.NodesInPool, failure.NodesAvailable = whole.NodesInPool, whole.NodesAvailable
    end
  elseif metrics then
    add_metrics(failure, metrics)
  end
  failure.CoalescedFailures = failure.CoalescedFailures + count
  failure.ResourcesExhausted =
    resources.exhausted(group.Granted, failure.DimensionExhausted, failure.CoalescedFailures + 1)
  progress.Queued[group.Name] = (progress.Queued[group.Name] or 0) + (wanted.Probe and 0 or count)
end

--- A system job's deployment counts the nodes that get a copy: not those that have no room when it
--- starts, but those that come later.
---@param work server.Placing
---@param wanted table
---@param tried integer
---@param placed integer
local function retotal(work, wanted, tried, placed)
  local deployment, indexes = assert(work.deployment), work.plan.Progress.Indexes
  local group, previous = deployment.TaskGroups[work.group.Name], wanted.Previous
  if deployment.CreateIndex ~= (indexes and indexes[1] or work.db.index) then
    group.DesiredTotal = group.DesiredTotal + (previous and 0 or placed)
  elseif not previous or previous.Reason == "" then
    group.DesiredTotal = group.DesiredTotal - (tried - placed)
    if group.DesiredTotal == 0 and not work.dry then
      state.deployments.evaluate(work.db, deployment) -- no report of health will
    end
  end
end

--- The metrics of a copy that its namespace's quota has no room for, whatever the nodes have.
---@param work server.Placing
---@param exhausted string[]
---@return table
local function over_quota(work, exhausted)
  local _, metrics = claim(work, 0)
  local nodes = work.group.Ask.only and 1 or metrics.NodesInPool
  return tables.merge(metrics, { QuotaExhausted = exhausted, NodesEvaluated = nodes })
end

--- Places one copy, on a node that `screen` allows.
---@param work server.Placing
---@param wanted table
---@param screen core.PlaceQuota
---@return string? id, string? node, table metrics
local function place_screened(work, wanted, screen)
  if work.quota then
    local room, exhausted = work.quota:room(wanted)
    if exhausted and room == 0 then
      return nil, nil, over_quota(work, exhausted)
    end
  end
  seek_volumes(work, wanted)
  local ask, quotas = work.group.Ask, work.group.Ask.quotas
  ask.quotas = tables.extend({ screen }, quotas)
  local placements, metrics = run(work, 1)
  local found = placements[1]
  ask.quotas = quotas
  return found and create(work, wanted, found, pack_metrics(work, metrics)), found and found.node, metrics
end

--- Places the next copy, and with it those after it that are alike.
---@param work server.Placing
---@param first integer
---@return integer tried, integer placed, table metrics
local function place_some(work, first)
  local wanted, count = work.group.Place, 1
  work.group.Ask.only = wanted[first].Node ~= "" and wanted[first].Node or nil
  if wanted[first].Beside then
    local placed, metrics = require("server.beside")(work, wanted[first], place_screened)
    return 1, placed and 1 or 0, metrics
  end
  local room, exhausted = math.maxinteger, nil
  if work.quota then
    room, exhausted = work.quota:room(wanted[first])
  end
  if exhausted and room == 0 then
    return 1, 0, over_quota(work, exhausted)
  elseif wanted[first].Previous then
    local placed, metrics = succeed(work, wanted[first])
    return 1, placed and 1 or 0, metrics
  end
  local most = math.min(room, seek_volumes(work, wanted[first]))
  while
    count < most
    and wanted[first + count]
    and not wanted[first + count].Previous
    and wanted[first + count].Node == wanted[first].Node
  do
    count = count + 1
  end
  local placements, metrics = run(work, count)
  local template = pack_metrics(work, metrics)
  for position, found in ipairs(placements) do
    create(work, wanted[first + position - 1], found, template)
  end
  return count, #placements, metrics
end

---@param db server.Db
---@param plan table
---@param group table
---@return table
local function template_of(db, plan, group)
  return {
    Namespace = plan.Namespace,
    EvalID = plan.EvalID,
    JobID = plan.JobID,
    TaskGroup = group.Name,
    DesiredStatus = "run",
    ClientStatus = "pending",
    DeploymentID = group.DeploymentID,
    CreateIndex = db.index,
    ModifyIndex = db.index,
    AllocModifyIndex = db.index,
    CreateTime = db.now,
    ModifyTime = db.now,
    JobType = plan.JobType,
    JobPriority = plan.JobPriority,
    JobVersion = group.JobVersion,
    JobIndex = group.JobIndex,
    JobCreateIndex = plan.JobCreateIndex,
    SigningKeyID = state.keyring.active_id(db),
    Holding = true,
  }
end

--- Gives the ask what scripts have said. A node that has joined since then must wait for their verdict.
---@param db server.Db
---@param group table
---@return core.PlaceQuota[] screens
local function heed_scripts(db, group)
  local rating = group.Rating
  local screens = tables.extend({}, rating.Screens)
  if rating.Seen and db.store:table_index(state.keys.nodes():byte()) > rating.NodesIndex then
    local seen = {}
    for _, id in ipairs(rating.Seen) do
      seen[id] = math.maxinteger
    end
    screens[#screens + 1] = { reason = "too new for scripts to have seen", nodes = seen }
    state.evals.unblock(db)
  end
  group.Ask.quotas, group.Ask.bonus = screens, rating.Bonus
  return screens
end

--- Once one copy finds no node, the rest of the group is not tried, unless each has a node, or volumes, of its own.
---@param db server.Db
---@param plan table
---@param group table
---@param dry boolean?
function placing.place(db, plan, group, dry)
  local rules = state.scheduling.rules(db, group.Ask.pool, plan.JobType)
  group.Ask.algorithm, group.Ask.priority = rules.algorithm, plan.JobPriority
  for _, task in pairs(rules.oversubscribes and {} or group.Granted.Tasks) do
    task.Memory.MemoryMaxMB = 0
  end
  local evictable = plan.JobPriority - preemption.GAP
  local work = {
    db = db,
    plan = plan,
    group = group,
    dry = dry,
    deployment = group.DeploymentID ~= "" and state.deployments.edit(db, group.DeploymentID) or nil,
    template = not dry and template_of(db, plan, group) or {},
    write_ports = resources.port_writer(group.Ask, group.Granted),
    granted = resources.prepacked(group.Ask, group.Granted),
    screens = group.Rating and heed_scripts(db, group),
    evictable = rules.preempts and evictable > 0 and evictable or nil,
    holders = {},
    quota = state.quotas.meter(db, plan.Namespace, group),
    volumes = group.Ask.volumes and require("server.volumes").of_group(db, plan, group),
  }
  local wanted, position, made = group.Place, 1, 0
  while wanted[position] do
    local tried, placed, metrics = #wanted - position + 1, 0, nil
    if wanted[position].Node ~= "" or not plan.Progress.Failed[group.Name] then
      tried, placed, metrics = place_some(work, position)
    elseif work.volumes and work.volumes.differ then
      tried, placed = place_some(work, position)
    end
    if placed < tried then
      fail(work, metrics, tried - placed, wanted[position])
    end
    if work.deployment and wanted[position].Node ~= "" then
      retotal(work, wanted[position], tried, placed)
    end
    position, made = position + tried, made + placed
  end
  if made > 0 and not dry then
    state.summaries.count(db, work.template, nil, "pending", made, made)
  end
end

return placing
