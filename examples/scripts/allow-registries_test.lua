local function errors_for(t, image)
  local job = t:job("web.nomad.hcl")
  job.TaskGroups[1].Tasks[1].Config.image = image
  return t:run("validate_job", job, { config = { registries = { "registry.example.com" } } }).errors
end

return {
  ["accepts an image from the registry"] = function(t)
    t:equal(errors_for(t, "registry.example.com/api:1"), {})
  end,
  ["refuses others, and says where they are"] = function(t)
    t:contains(errors_for(t, "redis:7"), 'group "api" > task "server": the image "redis:7" is not from')
    t:contains(errors_for(t, "registry.example.com.example.org/api"), "is not from")
    t:contains(errors_for(t, "${meta.image}"), "is not known until")
  end,
}
