--- Turns an evaluation into a plan: reads the job's situation, runs the reconciler on it, and cuts
--- the outcome into slices for the writer.
local crowding = require("server.crowding")
local hooks = require("hooks")
local resources = require("server.resources")
local schema = require("schema")
local state = require("server.state")
local sys = require("core.sys")
local tables = require("util.tables")

local planner = {}

--- Changes in one write, so that a large job does not hold up the others.
local SLICE = 1000

---@class server.Case: drover.Situation
---@field versions table<integer, string> the packed job of each JobIndex in use
---@field crowded table<string, true> allocations that the job's distinct_* constraints no longer allow
---@field index integer of the snapshot
---@field scripts table<string, table[]> by hook
---@field waiting string? why a script holds the job back, once it is planned
---@field steering server.Steering? if any of those has a say

---@param db server.Db
---@param namespace string
---@param id string
---@param revise (fun(db: server.Db, case: server.Case))? puts in a job that is not stored
---@return server.Case
function planner.read(db, namespace, id, revise)
  local head = state.jobs.head(db, namespace, id)
  local case = {
    job = head and state.jobs.decode(db, head),
    allocations = state.allocs.of_job(db, namespace, id),
    deployment = state.deployments.latest(db, namespace, id),
    nodes = {},
    versions = {},
    now = db.now or sys.now(),
    index = db.index,
    scripts = state.scripts.by_hook(db, namespace),
  }
  for _, alloc in ipairs(case.allocations) do
    alloc.packed = nil
    if not state.allocs.has_ended(alloc) or alloc.JobType:find("^sys") then
      case.nodes[alloc.NodeID] = case.nodes[alloc.NodeID] or state.nodes.brief(db, alloc.NodeID)
    end
    if not head or alloc.JobIndex ~= head.JobModifyIndex then
      case.versions[alloc.JobIndex] = case.versions[alloc.JobIndex]
        or state.jobs.version(db, namespace, id, alloc.JobIndex)
    end
  end
  if db:has_any(state.keys.open_moves(namespace, id)) then
    case.moves = require("server.state.moves").by_alloc(db, namespace, id)
  end
  if revise then
    revise(db, case)
  elseif case.job and (case.job.Dependencies or case.job.Queue) then
    local holds = require("server.state.holds")
    case.held = holds.reason(holds.get(db, namespace, id))
  end
  case.crowded = case.job and next(case.versions) and crowding(db, case.job, case.allocations) or {}
  return case
end

--- Adds what a system job needs: the nodes that suit each group.
---@param case server.Case
---@param find fun(asks: table<string, table>): table?, string? runs Leader.FindSuited
---@return true?, string?
local function add_suited_nodes(case, find)
  local job, asks = case.job, {}
  if not job or job.Stop or job.Type ~= "system" and job.Type ~= "sysbatch" then
    return true
  end
  for _, group in ipairs(job.TaskGroups) do
    asks[group.Name] = resources.ask(job, group)
  end
  local reply, problem = find(asks)
  if not reply then
    return nil, problem
  end
  case.suited = {}
  for name in pairs(asks) do
    case.suited[name] = tables.set(reply.Suited[name])
  end
  for _, node in ipairs(reply.Nodes or {}) do
    case.nodes[node.ID] = case.nodes[node.ID] or node
  end
  case.node_order = tables.keys(case.nodes)
  return true
end

--- Finds a version of the job with only one of its groups, so that no cost grows with their number.
---@alias server.Narrower fun(index: integer, group: string): table

---@param case server.Case
---@return server.Narrower
local function narrower(case)
  local jobs, groups = case.job and { [case.job.JobModifyIndex] = case.job } or {}, {}
  return function(index, name)
    if not groups[index] then
      jobs[index], groups[index] = jobs[index] or assert(schema.type("Job"):unpack(case.versions[index])), {}
      for _, group in ipairs(jobs[index].TaskGroups) do
        groups[index][group.Name] = group
      end
    end
    return tables.merge(jobs[index], { TaskGroups = { groups[index][name] } })
  end
end

