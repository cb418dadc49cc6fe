-- drover script apply -set registries=registry.example.com,ghcr.io allow-registries.lua
local location = require("drover.location")

--- As Docker reads a name: its first part is a registry only if it looks like a host.
local function registry_of(image)
  local first = image:gsub("^%w+://", ""):match("^([^/]+)/")
  return first and (first:find("[.:]") or first == "localhost") and first or "docker.io"
end

local function check(image, at, registries)
  if image:find("${", 1, true) then
    return at:reject("the image %q is not known until the task starts", image)
  end
  for _, registry in ipairs(registries) do
    if registry_of(image) == registry then
      return
    end
  end
  at:reject("the image %q is not from %s", image, table.concat(registries, " or "))
end

return {
  name = "allow-registries",
  api = 1,
  summary = "Refuses container images from other registries than those listed.",
  config = {
    registries = { type = "list", doc = "Host names, with their ports if they have any." },
  },
  hooks = {
    validate_job = function(job, ctx)
      for _, group in ipairs(job.TaskGroups) do
        for _, task in ipairs(group.Tasks) do
          if task.Driver == "docker" or task.Driver == "podman" then
            local at = location.root(ctx):inside("group", group.Name):inside("task", task.Name)
            check(tostring((task.Config or {}).image), at, ctx.config.registries)
          end
        end
      end
    end,
  },
}
