--- What an allocation means for its group, by its own state and its node's.

--- * `gone`: it no longer counts.
--- * `abandoned`: it was told to stop, and its node will never say that it has.
--- * `lost`: it should run, and its node is down.
--- * `moving`: it runs, and has been asked to move.
--- * `running`: it runs, or is starting.
--- * `failed`: it keeps its place until it is rescheduled.
--- * `done`: a batch copy that has finished, and must not run again.
---@alias drover.Standing "gone"|"abandoned"|"lost"|"moving"|"running"|"failed"|"done"

---@param alloc table
---@param node table?
---@param job table?
---@return drover.Standing
return function(alloc, node, job)
  local status, wanted = alloc.ClientStatus, alloc.DesiredStatus == "run"
  if status ~= "complete" and status ~= "failed" and status ~= "lost" then
    if not node or node.Status == "down" then
      return wanted and "lost" or "abandoned"
    end
    return not wanted and "gone" or alloc.DesiredTransition.Migrate and "moving" or "running"
  end

  if not job or not wanted or alloc.NextAllocation ~= "" or alloc.JobCreateIndex ~= job.CreateIndex then
    return "gone"
  elseif job.Type == "batch" and alloc.JobVersion ~= job.Version then
    return "gone" -- each version of a batch job runs anew
  elseif status == "failed" then
    return alloc.DesiredTransition.Migrate and "moving" or "failed"
  end
  return job.Type == "batch" and status == "complete" and "done" or "gone"
end