---@param job table
---@param narrow server.Narrower
---@param misfits table<string, true>
---@return fun(alloc: table): string
local function effect_finder(job, narrow, misfits)
  local known = {}
  return function(alloc)
    if alloc.JobIndex == job.JobModifyIndex then
      return "none"
    elseif misfits[alloc.ID] or alloc.JobCreateIndex ~= job.CreateIndex then
      return "destructive"
    end
    local name, key = alloc.TaskGroup, alloc.JobIndex .. " " .. alloc.TaskGroup
    known[key] = known[key]
      or require("jobspec.diff").group_effect(
        narrow(alloc.JobIndex, name),
        narrow(job.JobModifyIndex, name),
        name
      )
    return known[key] == "destructive" and "destructive" or "in-place"
  end
end

---@param case server.Case
---@return table<string, table<string, integer>>
local function residents_of(case)
  local residents = {}
  for _, alloc in ipairs(case.allocations) do
    if state.allocs.is_live(alloc) then
      local on = residents[alloc.TaskGroup] or {}
      residents[alloc.TaskGroup], on[alloc.NodeID] = on, (on[alloc.NodeID] or 0) + 1
    end
  end
  return residents
end
planner.residents = residents_of

---@param alloc table
---@param fields table
---@return table PlanAlloc
local function seen(alloc, fields)
  fields.ID, fields.AllocModifyIndex = alloc.ID, alloc.AllocModifyIndex
  return fields
end

--- As `seen`, for a change that follows from its node being in or out of touch.
---@param case server.Case
---@param alloc table
---@param fields table
---@return table PlanAlloc
local function seen_with_node(case, alloc, fields)
  local node = case.nodes[alloc.NodeID]
  fields.NodeStatus, fields.ClientStatus = node and node.Status or "purged", alloc.ClientStatus
  return seen(alloc, fields)
end

---@param job table with one group
---@param deployment table?
---@return table PlanGroup
local function plan_group(job, deployment)
  local group = job.TaskGroups[1]
  local name = group.Name
  local ask, granted = resources.ask(job, group)
  return {
    Name = name,
    JobVersion = job.Version,
    JobIndex = job.JobModifyIndex,
    DeploymentID = deployment and deployment.TaskGroups[name] and deployment.ID,
    Sticky = group.EphemeralDisk.Sticky or group.EphemeralDisk.Migrate,
    Ask = ask,
    Granted = granted,
    Place = {},
    Update = {},
  }
end

---@param job table
---@param eval table
---@param deployment table
---@return table
local function complete_deployment(job, eval, deployment)
  return tables.merge(deployment, {
    ID = sys.uuid(),
    Namespace = job.Namespace,
    JobID = job.ID,
    JobVersion = job.Version,
    JobModifyIndex = job.ModifyIndex,
    JobSpecModifyIndex = job.JobModifyIndex,
    JobCreateIndex = job.CreateIndex,
    EvalPriority = eval.Priority,
  })
end

