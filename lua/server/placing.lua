--- Makes the allocations that a plan asks for in one group, on the nodes that `core.place` chooses.
local codec = require("core.codec")
local place = require("core.place")
local resources = require("server.resources")
local schema = require("schema")
local state = require("server.state")
local sys = require("core.sys")
local tables = require("util.tables")

local placing = {}

---@class server.Placing
---@field db server.Db
---@field plan table
---@field group table a PlanGroup
---@field dry boolean? only find the nodes
---@field deployment table?
---@field template table what the group's copies share
---@field write_ports function
---@field node_names table<string, string>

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

---@param work server.Placing
---@param count integer
---@return core.Placement[], core.PlaceMetrics
local function run(work, count)
  local ask, residents = work.group.Ask, work.plan.Progress.Residents or {}
  ask.count, ask.group_on, ask.job_on = count, residents[work.group.Name], nil
  ask.algorithm = work.db.settings.algorithm
  if ask.job_constraints then
    ask.job_on = {}
    for _, on in pairs(residents) do
      for node, copies in pairs(on) do
        ask.job_on[node] = (ask.job_on[node] or 0) + copies
      end
    end
  end
  return place.run(work.db.store, ask)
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
---@param found core.Placement
---@param metrics string packed
---@return string id
local function create(work, wanted, found, metrics)
  local db, node, id = work.db, found.node, sys.uuid()
  placing.count_resident(work.plan, work.group.Name, node, 1)
  if work.dry then
    return id
  end
  work.write_ports(found.ports)
  work.node_names[node] = work.node_names[node] or state.nodes.name(db, node)
  state.allocs.insert(db, work.template, {
    ID = id,
    Name = wanted.Name,
    NodeID = node,
    NodeName = work.node_names[node],
    Score = found.score,
    Granted = found.ports[1] and work.group.Granted,
    Metrics = codec.raw(
      metrics,
      { ScoreMetaData = { { NodeID = node, NormScore = found.score, Scores = found.scores } } }
    ),
    PreviousAllocation = wanted.Previous and wanted.Previous.ID,
    RescheduleTracker = wanted.RescheduleTracker,
    DeploymentStatus = wanted.Canary and { Canary = true } or nil,
  })
  placing.join(db, work.deployment, work.group.Name, wanted.Canary and id or nil)
  return id
end

---@param work server.Placing
---@param metrics table
---@return string
local function pack_metrics(work, metrics)
  metrics.NodePool = work.group.Ask.pool
  return schema.type("AllocMetric"):pack(metrics)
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

---@param work server.Placing
---@param metrics table?
---@param count integer copies that found no node
---@param wanted table the first of them
local function fail(work, metrics, count, wanted)
  local progress, group = work.plan.Progress, work.group
  local failure = progress.Failed[group.Name]
  if not failure then
    failure = assert(metrics)
    failure.NodePool, failure.CoalescedFailures = group.Ask.pool, -1
    failure.ResourcesExhausted = resources.exhausted(group.Granted, failure.DimensionExhausted)
    progress.Failed[group.Name] = failure
  elseif metrics then
    failure.NodesEvaluated = failure.NodesEvaluated + metrics.NodesEvaluated
    failure.NodesExhausted = failure.NodesExhausted + metrics.NodesExhausted
    for dimension, nodes in pairs(metrics.DimensionExhausted or {}) do
      failure.DimensionExhausted = failure.DimensionExhausted or {}
      failure.DimensionExhausted[dimension] = (failure.DimensionExhausted[dimension] or 0) + nodes
    end
  end
  failure.CoalescedFailures = failure.CoalescedFailures + count
  progress.Queued[group.Name] = (progress.Queued[group.Name] or 0) + (wanted.Probe and 0 or count)
end

--- Places the next copy, and with it those after it that are alike.
---@param work server.Placing
---@param first integer
---@return integer tried, integer placed, table metrics
local function place_some(work, first)
  local wanted, count = work.group.Place, 1
  work.group.Ask.only = wanted[first].Node ~= "" and wanted[first].Node or nil
  if wanted[first].Previous then
    local placed, metrics = succeed(work, wanted[first])
    return 1, placed and 1 or 0, metrics
  end
  while
    wanted[first + count]
    and not wanted[first + count].Previous
    and wanted[first + count].Node == wanted[first].Node
  do
    count = count + 1
  end
  local placements, metrics = run(work, count)
  local packed = pack_metrics(work, metrics)
  for position, found in ipairs(placements) do
    create(work, wanted[first + position - 1], found, packed)
  end
  return count, #placements, metrics
end

---@param db server.Db
---@param plan table
---@param group table
---@return table
local function template_of(db, plan, group)
  local template = {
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
    Holding = true,
    Granted = group.Granted,
  }
  template.packed = schema.type("StoredAllocation"):pack(template)
  return template
end

--- Once one copy finds no node, the rest of the group is not tried, unless each has a node of its own.
---@param db server.Db
---@param plan table
---@param group table
---@param dry boolean?
function placing.place(db, plan, group, dry)
  local work = {
    db = db,
    plan = plan,
    group = group,
    dry = dry,
    deployment = group.DeploymentID ~= "" and state.deployments.edit(db, group.DeploymentID) or nil,
    template = not dry and template_of(db, plan, group) or {},
    write_ports = resources.port_writer(group.Ask, group.Granted),
    node_names = {},
  }
  local wanted, position, made = group.Place, 1, 0
  while wanted[position] do
    local tried, placed, metrics = #wanted - position + 1, 0, nil
    if wanted[position].Node ~= "" or not plan.Progress.Failed[group.Name] then
      tried, placed, metrics = place_some(work, position)
    end
    if placed < tried then
      fail(work, metrics, tried - placed, wanted[position])
    end
    position, made = position + tried, made + placed
  end
  if made > 0 and not dry then
    state.summaries.count(db, work.template, nil, "pending", made, made)
  end
end

return placing
