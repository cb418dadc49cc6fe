--- Runs a task as a Docker container. docs/containers.md describes it.
local container = require("drivers.container")
local duration = require("util.duration")
local schema = require("schema")

local MINUTE = duration.MINUTE
local ARCHITECTURES = { x86_64 = "amd64", aarch64 = "arm64" }

schema.record("DockerPlugin", {
  { "endpoint", "string", default = "" },
  { "tls", "DockerTLS", default = {} },
  { "auth", "DockerAuthSources", default = {} },
  { "allow_privileged", "bool", default = false },
  { "allow_caps", "[]string" },
  { "allow_runtimes", "[]string", default = { "runc", "nvidia" } },
  { "nvidia_runtime", "string", default = "nvidia" },
  { "pids_limit", "int", default = 0 },
  { "volumes", "DockerVolumes", default = {} },
  { "extra_labels", "[]string" },
  { "logging", "DockerLogging" },
  { "disable_log_collection", "bool", default = false },
  { "gc", "DockerGC", default = {} },
  { "image_pull_timeout", "duration", default = 5 * MINUTE },
  { "pull_activity_timeout", "duration", default = 2 * MINUTE },
  { "infra_image", "string" },
  { "infra_image_pull_timeout", "duration", default = 5 * MINUTE },
  { "windows_allow_insecure_container_admin", "bool" },
})
schema.record("DockerTLS", { { "cert", "string" }, { "key", "string" }, { "ca", "string" } })
schema.record("DockerAuthSources", { { "config", "string" }, { "helper", "string" } })
schema.record("DockerVolumes", {
  { "enabled", "bool", default = false },
  { "selinuxlabel", "string", default = "" },
})
schema.record("DockerLogging", { { "type", "string" }, { "driver", "string" }, { "config", "map[string]" } })
schema.record("DockerGC", {
  { "image", "bool", default = true },
  { "image_delay", "duration", default = 3 * MINUTE },
  { "container", "bool", default = true },
  { "dangling_containers", "ContainerStrays", default = {} },
})

--- The client options that came before `plugin` blocks, and the setting that each stands for.
local OPTIONS = {
  endpoint = "endpoint",
  ["auth.config"] = "auth.config",
  ["auth.helper"] = "auth.helper",
  ["tls.cert"] = "tls.cert",
  ["tls.key"] = "tls.key",
  ["tls.ca"] = "tls.ca",
  ["cleanup.image"] = "gc.image",
  ["cleanup.image.delay"] = "gc.image_delay",
  ["cleanup.container"] = "gc.container",
  ["volumes.enabled"] = "volumes.enabled",
  ["volumes.selinuxlabel"] = "volumes.selinuxlabel",
  ["privileged.enabled"] = "allow_privileged",
}

---@param settings client.Settings
---@return table config
local function from_options(settings)
  local config = {}
  for option, setting in pairs(OPTIONS) do
    local block, name = setting:match("^(.-)%.?([^.]+)$")
    local holder = block == "" and config or config[block] or {}
    holder[name] = (settings.client.Options or {})["docker." .. option]
    config[block] = block ~= "" and holder or nil
  end
  local capabilities = require("util.tables").keys(settings.list("docker.caps.allowlist"))
  config.allow_caps = capabilities[1] and capabilities
  return config
end

---@param options table
---@return drivers.container.Endpoint?, string?
local function endpoint_of(options)
  local text, tls = options.endpoint, options.tls
  local keys = next(tls) and { cert_file = tls.cert, key_file = tls.key, ca_file = tls.ca } or nil
  if text == "" and keys then
    return nil, "tls needs an endpoint"
  elseif text == "" then
    local folder = os.getenv("DOCKER_CERT_PATH") or ""
    text = (os.getenv("DOCKER_HOST") or ""):match(".+") or "unix:///var/run/docker.sock"
    keys = folder ~= ""
        and {
          cert_file = folder .. "/cert.pem",
          key_file = folder .. "/key.pem",
          ca_file = folder .. "/ca.pem",
        }
      or (os.getenv("DOCKER_TLS_VERIFY") or "") ~= "" and {}
      or nil
  end
  local address, problem = container.address(text)
  if not address and options.endpoint == "" then
    -- A DOCKER_HOST that is meant for other tools must not keep the agent from starting.
    return { address = "", problem = "DOCKER_HOST: " .. problem }
  elseif not address then
    return nil, "endpoint: " .. problem
  end
  return {
    address = address,
    tls = not address:find("^unix:") and (keys or text:find("^https") and {}) or nil,
  }
end

---@param driver drivers.Containers
---@param ... any
local function create_network(driver, ...)
  return require("drivers.docker.pause").create(driver, ...)
end

---@param driver drivers.Containers
---@param alloc table
local function destroy_network(driver, alloc)
  return require("drivers.docker.pause").destroy(driver, alloc)
end

---@type drivers.Driver
return {
  name = "docker",
  api = 1,
  summary = "Runs a Docker container.",
  isolates = true,
  plugin_config = "DockerPlugin",
  task_config = "DockerTask",
  from_options = from_options,
  new = function(options)
    local endpoint, problem = endpoint_of(options)
    if not endpoint then
      return nil, problem
    elseif options.pull_activity_timeout < MINUTE then
      return nil, "pull_activity_timeout must be at least 1m"
    elseif options.gc.dangling_containers.period <= 0 then
      return nil, "gc.dangling_containers.period must be more than 0"
    elseif options.windows_allow_insecure_container_admin then
      return nil, "windows_allow_insecure_container_admin is for Windows, where drover does not run"
    end
    local machine = require("core.sys").uname().machine
    options.infra_image = options.infra_image
      or ("registry.k8s.io/pause-%s:3.3"):format(ARCHITECTURES[machine] or machine)
    ---@class drivers.Docker: drivers.Containers
    local driver = container.new("docker", options, { default = endpoint })
    driver.create_network, driver.destroy_network = create_network, destroy_network
    return driver, nil
  end,
}
