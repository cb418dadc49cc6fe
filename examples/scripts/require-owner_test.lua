return {
  ["refuses a job with no owner"] = function(t)
    t:contains(t:run("validate_job", t:job("web.nomad.hcl")).errors, "meta.owner is missing")
  end,
  ["accepts one with the key that is set"] = function(t)
    local job = t:job("web.nomad.hcl")
    job.Meta = { team = "shop" }
    t:equal(t:run("validate_job", job, { config = { key = "team" } }).errors, {})
  end,
}
