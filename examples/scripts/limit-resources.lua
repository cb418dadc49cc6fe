-- drover script apply -set memory=16384 -scope 'dev-*' limit-resources.lua
return {
  name = "limit-resources",
  api = 1,
  summary = "Caps the memory of a whole job, also when it is scaled, and warns as it nears the cap.",
  config = {
    memory = { type = "integer", default = 8192, doc = "In MiB, for all the job's copies." },
  },
  hooks = {
    validate_job = function(job, ctx)
      local total, most = 0, ctx.config.memory
      for _, group in ipairs(job.TaskGroups) do
        for _, task in ipairs(group.Tasks) do
          total = total + group.Count * math.max(task.Resources.MemoryMB, task.Resources.MemoryMaxMB)
        end
      end
      if total > most then
        ctx:reject("the job asks for %d MiB of memory, and may have %d", total, most)
      elseif total > most * 0.8 then
        ctx:warn("the job asks for %d MiB of the %d that it may have", total, most)
      end
    end,
  },
}
