local OPTIONS = { config = { config = { image = "logger:1" } } }

return {
  ["adds the task once, with a task's defaults"] = function(t)
    local job = t:job("web.nomad.hcl")
    job.Meta = { sidecar = "true" }
    local tasks = t:run("admit_job", t:run("admit_job", job, OPTIONS).job, OPTIONS).job.TaskGroups[1].Tasks
    t:equal({ #tasks, tasks[2].Config.image }, { 2, "logger:1" })
    t:equal(tasks[2].RestartPolicy, tasks[1].RestartPolicy)
  end,
  ["leaves other jobs alone"] = function(t)
    t:equal(#t:run("admit_job", t:job("web.nomad.hcl"), OPTIONS).job.TaskGroups[1].Tasks, 1)
  end,
}
