--- Turns an evaluation into a plan: reads the job's situation, runs the reconciler on it, and cuts
--- the outcome into slices for the writer.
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
---@field index integer of the snapshot

---@param db server.Db
---@param namespace string
---@param id string
---@return server.Case
function planner.read(db, namespace, id)
  local head = state.jobs.head(db, namespace, id)
  local case = {
    job = head and state.jobs.decode(db, head),
    allocations = state.allocs.of_job(db, namespace, id),
    deployment = state.deployments.latest(db, namespace, id),
    nodes = {},
    versions = {},
    now = sys.now(),
    index = db.index,
  }
  for _, alloc in ipairs(case.allocations) do
    alloc.packed = nil
    if not state.allocs.has_ended(alloc) then
      case.nodes[alloc.NodeID] = case.nodes[alloc.NodeID] or state.nodes.brief(db, alloc.NodeID)
    end
    if not head or alloc.JobIndex ~= head.JobModifyIndex then
      case.versions[alloc.JobIndex] = case.versions[alloc.JobIndex]
        or state.jobs.version(db, namespace, id, alloc.JobIndex)
    end
  end
  return case
end

---@param case server.Case
---@return fun(index: integer): table
local function version_reader(case)
  local decoded = case.job and { [case.job.JobModifyIndex] = case.job } or {}
  return function(index)
    decoded[index] = decoded[index] or assert(schema.type("Job"):unpack(case.versions[index]))
    return decoded[index]
  end
end

---@param job table
---@param version fun(index: integer): table
---@param misfits table<string, true>
---@return fun(alloc: table): string
local function effect_finder(job, version, misfits)
  local known = {}
  return function(alloc)
    if alloc.JobIndex == job.JobModifyIndex then
      return "none"
    elseif misfits[alloc.ID] or alloc.JobCreateIndex ~= job.CreateIndex then
      return "destructive"
    end
    local key = alloc.JobIndex .. alloc.TaskGroup
    known[key] = known[key]
      or require("jobspec.diff").group_effect(version(alloc.JobIndex), job, alloc.TaskGroup)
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

---@param alloc table
---@param fields table
---@return table PlanAlloc
local function seen(alloc, fields)
  fields.ID, fields.AllocModifyIndex = alloc.ID, alloc.AllocModifyIndex
  return fields
end

---@param job table
---@param name string
---@param deployment table?
---@return table PlanGroup
local function plan_group(job, name, deployment)
  local group = assert(tables.find(job.TaskGroups, "Name", name))
  local ask, granted = resources.ask(job, group)
  return {
    Name = name,
    JobVersion = job.Version,
    JobIndex = job.JobModifyIndex,
    DeploymentID = deployment and deployment.TaskGroups[name] and deployment.ID,
    Sticky = group.EphemeralDisk.Sticky,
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
  local job, latest, version = case.job, case.deployment, version_reader(case)
  local ctx = hooks.context({ effect = job and effect_finder(job, version, misfits) })
  ---@type drover.Outcome
  local outcome = hooks.run("reconcile", case, ctx)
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
        JobType = job and job.Type,
        JobIndex = job and job.JobModifyIndex,
        JobCreateIndex = job and job.CreateIndex,
        SeenDeployment = joined and { ID = joined.ID, Status = joined.Status },
        Stop = {},
        Delay = {},
        Groups = {},
      }
    end
    room = room - 1
    return plans[#plans]
  end
  local function group_in_slice(name, index)
    local plan, key = slice(), index .. name
    if not groups[key] then
      groups[key] = plan_group(version(index), name, index == plan.JobIndex and joined or nil)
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
    table.insert(slice().Stop, seen(each.alloc, { Reason = each.reason, Lost = each.lost }))
  end
  for _, each in ipairs(outcome.delay) do
    table.insert(slice().Delay, seen(each.alloc, { RetryAt = each.at }))
  end
  for _, each in ipairs(outcome.place) do
    local previous = each.previous
    table.insert(
      group_in_slice(each.group, previous and each.as_previous and previous.JobIndex or first.JobIndex).Place,
      {
        Name = each.name,
        Canary = each.canary,
        Previous = previous and seen(previous, { Reason = each.stop_previous }),
        RescheduleTracker = each.tracker,
      }
    )
  end
  plans[#plans].Annotations = { DesiredTGUpdates = outcome.counts }
  plans[#plans].Superseded = eval.Superseded
  return plans
end

--- Plans and applies until the writer accepts every slice.
---@param read fun(): server.Case? nil if there is nothing to do
---@param eval table
---@param apply fun(plan: table): table?, string?
---@param whole boolean? make a single slice
---@return table? progress, any annotations_or_problem
function planner.carry_out(read, eval, apply, whole)
  local misfits = {}
  for _ = 1, 20 do
    local case = read()
    if not case then
      return {}
    end
    local outcome, problem
    for _, plan in ipairs(planner.plan(case, eval, misfits, whole and math.maxinteger or SLICE)) do
      plan.Progress = outcome and outcome.Progress or plan.Progress
      outcome, problem = apply(plan)
      if not outcome then
        return nil, problem
      elseif outcome.Stale or outcome.Misfits then
        misfits = tables.merge(misfits, tables.set(outcome.Misfits))
        break
      elseif plan.Annotations then
        return outcome.Progress, plan.Annotations
      end
    end
  end
  return nil, "the job keeps changing while it is planned"
end

return planner
