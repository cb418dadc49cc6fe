local function placed(t, status)
  local job = t:job("web.nomad.hcl")
  job.Meta = { after = "db" }
  local calls = { ["Job.Allocations"] = { { ClientStatus = status } } }
  return #t:run("reconcile", { job = job }, { calls = calls }).outcome.place
end

return {
  ["places nothing until the other job runs"] = function(t)
    t:equal({ placed(t, "pending"), placed(t, "running") }, { 0, 3 })
  end,
  ["has a waiting job evaluated again"] = function(t)
    local calls = {
      ["Job.List"] = { { ID = "web", Namespace = "default", Meta = { after = "db" } }, { ID = "db" } },
      ["Job.Allocations"] = function(request)
        return request.JobID == "db" and { { ClientStatus = "running" } } or {}
      end,
      ["Job.Evaluate"] = {},
    }
    local last = table.remove(t:run("on_timer", nil, { calls = calls }).calls)
    t:equal({ last.method, last.request.JobID }, { "Job.Evaluate", "web" })
  end,
}
