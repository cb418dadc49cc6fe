--- Compares a job with its allocations, and says what to place, stop and update. It is pure: the
--- time is an input, and running it again on its own outcome changes nothing.
local Work = require("policies.reconcile.work")
local on_each_node = require("policies.reconcile.system")
local to_count = require("policies.reconcile.group")
local rollout = require("policies.reconcile.rollout")

---@class drover.Situation
---@field job table? nil if it has been purged
---@field allocations table[] from old to new
---@field nodes table<string, table> those of the allocations, by ID; a purged one is absent
---@field deployment table? the job's latest
---@field now integer nanoseconds
---@field trigger string why the job is evaluated
---@field held string? why its dependencies or its queue keep it from starting
---@field suited table<string, table<string, true>>? for a system job: by group, the nodes that meet its constraints
---@field node_order string[]? for a system job: the IDs of `nodes`, which holds the suited ones too
---@field moves table<string, table>? the open Moves, by the IDs of the allocations that are to leave

---@class drover.Placement
---@field group string
---@field name string
---@field canary boolean?
---@field previous table? the allocation that it follows
---@field stop_previous string? stop that one, for this reason, only if this one finds a node
---@field beside boolean? that one is moving, and goes on running
---@field as_previous boolean? run that one's version of the job
---@field tracker table? a RescheduleTracker
---@field node string? the only node that will do
---@field probe boolean? it is only to find out why no node suits, and does not wait for one

---@class drover.Outcome
---@field place drover.Placement[]
---@field update table[] allocations to move to the job's version as they run
---@field stop { alloc: table, reason: string, lost: boolean? }[]
---@field delay { alloc: table, at: integer }[] allocations to look at again
---@field contact { alloc: table, known: boolean?, expires: integer? }[] those that become unknown, or known again
---@field moves { alloc: table, reason: string, refused: boolean? }[] why moves have not started
---@field counts table<string, table> a DesiredUpdates for each group
---@field new_deployment table?
---@field deployment_status { Status: string, Description: string }? for the latest one
---@field deploying boolean? what is placed and updated joins the new deployment, or else the latest
---@field waiting string? why the job is held back
---@field gang boolean? nothing is placed unless all of `place` is

--- Stops what is left of a purged job of the same ID, which a job that is held back does not replace.
---@param situation drover.Situation
---@param outcome drover.Outcome
---@return table[] allocations the job's own
local function stop_strangers(situation, outcome)
  local own, strangers = {}, {}
  for _, alloc in ipairs(situation.allocations) do
    table.insert(alloc.JobCreateIndex == assert(situation.job).CreateIndex and own or strangers, alloc)
  end
  Work.new({ situation = situation, outcome = outcome }):sort_out(strangers, {})
  return own
end

---@param situation drover.Situation
---@param ctx table
---@return drover.Outcome
local function reconcile(situation, ctx)
  local outcome = { place = {}, update = {}, stop = {}, delay = {}, contact = {}, moves = {}, counts = {} }
  local job = situation.job
  local names, groups, members = {}, {}, {}
  for _, group in ipairs(job and not job.Stop and job.TaskGroups or {}) do
    names[#names + 1], groups[group.Name], members[group.Name] = group.Name, group, {}
  end
  for _, alloc in ipairs(situation.held and stop_strangers(situation, outcome) or situation.allocations) do
    if not members[alloc.TaskGroup] then
      names[#names + 1], members[alloc.TaskGroup] = alloc.TaskGroup, {}
    end
    table.insert(members[alloc.TaskGroup], alloc)
  end

  local function effect(alloc)
    return ctx:effect(alloc)
  end
  local progress = rollout.begin(situation, outcome)
  local everywhere = job and (job.Type == "system" or job.Type == "sysbatch")
  for _, name in ipairs(names) do
    local work = Work.new({
      situation = situation,
      outcome = outcome,
      rollout = progress,
      effect = effect,
      name = name,
      group = groups[name],
    })
    if work.group then
      (everywhere and on_each_node or to_count)(work, members[name])
    else
      work:sort_out(members[name], {})
    end
    outcome.counts[name] = (work.group or next(work.counts)) and work.counts or nil
  end
  progress:finish()
  if situation.held then
    outcome.place, outcome.new_deployment, outcome.deploying, outcome.waiting = {}, nil, nil, situation.held
  end
  outcome.gang = job and job.Gang and job.Gang.Enabled or nil
  return outcome
end

return {
  name = "reconcile",
  api = 1,
  summary = "Keeps each group of a job at its count and version.",
  hooks = { reconcile = reconcile },
}
