--- Gives services and tasks the identities for Consul that the servers' configuration has for those without.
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

---@param owner table a group or a task
---@param block table? the `consul` block that applies to it
---@param prefix string
---@param clusters table
local function identify_services(owner, block, prefix, clusters)
  for _, service in ipairs(owner.Services or NONE) do
    local cluster = cluster_of(service) == "default" and cluster_of(block) or service.Cluster
    local usual = (clusters[cluster] or NONE).service
    if usual and service.Provider == "consul" and not service.Identity then
      local name = ("consul-service_%s%s-%s"):format(prefix, service.Name, service.PortLabel)
      service.Identity = identity(usual, name, service.Name)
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
return function(group, clusters)
  identify_services(group, group.Consul, "", clusters)
  for _, task in ipairs(group.Tasks or NONE) do
    local block = task.Consul or group.Consul
    identify_services(task, block, task.Name .. "-", clusters)
    if block then
      identify_task(task, block, clusters)
    end
  end
end
