-- drover script apply -set job=worker -set group=main -set url=http://queue.example.com/depth \
--   -grant http://queue.example.com -grant Job.ScaleStatus -grant Job.Scale autoscale.lua
return {
  name = "autoscale",
  api = 1,
  summary = "Sizes a group to the depth of a queue.",
  every = "30s",
  needs = { "http", "Job.ScaleStatus", "Job.Scale" },
  config = {
    job = { type = "string" },
    group = { type = "string" },
    namespace = { type = "string", default = "default" },
    url = { type = "string", doc = "Answers with the number of items that wait." },
    each = { type = "integer", default = 100, doc = "Items for one copy." },
    least = { type = "integer", default = 1 },
    most = { type = "integer", default = 10 },
    cooldown = { type = "duration", default = "5m", doc = "How long after a change it does not shrink." },
  },
  hooks = {
    on_timer = function(now, ctx)
      local config = ctx.config
      local depth = assert(tonumber(assert(ctx:http({ url = config.url })).body), "the depth is not a number")
      local wanted = math.max(config.least, math.min(config.most, math.ceil(depth / config.each)))

      local request = { JobID = config.job, Namespace = config.namespace }
      local group = assert(ctx:call("Job.ScaleStatus", request)).TaskGroups[config.group]
      local last = (group.Events or {})[1]
      if wanted == group.Desired or wanted < group.Desired and last and now < last.Time + config.cooldown then
        return
      end
      request.Target, request.Count, request.Message =
        { Group = config.group }, wanted, depth .. " items wait"
      local scaled, problem = ctx:call("Job.Scale", request)
      ctx:log("from %d to %d: %s", group.Desired, wanted, scaled and "done" or problem)
    end,
  },
}
