--- Adds the task that runs Envoy for a sidecar or a gateway, and lays `sidecar_task` over it.
local suffix = require("policies.admit.connect.suffix")

local NONE = {}
local SECOND = 1000000000

--- Fields of `sidecar_task` that replace the task's, and those that are added to it key by key.
local REPLACED = {
  "Name",
  "Driver",
  "User",
  "Resources",
  "KillTimeout",
  "LogConfig",
  "ShutdownDelay",
  "KillSignal",
  "VolumeMounts",
  "Identities",
}
local MERGED = { "Config", "Env", "Meta" }

---@generic T
---@param value T
---@return T
local function copy(value)
  if type(value) ~= "table" then
    return value
  end
  local made = setmetatable({}, getmetatable(value))
  for key, item in pairs(value) do
    made[key] = copy(item)
  end
  return made
end

---@param group table
---@param field string
---@param value string
---@return table? task
local function task_with(group, field, value)
  for _, task in ipairs(group.Tasks or NONE) do
    if task[field] == value then
      return task
    end
  end
end

---@param service table
---@return table[]
local function constraints(service)
  local cluster = (service.Cluster == "" or service.Cluster == "default") and "" or service.Cluster .. "."
  local function on(attribute, operand, value)
    return { LTarget = ("${attr.consul.%s%s}"):format(cluster, attribute), Operand = operand, RTarget = value }
  end
  local tls = ((service.Connect.Gateway or NONE).Ingress or NONE).TLS
  local tuned = tls and (tls.TLSMinVersion .. tls.TLSMaxVersion ~= "" or (tls.CipherSuites or NONE)[1])
  return {
    on("version", "semver", ">= 1.8.0"),
    on("grpc", ">", "0"),
    tuned and on("version", "semver", ">= 1.11.2") or nil,
  }
end

---@param service table
---@param group table
---@param role string
---@return table task
local function new_task(service, group, role)
  local name, is_sidecar = ("connect-%s-%s"):format(role, service.Name), role == "proxy"
  local podman = task_with(group, "Driver", "podman") and not task_with(group, "Driver", "docker")
  local on_host = not is_sidecar and ((group.Networks or NONE)[1] or NONE).Mode == "host"
  return {
    Name = task_with(group, "Name", name) and name .. "-" .. suffix(name) or name,
    Kind = ("connect-%s:%s"):format(role, service.Name),
    Driver = podman and "podman" or "docker",
    Config = {
      image = is_sidecar and "${meta.connect.sidecar_image}" or "${meta.connect.gateway_image}",
      network_mode = on_host and "host" or nil,
      -- stylua: ignore
      args = {
        "-c", "${NOMAD_SECRETS_DIR}/envoy_bootstrap.json",
        "-l", "${meta.connect.log_level}",
        "--concurrency", "${meta.connect.proxy_concurrency}",
        "--disable-hot-restart",
      },
    },
    Lifecycle = is_sidecar and { Hook = "prestart", Sidecar = true } or nil,
    Constraints = constraints(service),
    Resources = { CPU = 250, MemoryMB = 128, Cores = 0, MemoryMaxMB = 0, DiskMB = 0, IOPS = 0, SecretsMB = 0 },
    LogConfig = { MaxFiles = 2, MaxFileSizeMB = 2, Disabled = false },
    RestartPolicy = copy(group.RestartPolicy),
    KillTimeout = 5 * SECOND,
    ShutdownDelay = 5 * SECOND,
    KillSignal = "",
    User = "",
    Leader = false,
  }
end

---@param task table
---@param custom table a SidecarTask
local function customise(task, custom)
  if custom.Driver ~= "" and custom.Driver ~= task.Driver then
    task.Config = nil -- it was meant for the other driver
  end
  for _, field in ipairs(REPLACED) do
    if custom[field] and custom[field] ~= "" then
      task[field] = copy(custom[field])
    end
  end
  for _, field in ipairs(MERGED) do
    for key, value in pairs(custom[field] or NONE) do
      task[field] = task[field] or {}
      task[field][key] = copy(value)
    end
  end
end

--- A task that has the `kind` already, as in a job that was read back, is taken to be the one.
---@param service table
---@param group table
---@param role "proxy"|"ingress"|"terminating"|"mesh"
return function(service, group, role)
  local task = task_with(group, "Kind", ("connect-%s:%s"):format(role, service.Name))
  if not task then
    task = new_task(service, group, role)
    group.Tasks = group.Tasks or {}
    table.insert(group.Tasks, task)
  end
  if service.Connect.SidecarTask then
    customise(task, service.Connect.SidecarTask)
  end
end
