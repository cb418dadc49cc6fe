-- drover script apply -grant Job.Allocations -grant Job.List -grant Job.Evaluate start-after.lua
local function is_running(ctx, namespace, id)
  for _, alloc in ipairs(assert(ctx:call("Job.Allocations", { JobID = id, Namespace = namespace }))) do
    if alloc.ClientStatus == "running" then
      return true
    end
  end
  return false
end

return {
  name = "start-after",
  api = 1,
  summary = "Starts a job only once the job in its meta.after is running.",
  needs = { "Job.Allocations", "Job.List", "Job.Evaluate" },
  every = "10s",
  hooks = {
    reconcile = function(situation, ctx)
      local job = situation.job
      local first = (job.Meta or {}).after
      if first and not situation.allocations[1] and not is_running(ctx, job.Namespace, first) then
        return { waiting = first .. " is not running" } -- and nothing to place
      end
    end,

    on_timer = function(_, ctx)
      for _, job in ipairs(assert(ctx:call("Job.List", { Namespace = "*", Fields = { Meta = true } }))) do
        local first = (job.Meta or {}).after
        local request = { JobID = job.ID, Namespace = job.Namespace }
        local waits = first and not job.Stop and not assert(ctx:call("Job.Allocations", request))[1]
        if waits and is_running(ctx, job.Namespace, first) then
          ctx:call("Job.Evaluate", request)
        end
      end
    end,
  },
}
