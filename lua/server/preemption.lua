--- Evicting allocations of a lower priority, to make room for a copy that has none.
local keys = require("server.state.keys")
local place = require("core.place")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")

local preemption = {}

--- How much lower a priority must be, so that jobs of about the same one do not chase each other.
preemption.GAP = 10

--- What other jobs' allocations hold on a node, if they may be evicted or are ending anyway.
---@param work server.Placing
---@param node string
---@return table[] uses each with its `alloc`
local function holders_on(work, node)
  local plan, holders = work.plan, work.holders[node]
  if not holders then
    holders = {}
    for _, alloc in ipairs(state.allocs.of_node(work.db, node)) do
      local other = alloc.JobID ~= plan.JobID or alloc.Namespace ~= plan.Namespace
      local leaving = alloc.DesiredStatus ~= "run"
      if other and alloc.Holding and (leaving or alloc.JobPriority <= plan.JobPriority - preemption.GAP) then
        holders[#holders + 1] = tables.merge(state.allocs.use(alloc), { alloc = alloc, leaving = leaving })
      end
    end
  end
  work.holders[node] = tables.filter(holders, function(holder)
    return holder.alloc.Holding
  end)
  return work.holders[node]
end

---@param work server.Placing
---@param alloc table
---@param successor string
local function evict(work, alloc, successor)
  local db, progress, group = work.db, work.plan.Progress, work.group.Name
  local stub = assert(schema.type("AllocListStub"):unpack(alloc.packed))
  stub.TaskStates = nil
  progress.Preempted, progress.Preemptions =
    tables.extend(progress.Preempted or {}, { stub }), progress.Preemptions or {}
  progress.Preemptions[group] = (progress.Preemptions[group] or 0) + 1
  state.allocs.update(db, alloc, {
    DesiredStatus = "evict",
    DesiredDescription = "Preempted by alloc ID " .. successor,
    PreemptedByAllocation = successor,
    Holding = false,
  }, true)
  local name = "preemption " .. keys.jobs(alloc.Namespace, alloc.JobID)
  db.edits[name] = db.edits[name] or state.evals.create(db, state.allocs.job_of(db, alloc), "preemption")
end

--- Frees what one copy needs on a node, if that can be done.
---@param work server.Placing
---@param node string
---@param successor string the ID that the copy is to have
---@return string[]? ids of those that must end before it starts
function preemption.clear(work, node, successor)
  local victims = place.victims(work.db.store, node, work.group.Ask, holders_on(work, node))
  return victims
    and tables.map(victims, function(victim)
      if victim.leaving then
        state.allocs.update(work.db, victim.alloc, { Holding = false })
      else
        evict(work, victim.alloc, successor)
      end
      return victim.alloc.ID
    end)
end

--- Adds what a whole plan has evicted to its annotations.
---@param plan table its last slice
function preemption.annotate(plan)
  local annotations = plan.Annotations
  annotations.PreemptedAllocs = plan.Progress.Preempted
  for group, count in pairs(plan.Progress.Preemptions or {}) do
    ((annotations.DesiredTGUpdates or {})[group] or {}).Preemptions = count
  end
end

return preemption
