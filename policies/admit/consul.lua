--- Gives services and tasks the identities for Consul that the servers' configuration has for those without.
local consul = {}

local NONE = {}

---@param usual table an IdentityConfig
---@param name string
---@param service_name string
---@return table WorkloadIdentity
local function identity(usual, name, service_name)
  return {
    Name = name,
    Audience = usual.Audience and table.move(usual.Audience, 1, #usual.Audience, 1, {}),
    ChangeMode = "",
    ChangeSignal = "",
    Env = usual.Env or false,
    File = usual.File or false,
    Filepath = usual.Filepath or "",
    ServiceName = service_name,
    TTL = usual.TTL or 0,
  }
end

---@param block table? a `consul` block
---@return string
local function cluster_of(block)
  return block and block.Cluster ~= "" and block.Cluster or "default"
end

---@param service table
---@return string
function consul.identity_name(service)
  local task = service.TaskName ~= "" and service.TaskName .. "-" or ""
  return ("consul-service_%s%s-%s"):format(task, service.Name, service.PortLabel)
end

---@param owner table a group or a task
---@param block table? the `consul` block that applies to it
---@param clusters table
local function identify_services(owner, block, clusters)
  for _, service in ipairs(owner.Services or NONE) do
    local cluster = cluster_of(service) == "default" and cluster_of(block) or service.Cluster
    local usual = (clusters[cluster] or NONE).service
    if usual and service.Provider == "consul" and not service.Identity then
      service.Identity = identity(usual, consul.identity_name(service), service.Name)
    end
  end
end

---@param task table
---@param block table
---@param clusters table
local function identify_task(task, block, clusters)
  local name, usual = "consul_" .. cluster_of(block), (clusters[cluster_of(block)] or NONE).task
  for _, own in ipairs(task.Identities or NONE) do
    usual = own.Name ~= name and usual
  end
  if usual then
    task.Identities = task.Identities or {}
    table.insert(task.Identities, identity(usual, name, ""))
  end
end

---@param group table
---@param clusters table<string, { service: table?, task: table? }>
function consul.identify(group, clusters)
  identify_services(group, group.Consul, clusters)
  for _, task in ipairs(group.Tasks or NONE) do
    local block = task.Consul or group.Consul
    identify_services(task, block, clusters)
    if block then
      identify_task(task, block, clusters)
    end
  end
end

return consul
