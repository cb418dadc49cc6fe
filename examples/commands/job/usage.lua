-- `drover job usage`, once it is in ~/.config/drover/commands/job/.
---@type drover.Command
return {
  api = 1,
  summary = "List what jobs reserve",
  usage = "[<job>...]",
  help = "Adds up the CPU and memory that each job asks for. With no arguments it lists every job.",
  flags = {
    sort = { type = "string", choices = { "cpu", "memory" }, default = "memory", doc = "The order." },
    at_least = { type = "integer", default = 0, doc = "Leave out jobs with fewer MiB than this." },
  },
  run = function(flags, ids)
    if not ids[1] then
      for job in client.Job.List:each() do
        ids[#ids + 1] = job.ID
      end
    end
    local rows = {}
    for _, id in ipairs(ids) do
      local job, problem = client.Job.GetJob({ JobID = id })
      if not job then
        return nil, ("%s: %s"):format(id, problem)
      end
      local row = { job = id, cpu = 0, memory = 0 }
      for _, group in ipairs(job.TaskGroups) do
        for _, task in ipairs(group.Tasks) do
          row.cpu = row.cpu + group.Count * task.Resources.CPU
          row.memory = row.memory + group.Count * task.Resources.MemoryMB
        end
      end
      rows[#rows + 1] = row.memory >= flags.at_least and row or nil
    end
    table.sort(rows, function(a, b)
      return a[flags.sort] > b[flags.sort]
    end)
    print(drover.columns(rows, { "job", "cpu", "memory" }))
  end,
}
