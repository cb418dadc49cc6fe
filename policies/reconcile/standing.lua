--- What an allocation means for its group, by its own state and its node's. Every pair has an answer.

--- * `gone`: it no longer counts.
--- * `abandoned`: it is not wanted, and its node will never say that it has stopped.
--- * `running`: it runs, or is starting.
--- * `moving`: it has been asked to move.
--- * `failed`: it keeps its place until it is rescheduled.
--- * `dismissed`: a batch copy that `alloc stop` has ended, and that is rescheduled as if it had failed.
--- * `done`: a batch copy that has finished or been drained, and must not run again.
--- * `lost`: it should run, and its node is given up.
--- * `cooling`: it is lost, and keeps its place until its node will have stopped it.
--- * `unknown`: its node is out of touch, and it may still run.
--- * `back`: it was unknown, and turns out to run.
---@alias drover.Standing "gone"|"abandoned"|"running"|"moving"|"failed"|"dismissed"|"done"|"lost"|"cooling"|"unknown"|"back"

local NO_RULES = { LostAfter = 0 }

---@param alloc table
---@param node table?
---@param rules table the group's `disconnect` block
---@param now integer
---@return drover.Standing
local function of_unended(alloc, node, rules, now)
  local wanted, unknown = alloc.DesiredStatus == "run", alloc.ClientStatus == "unknown"
  local in_touch = node and node.Status ~= "down" and node.Status ~= "disconnected"
  if in_touch and not unknown then
    return not wanted and "gone"
      or alloc.DesiredTransition.Migrate and "moving"
      or alloc.UnknownSince > 0 and "back"
      or "running"
  elseif not wanted then
    return "abandoned"
  elseif not node or alloc.ClientStatus == "pending" or alloc.DesiredTransition.Migrate then
    return "lost"
  end
  local awaited = node.Status ~= "down" and (unknown and alloc.UnknownSince or now) + rules.LostAfter > now
  return (awaited or rules.Replace == false) and "unknown" or "lost"
end

---@param alloc table
---@param situation drover.Situation
---@param group table?
---@return drover.Standing
return function(alloc, situation, group)
  local job, status, rules = situation.job, alloc.ClientStatus, group and group.Disconnect or NO_RULES
  local counts = job and group and alloc.NextAllocation == "" and alloc.JobCreateIndex == job.CreateIndex
  local once = job and (job.Type == "batch" or job.Type == "sysbatch")
  if job and once and alloc.JobVersion ~= job.Version then
    counts = false -- each version of a batch job runs anew
  end
  local asked = counts and once and alloc.DesiredStatus ~= "run" and alloc.DesiredTransition or {}
  local ousted = asked.MigrateDisablePlacement and "done"
    or asked.Reschedule and assert(job).Type == "batch" and status ~= "lost" and "dismissed"

  if status ~= "complete" and status ~= "failed" and status ~= "lost" then
    local standing = of_unended(alloc, situation.nodes[alloc.NodeID], rules, situation.now)
    return standing == "gone" and ousted or standing
  elseif ousted then
    return ousted
  elseif counts and status == "lost" then
    return alloc.FollowupEvalID ~= ""
        and alloc.EndTime + (rules.StopOnClientAfter or 0) > situation.now
        and "cooling"
      or "gone"
  elseif not counts or alloc.DesiredStatus ~= "run" then
    return "gone"
  elseif status == "failed" then
    return alloc.DesiredTransition.Migrate
        and not alloc.DesiredTransition.MigrateDisablePlacement
        and "moving"
      or "failed"
  end
  return once and "done" or "gone"
end
