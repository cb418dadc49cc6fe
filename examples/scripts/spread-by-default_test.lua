return {
  ["spreads a group of several, but not of one"] = function(t)
    local job = t:job("web.nomad.hcl")
    t:equal(t:run("admit_job", job).job.TaskGroups[1].Spreads[1].Attribute, "${node.datacenter}")
    job.TaskGroups[1].Count = 1
    t:equal(t:run("admit_job", job).job.TaskGroups[1].Spreads, nil)
  end,
}
