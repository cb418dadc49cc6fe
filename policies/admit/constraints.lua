--- Adds the constraints that a group's features imply, so that it is placed only where they can work.
local NONE = {}
local BRIDGE_PLUGINS = { "bridge", "firewall", "host-local", "loopback", "portmap" }

--- Adds a constraint, unless it is there already.
---@param owner table a group or a task
---@param attribute string
---@param operand string
---@param value string
local function imply(owner, attribute, operand, value)
  local left = "${attr." .. attribute .. "}"
  owner.Constraints = owner.Constraints or {}
  for _, other in ipairs(owner.Constraints) do
    if other.LTarget == left and other.Operand == operand and other.RTarget == value then
      return
    end
  end
  table.insert(owner.Constraints, { LTarget = left, Operand = operand, RTarget = value })
end

--- Asks for a version of Consul or Vault, unless the job's author has asked for one.
---@param owner table
---@param product "consul"|"vault"
---@param cluster string
---@param range string
local function imply_version(owner, product, cluster, range)
  local attribute = product
    .. ((cluster == "" or cluster == "default") and "" or "." .. cluster)
    .. ".version"
  for _, other in ipairs(owner.Constraints or NONE) do
    if other.LTarget == "${attr." .. attribute .. "}" then
      return
    end
  end
  imply(owner, attribute, "semver", range)
end

---@class admit.Needs
---@field signals table<string, true>?
---@field discovery boolean?
---@field checks boolean?
---@field identities boolean?
---@field transparent_proxy boolean?

---@param owner table
local function imply_partition(owner)
  local consul = owner.Consul
  if consul and consul.Partition ~= "" then
    local cluster = consul.Cluster == "default" and "" or consul.Cluster .. "."
    imply(owner, "consul." .. cluster .. "partition", "=", consul.Partition)
  end
end

---@param needs admit.Needs
---@param signal string
local function need_signal(needs, signal)
  if signal ~= "" then
    needs.signals = needs.signals or {}
    needs.signals[signal] = true
  end
end

---@param owner table
---@param needs admit.Needs
local function survey_services(owner, needs)
  for _, service in ipairs(owner.Services or NONE) do
    if service.Provider == "nomad" then
      needs.discovery = true
      needs.checks = needs.checks or service.Checks ~= nil
    end
    needs.identities = needs.identities or service.Identity ~= nil
    local sidecar = service.Connect and service.Connect.SidecarService
    if sidecar and sidecar.Proxy and sidecar.Proxy.TransparentProxy then
      needs.transparent_proxy = true
    end
  end
end

---@param task table
---@param needs admit.Needs
local function survey_task(task, needs)
  survey_services(task, needs)
  needs.identities = needs.identities or (task.Identities or NONE)[1] ~= nil
  need_signal(needs, task.KillSignal)
  if task.Vault and task.Vault.ChangeMode == "signal" then
    need_signal(needs, task.Vault.ChangeSignal)
  end
  for _, template in ipairs(task.Templates or NONE) do
    if template.ChangeMode == "signal" then
      need_signal(needs, template.ChangeSignal)
    end
  end
end

---@param owner table
local function imply_consul(owner)
  for _, service in ipairs(owner.Services or NONE) do
    if service.Provider == "consul" then
      imply_version(owner, "consul", service.Cluster, ">= 1.8.0")
    end
  end
end

---@param group table
local function imply_bridge(group)
  for _, network in ipairs(group.Networks or NONE) do
    for _, plugin in ipairs(network.Mode == "bridge" and BRIDGE_PLUGINS or NONE) do
      imply(group, "plugins.cni.version." .. plugin, "semver", ">= 0.4.0")
    end
  end
end

--- The constraints are added in Nomad's order, so that a job reads back the same.
---@param group table
return function(group)
  local tasks = group.Tasks or NONE
  local needs = {} ---@type admit.Needs
  survey_services(group, needs)
  imply_partition(group)
  for _, task in ipairs(tasks) do
    survey_task(task, needs)
    imply_partition(task)
    imply_consul(task)
    if task.Vault then
      imply_version(group, "vault", task.Vault.Cluster, ">= 0.6.1")
    end
  end
  for _, task in ipairs(tasks) do
    for _, secret in ipairs(task.Secrets or NONE) do
      imply(group, "plugins.secrets." .. secret.Provider .. ".version", "is_set", "")
    end
  end
  if needs.signals then
    local names = {}
    for name in pairs(needs.signals) do
      names[#names + 1] = name
    end
    table.sort(names)
    imply(group, "os.signals", "set_contains", table.concat(names, ","))
  end
  if needs.discovery then
    imply(group, "nomad.service_discovery", "=", "true")
  end
  if needs.checks then
    imply(group, "nomad.version", "semver", ">= 1.4.0")
  end
  imply_consul(group)
  imply_bridge(group)
  if needs.transparent_proxy then
    imply(group, "plugins.cni.version.consul-cni", "semver", ">= 1.4.2")
    imply(group, "nomad.version", "semver", ">= 1.8.0-dev")
  end
  if needs.identities then
    imply(group, "nomad.version", "semver", ">= 1.7.0-a")
  end
  if group.RollingRestart then -- Nomad's clients would restart out of turn
    imply(group, "drover.version", "is_set", "")
  end
end
