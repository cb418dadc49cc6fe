--- Keeps one group of a system or sysbatch job on every node that suits it.
local names = require("policies.reconcile.names")

local UNSUITED = "alloc not needed as its node no longer meets the job's constraints"
local TAINTED = "alloc not needed as node is tainted"

--- A failed system allocation is not rescheduled, but it is started again when these come.
local FRESH_START = { ["job-register"] = true, ["node-update"] = true }

---@param node table?
---@return boolean
local function is_open(node)
  return node ~= nil
    and node.Status == "ready"
    and node.SchedulingEligibility == "eligible"
    and not node.Drain
end

--- Stops those that must leave, and returns the others by node.
---@param work drover.Work
---@param allocs table[]
---@return table<string, table[]>
local function find_holders(work, allocs)
  local situation, by_node = work.situation, {}
  local job, suited = assert(situation.job), assert(situation.suited)[work.name]
  for _, alloc in ipairs(work:sort_out(allocs, {})) do
    local standing, current = work.standing[alloc], work.effect(alloc) == "none"
    local again = job.Type == "system" and FRESH_START[situation.trigger] and not work.rollout.deployment
    if standing == "lost" or standing == "moving" then
      work:stop(alloc, TAINTED)
    elseif not current and not suited[alloc.NodeID] then
      work:stop(alloc, UNSUITED)
    elseif
      names.index(alloc) >= assert(work.group).Count or standing == "failed" and (again or not current)
    then
      work:stop(alloc, work.NOT_NEEDED)
    else
      work:keep(alloc)
      by_node[alloc.NodeID] = by_node[alloc.NodeID] or {}
      table.insert(by_node[alloc.NodeID], alloc)
    end
  end
  return by_node
end

--- A system job's canaries are a share of its allocations, replaced where they are.
---@param work drover.Work
---@param total integer
---@param outdated integer
---@return integer
local function canaries_wanted(work, total, outdated)
  local group = assert(work.group)
  local state = work.rollout:state_of(group)
  if state then
    return not state.Promoted and state.DesiredCanaries or 0
  end
  return work.rollout:governs(group) and math.min(outdated, (total * group.Update.Canary + 99) // 100) or 0
end

---@param work drover.Work
---@param allocs table[] from old to new
return function(work, allocs)
  local situation, rollout, group = work.situation, work.rollout, assert(work.group)
  local job, suited, by_node =
    assert(situation.job), assert(situation.suited)[work.name], find_holders(work, allocs)
  local holders, outdated, updated, vacancies, healthy, vacated = {}, {}, 0, 0, true, {}
  -- Whoever stopped an allocation follows NextAllocation to its replacement.
  for _, alloc in ipairs(allocs) do
    vacated[alloc.NodeID .. alloc.Name] = alloc.DesiredTransition.Migrate
        and alloc.NextAllocation == ""
        and alloc
      or nil
  end
  for _, id in ipairs(assert(situation.node_order)) do
    local here, open = by_node[id] or {}, is_open(situation.nodes[id])
    for _, alloc in ipairs(here) do
      local effect, standing = work.effect(alloc), work.standing[alloc]
      local runs = standing == "running" or standing == "back"
      holders[#holders + 1] = alloc
      if runs and effect == "in-place" then
        work:update(alloc)
        updated = updated + 1
      elseif runs and effect == "destructive" and open then
        outdated[#outdated + 1] = alloc
      else
        work:count("Ignore")
        healthy = healthy and (effect ~= "none" or (alloc.DeploymentStatus or {}).Healthy == true)
      end
    end
    local name = open and suited[id] and #here < group.Count and names.free(job, group, here)
    for _ = #here + 1, name and group.Count or 0 do
      local fresh = assert(name)()
      -- What `alloc stop` has ended stays so until something else has the job evaluated.
      if not (vacated[id .. fresh] and situation.trigger == "alloc-stop") then
        work:place("Place", { name = fresh, node = id, previous = vacated[id .. fresh] })
        vacancies = vacancies + 1
      end
    end
  end
  if not next(suited) and not holders[1] and group.Count > 0 then
    work:place(nil, { name = names.free(job, group, {})(), probe = true })
  end

  local total = updated + vacancies + #outdated
  local wanted, room = canaries_wanted(work, total, #outdated), rollout:room(group, holders, 0)
  if wanted > 0 then
    local on_trial, tried = rollout:on_trial(group), 0
    for _, alloc in ipairs(holders) do
      tried = tried + (on_trial[alloc.ID] and 1 or 0)
    end
    room = math.min(room, wanted - tried)
  end
  for position, alloc in ipairs(outdated) do
    if position <= room and not rollout.halted then
      local placement =
        { name = alloc.Name, node = alloc.NodeID, previous = alloc, stop_previous = work.UPDATING }
      placement.canary = wanted > 0
      work:place(placement.canary and "Canary" or "DestructiveUpdate", placement)
    else
      work:count("Ignore")
    end
  end
  -- A vacancy that outlasts the deployment's start is a node with no room, which is not waited for.
  rollout:report(group, total, wanted, healthy and updated + #outdated == 0)
end
