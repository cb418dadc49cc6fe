-- drover script apply -set config=image=fluent/fluent-bit:3.1 inject-sidecar.lua
local function has_task(group, name)
  for _, task in ipairs(group.Tasks or {}) do
    if task.Name == name then
      return true
    end
  end
  return false
end

return {
  name = "inject-sidecar",
  api = 1,
  summary = 'Adds a sidecar to each group of the jobs that have meta.sidecar = "true".',
  config = {
    task = { type = "string", default = "sidecar", doc = "Its name." },
    driver = { type = "string", default = "docker" },
    config = { type = "map", doc = "Its driver's settings." },
  },
  hooks = {
    admit_job = function(job, ctx)
      for _, group in ipairs((job.Meta or {}).sidecar == "true" and job.TaskGroups or {}) do
        if group.Tasks and not has_task(group, ctx.config.task) then
          table.insert(group.Tasks, {
            Name = ctx.config.task,
            Driver = ctx.config.driver,
            Config = ctx.config.config,
            Lifecycle = { Hook = "prestart", Sidecar = true },
            Resources = { CPU = 50, MemoryMB = 64 },
          })
        end
      end
    end,
  },
}
