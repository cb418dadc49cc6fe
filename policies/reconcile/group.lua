--- Brings one group to its count and version.
local names = require("policies.reconcile.names")
local reschedule = require("policies.reconcile.reschedule")
local standing_of = require("policies.reconcile.standing")

local NOT_NEEDED = "alloc not needed due to job update"
local LOST = "alloc is lost since its node is down"
local MOVING = "alloc is being migrated"
local UPDATING = "alloc is being updated due to job update"
local RESCHEDULED = "alloc was rescheduled because it failed"

--- A reschedule that is due this soon is not worth an evaluation of its own.
local SOON = 1000000000

---@class drover.GroupWork
---@field situation drover.Situation
---@field outcome drover.Outcome
---@field rollout drover.Rollout
---@field effect fun(alloc: table): string
---@field name string
---@field group table? nil if the job is stopped, or no longer has it
---@field counts table<string, integer>?
---@field standing table<table, drover.Standing>?

---@param work drover.GroupWork
---@param kind string
local function count(work, kind)
  work.counts[kind] = (work.counts[kind] or 0) + 1
end

---@param work drover.GroupWork
---@param alloc table
---@param reason string
---@param kind string?
local function stop(work, alloc, reason, kind)
  local standing = work.standing[alloc]
  local lost = standing == "lost" or standing == "abandoned"
  if standing ~= "done" then
    table.insert(work.outcome.stop, { alloc = alloc, reason = lost and LOST or reason, lost = lost })
    count(work, kind or "Stop")
  end
end

---@param work drover.GroupWork
---@param kind string?
---@param placement table
local function place(work, kind, placement)
  placement.group = work.name
  table.insert(work.outcome.place, placement)
  if kind then
    count(work, kind)
  end
end

--- Stops what has no future, and returns the canaries on trial and the others that hold a place.
---@param work drover.GroupWork
---@param allocs table[]
---@return table[] holders, table[] canaries
local function sort_out(work, allocs)
  local situation, holders, canaries, on_trial = work.situation, {}, {}, {}
  local state = work.group and work.rollout:state_of(work.group)
  for _, id in ipairs(state and not state.Promoted and state.PlacedCanaries or {}) do
    on_trial[id] = true
  end
  for _, alloc in ipairs(allocs) do
    local standing = standing_of(alloc, situation.nodes[alloc.NodeID], situation.job)
    work.standing[alloc] = standing
    if
      standing == "abandoned" or standing ~= "gone" and (not work.group or work.rollout.rejected[alloc.ID])
    then
      stop(work, alloc, NOT_NEEDED)
    elseif standing ~= "gone" then
      table.insert(on_trial[alloc.ID] and canaries or holders, alloc)
    end
  end
  return holders, canaries
end

--- Replaces an allocation that is lost, is moving, or has failed and is due.
---@param work drover.GroupWork
---@param alloc table
---@param placement table what the replacement is to have, beside its name and predecessor
---@return boolean replaced
local function replace(work, alloc, placement)
  local standing, now, deployment = work.standing[alloc], work.situation.now, work.rollout.deployment
  placement.name, placement.previous = alloc.Name, alloc
  if standing == "lost" or standing == "moving" then
    stop(work, alloc, MOVING, standing == "moving" and "Migrate" or nil)
    place(work, standing == "lost" and "Place" or nil, placement)
    return true
  end
  local policy = assert(work.group).ReschedulePolicy
  local held = work.rollout.halted and deployment and alloc.DeploymentID == deployment.ID
  local at = standing == "failed"
    and (not held or alloc.DesiredTransition.ForceReschedule)
    and reschedule.time(policy, alloc)
  if at and at <= now + SOON then
    placement.stop_previous, placement.tracker = RESCHEDULED, reschedule.tracker(policy, alloc, now)
    place(work, "Place", placement)
    count(work, "RescheduleNow")
    return true
  elseif at and alloc.FollowupEvalID == "" then
    table.insert(work.outcome.delay, { alloc = alloc, at = at })
    count(work, "RescheduleLater")
  end
  return false
