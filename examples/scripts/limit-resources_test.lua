return {
  ["counts every copy"] = function(t)
    local result = t:run("validate_job", t:job("web.nomad.hcl"), { config = { memory = 512 } })
    t:equal(result.errors, { "the job asks for 768 MiB of memory, and may have 512" })
  end,
  ["warns near the cap"] = function(t)
    local result = t:run("validate_job", t:job("web.nomad.hcl"), { config = { memory = 800 } })
    t:equal({ #result.errors, #result.warnings }, { 0, 1 })
  end,
}
