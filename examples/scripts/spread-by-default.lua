-- drover script apply -set 'attribute=${meta.rack}' spread-by-default.lua
return {
  name = "spread-by-default",
  api = 1,
  summary = "Spreads the copies of each service that does not say how to.",
  config = {
    attribute = { type = "string", default = "${node.datacenter}" },
  },
  hooks = {
    admit_job = function(job, ctx)
      for _, group in ipairs(job.Type == "service" and not job.Spreads and job.TaskGroups or {}) do
        if group.Count > 1 and not group.Spreads then
          group.Spreads = { { Attribute = ctx.config.attribute, Weight = 50 } }
        end
      end
    end,
  },
}