end

--- How many more allocations may be replaced before some turn healthy.
---@param work drover.GroupWork
---@param holders table[]
---@return integer
local function room_to_update(work, holders)
  local group, deployment = assert(work.group), work.rollout.deployment
  if not work.rollout:governs(group) then
    return #holders
  end
  local room = group.Update.MaxParallel
  for _, alloc in ipairs(deployment and holders or {}) do
    if alloc.DeploymentID == assert(deployment).ID then
      local healthy = alloc.DeploymentStatus and alloc.DeploymentStatus.Healthy
      room = healthy == false and 0 or healthy and room or room - 1
    end
  end
  return room
end

---@param work drover.GroupWork
---@param holders table[]
---@return integer canaries that the group wants before it goes on
local function canaries_wanted(work, holders)
  local group = assert(work.group)
  local state = work.rollout:state_of(group)
  if state then
    return not state.Promoted and state.DesiredCanaries or 0
  end
  for _, alloc in ipairs(work.rollout:governs(group) and group.Update.Canary > 0 and holders or {}) do
    if work.effect(alloc) == "destructive" then
      return group.Update.Canary
    end
  end
  return 0
end

---@param work drover.GroupWork
---@param allocs table[]
return function(work, allocs)
  work.counts, work.standing = {}, {}
  local outcome, rollout, group = work.outcome, work.rollout, work.group
  local holders, canaries = sort_out(work, allocs)
  outcome.counts[work.name] = (group or next(work.counts)) and work.counts or nil
  if not group then
    return
  end
  local job, placed_before, surplus = assert(work.situation.job), #outcome.place, nil
  holders, surplus = names.trim(holders, group.Count, function(alloc)
    return work.standing[alloc] == "lost" or work.standing[alloc] == "moving"
  end)
  for _, alloc in ipairs(surplus) do
    stop(work, alloc, NOT_NEEDED)
  end

  -- While canaries are on trial, or the deployment is halted, the old version carries the load.
  local wanted = canaries_wanted(work, holders)
  local held_back = wanted > 0 or rollout.halted
  local outdated, joining = {}, 0
  for _, alloc in ipairs(holders) do
    local effect = work.effect(alloc)
    local old = effect == "destructive"
    if not replace(work, alloc, { as_previous = old and held_back }) then
      if old and work.standing[alloc] ~= "done" then
        outdated[#outdated + 1] = alloc
      elseif effect == "in-place" and work.standing[alloc] == "running" then
        table.insert(outcome.update, alloc)
        count(work, "InPlaceUpdate")
      else
        count(work, "Ignore")
        joining = joining - 1
      end
    end
    joining = joining + 1
  end

  for _, alloc in ipairs(canaries) do
    if not replace(work, alloc, { canary = true }) then
      count(work, "Ignore")
    end
  end
  local canary_name = names.free(job, group, canaries)
  for _ = #canaries + 1, rollout.halted and 0 or wanted do
    place(work, "Canary", { name = canary_name(), canary = true })
  end

  local missing, name = group.Count - #holders, names.free(job, group, holders)
  for _ = 1, held_back and 0 or missing do
    place(work, "Place", { name = name() })
  end

  local room = held_back and 0 or room_to_update(work, holders)
  room = rollout:governs(group) and room - (#outcome.place - placed_before) or room
  table.sort(outdated, function(a, b)
    return names.index(a) < names.index(b)
  end)
  for position, alloc in ipairs(outdated) do
    if position <= room then
      place(work, "DestructiveUpdate", { name = alloc.Name, previous = alloc, stop_previous = UPDATING })
    else
      count(work, "Ignore")
    end
  end

  local settled = #outcome.place == placed_before
    and missing == 0
    and not outdated[1]
    and not work.counts.InPlaceUpdate
  rollout:report(group, joining + missing, wanted, settled)
end
