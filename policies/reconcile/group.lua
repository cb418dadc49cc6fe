--- Brings one group of a service or batch job to its count and version.
local names = require("policies.reconcile.names")
local reconnect = require("policies.reconcile.reconnect")
local reschedule = require("policies.reconcile.reschedule")

local RESCHEDULED = "alloc was rescheduled because it failed"

--- A reschedule that is due this soon is not worth an evaluation of its own.
local SOON = 1000000000

--- What cannot be updated where it is, or at all.
local LEFT_ALONE = { done = true, cooling = true, unknown = true }

--- Replaces one that has failed, is unknown or was dismissed, if its time has come.
---@param work drover.Work
---@param alloc table
---@param placement table
---@return boolean replaced
local function retry(work, alloc, placement)
  local group, now, deployment = assert(work.group), work.situation.now, work.rollout.deployment
  local failed, policy = work.standing[alloc] == "failed", group.ReschedulePolicy
  local since = failed and alloc.EndTime or alloc.ClientStatus == "unknown" and alloc.UnknownSince or now
  local held = work.rollout.halted and deployment and alloc.DeploymentID == deployment.ID
  local unknown = work.standing[alloc] == "unknown"
  if unknown and work.situation.nodes[alloc.NodeID].Status == "ready" then
    return false -- its node is back, and about to say whether it runs
  end
  local at = alloc.DesiredTransition.ForceReschedule and now
    or not (failed or unknown) and alloc.RetryAt > 0 and alloc.RetryAt
    or not (failed and held or unknown and group.Disconnect.Replace == false)
      and reschedule.time(policy, alloc, since)
  if at and at <= now + SOON then
    placement.stop_previous, placement.tracker =
      failed and RESCHEDULED or nil, reschedule.tracker(policy, alloc, since, now)
    work:place("Place", placement)
    work:count("RescheduleNow")
    return true
  elseif at and alloc.RetryAt ~= at then
    work:delay(alloc, at)
    work:count("RescheduleLater")
  end
  return false
end

--- Replaces one that is lost or moving, unless the group says not to, or not yet.
---@param work drover.Work
---@param alloc table
---@param placement table
---@return boolean replaced
local function relocate(work, alloc, placement)
  local moving, rules = work.standing[alloc] == "moving", assert(work.group).Disconnect
  work:stop(alloc, work.MOVING, moving and "Migrate" or nil)
  local asked = alloc.DesiredTransition
  if
    moving
    and asked.Reschedule
    and not asked.MigrateDisablePlacement
    and work.situation.job.Type == "batch"
    and work.effect(alloc) == "none"
  then
    retry(work, alloc, placement)
  elseif not moving and rules and rules.StopOnClientAfter and not asked.Migrate then
    work:delay(alloc, work.situation.now + rules.StopOnClientAfter)
  elseif not asked.MigrateDisablePlacement or work.effect(alloc) ~= "none" then
    work:place(not moving and "Place" or nil, placement)
  end
  return true
end

local REPLACERS = { lost = relocate, moving = relocate, failed = retry, dismissed = retry, unknown = retry }

---@param work drover.Work
---@param alloc table
---@param placement table what a replacement is to have, beside its name and predecessor
---@return boolean replaced
local function tend(work, alloc, placement)
  local replacer = REPLACERS[work.standing[alloc]]
  placement.name, placement.previous = alloc.Name, alloc
  work:keep(alloc)
  return replacer ~= nil and replacer(work, alloc, placement)
end

---@param work drover.Work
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

--- Returns the canaries on trial, and the others that hold one of the group's places.
---@param work drover.Work
---@param allocs table[]
---@return table[] holders, table[] canaries
---@return table<string, table>? starting the replacements of moves, if the job has any moves
local function find_holders(work, allocs)
  local group, holders, canaries = assert(work.group), {}, {}
  local on_trial = work.rollout:on_trial(group)
  local counted, starting = work:sort_out(allocs, work.rollout.rejected), nil
  if work.situation.moves then
    counted, starting = require("policies.reconcile.moves").settle(work, counted)
  end
  for _, alloc in ipairs(reconnect(work, counted, allocs)) do
    table.insert(on_trial[alloc.ID] and canaries or holders, alloc)
  end
  local kept, surplus = names.trim(holders, group.Count, function(alloc)
    return REPLACERS[work.standing[alloc]] ~= nil
  end)
  for _, alloc in ipairs(surplus) do
    work:stop(alloc, work.NOT_NEEDED)
  end
  return kept, canaries, starting
end

---@param work drover.Work
---@param allocs table[] from old to new
return function(work, allocs)
  local outcome, rollout, group = work.outcome, work.rollout, assert(work.group)
  local job, placed_before = assert(work.situation.job), #outcome.place
  local holders, canaries, starting = find_holders(work, allocs)

  -- While canaries are on trial, or the deployment is halted, the old version carries the load.
  local wanted = canaries_wanted(work, holders)
  local held_back = wanted > 0 or rollout.halted
  local outdated, staying = {}, 0
  for _, alloc in ipairs(holders) do
    local effect, standing = work.effect(alloc), work.standing[alloc]
    if not tend(work, alloc, { as_previous = held_back and effect == "destructive" }) then
      if effect == "destructive" and not LEFT_ALONE[standing] then
        outdated[#outdated + 1] = alloc
      elseif effect == "in-place" and (standing == "running" or standing == "back") then
        work:update(alloc)
      else
        work:count("Ignore")
        staying = staying + (effect == "none" and 1 or 0)
      end
    end
  end

  for _, alloc in ipairs(canaries) do
    if not tend(work, alloc, { canary = true }) then
      work:count("Ignore")
    end
  end
  local canary_name = names.free(job, group, canaries)
  for _ = #canaries + 1, rollout.halted and 0 or wanted do
    work:place("Canary", { name = canary_name(), canary = true })
  end

  local missing, name = group.Count - #holders, names.free(job, group, holders)
  for _ = 1, held_back and 0 or missing do
    work:place("Place", { name = name() })
  end

  local room = held_back and 0 or rollout:room(group, holders, #outcome.place - placed_before)
  table.sort(outdated, function(a, b)
    return names.index(a) < names.index(b)
  end)
  for position, alloc in ipairs(outdated) do
    if position <= room then
      work:place("DestructiveUpdate", { name = alloc.Name, previous = alloc, stop_previous = work.UPDATING })
    else
      work:count("Ignore")
    end
  end

  local state = rollout:state_of(group)
  local settled = #outcome.place == placed_before
    and missing == 0
    and not outdated[1]
    and not work.counts.InPlaceUpdate
  rollout:report(
    group,
    group.Count - staying,
    wanted,
    settled and state ~= nil and state.HealthyAllocs >= state.DesiredTotal
  )
  if starting then
    require("policies.reconcile.moves").advance(work, allocs, starting, held_back)
  end
end