--- The slices of the plan, in order. Each is to be given the `Progress` that the last one returned.
---@param case server.Case
---@param eval table an EvalTicket
---@param misfits table<string, true> allocations that cannot be updated where they are
---@param most integer changes in a slice
---@return table[] plans
function planner.plan(case, eval, misfits, most)
  local job, latest, narrow = case.job, case.deployment, narrower(case)
  local effect = job and effect_finder(job, narrow, tables.merge(misfits, case.crowded))
  local ctx = hooks.context({
    effect = function(_, alloc)
      return assert(effect)(alloc)
    end,
  })
  ---@type drover.Outcome
  local outcome = hooks.run("reconcile", case, ctx)
  outcome = case.steering and case.steering:reconcile(outcome, assert(effect)) or outcome
  local created = outcome.new_deployment and complete_deployment(assert(job), eval, outcome.new_deployment)
  local joined = outcome.deploying and (created or latest) or nil

  local plans, room, groups = {}, 0, {}
  --- The slice that has room for one more change.
  local function slice()
    if room == 0 then
      room, groups = most, {}
      plans[#plans + 1] = {
        EvalID = eval.ID,
        SnapshotIndex = case.index,
        Namespace = eval.Namespace,
        JobID = eval.JobID,
        Now = case.now,
        JobType = job and job.Type,
        JobPriority = job and job.Priority,
        JobIndex = job and job.JobModifyIndex,
        JobCreateIndex = job and job.CreateIndex,
        Gated = job and (job.Dependencies or job.Queue) ~= nil,
        SeenDeployment = joined and { ID = joined.ID, Status = joined.Status },
        Stop = {},
        Delay = {},
        Contact = {},
        Groups = {},
      }
    end
    room = room - 1
    return plans[#plans]
  end
  local function group_in_slice(name, index)
    local plan, key = slice(), index .. " " .. name
    if not groups[key] then
      groups[key] = plan_group(narrow(index, name), index == plan.JobIndex and joined or nil)
      table.insert(plan.Groups, groups[key])
    end
    return groups[key]
  end

  local first = slice()
  first.SeenDeployment = latest and { ID = latest.ID, Status = latest.Status }
  first.NewDeployment, first.DeploymentStatus = created, outcome.deployment_status
  first.Progress = { Residents = outcome.place[1] and residents_of(case) }
  for _, alloc in ipairs(outcome.update) do
    table.insert(group_in_slice(alloc.TaskGroup, first.JobIndex).Update, seen(alloc, {}))
  end
  for _, each in ipairs(outcome.stop) do
    local fields = { Reason = each.reason, Lost = each.lost }
    table.insert(
      slice().Stop,
      each.lost and seen_with_node(case, each.alloc, fields) or seen(each.alloc, fields)
    )
  end
  for _, each in ipairs(outcome.contact) do
    table.insert(
      slice().Contact,
      seen_with_node(case, each.alloc, { Known = each.known, RetryAt = each.expires })
    )
  end
  for _, each in ipairs(outcome.delay) do
    table.insert(slice().Delay, seen(each.alloc, { RetryAt = each.at }))
  end
  for _, each in ipairs(outcome.moves) do
    local plan = slice()
    plan.Moves =
      tables.extend(plan.Moves or {}, { seen(each.alloc, { Reason = each.reason, Refused = each.refused }) })
  end
  room = outcome.gang and math.maxinteger or room
  for _, each in ipairs(outcome.place) do
    local previous = each.previous
    local index = previous and each.as_previous and previous.JobIndex or first.JobIndex
    local group = group_in_slice(each.group, index)
    if case.steering and not group.Place[1] then
      group.Rating = case.steering:rate(narrow(index, each.group))
    end
    table.insert(group.Place, {
      Name = each.name,
      Canary = each.canary,
      Node = each.node,
      Probe = each.probe,
      Beside = each.beside,
      Previous = previous and seen(previous, { Reason = each.stop_previous }),
      RescheduleTracker = each.tracker,
    })
  end
  plans[#plans].Annotations = { DesiredTGUpdates = outcome.counts }
  plans[#plans].Superseded, plans[#plans].Waiting = eval.Superseded, outcome.waiting
  plans[#plans].Gang, plans[#plans].Held = outcome.gang, case.held ~= nil
  case.waiting = outcome.waiting
  return plans
end

--- Plans and applies until the writer accepts every slice.
---@param read fun(): server.Case? nil if there is nothing to do
---@param eval table
---@param write fun(method: string, request: table): table?, string?
---@param dry boolean? only try it, as a single slice
---@param server server.Access? for scripts
---@return table? progress, any annotations_or_problem
function planner.carry_out(read, eval, write, dry, server)
  local misfits = {}
  for _ = 1, 20 do
    local case = read()
    if not case then
      return {}
    end
    case.trigger = eval.TriggeredBy
    local outcome
    local ok, problem = add_suited_nodes(case, function(asks)
      return write("Leader.FindSuited", { Asks = asks })
    end)
    if not ok then
      return nil, problem
    end
    local scripts = case.job and not (case.job.Stop or case.held) and case.scripts
    if server and scripts and (scripts.reconcile or scripts.filter_node or scripts.score_node) then
      case.steering = require("server.scripts.steering").new(server, case, scripts)
      case.steering:narrow_suited()
    end
    for _, plan in ipairs(planner.plan(case, eval, misfits, dry and math.maxinteger or SLICE)) do
      plan.Progress = outcome and outcome.Progress or plan.Progress
      outcome, problem = write(dry and "Leader.TryPlan" or "Leader.ApplyPlan", plan)
      if outcome and outcome.UndoneAt > 0 then
        outcome, problem =
          write("Leader.ApplyPlan", require("server.gangs").without_placements(plan, outcome))
      end
      if not outcome then
        return nil, problem
      elseif outcome.Stale or outcome.Misfits then
        misfits = tables.merge(misfits, tables.set(outcome.Misfits))
        break
      elseif plan.Annotations then
        return outcome.Progress, outcome.Annotations or plan.Annotations
      end
    end
  end
  return nil, "the job keeps changing while it is planned"
end

return planner
