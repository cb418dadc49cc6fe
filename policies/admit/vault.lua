--- Gives each task that uses Vault the servers' default identity for that, unless it has its own.
local NONE = {}

---@param task table
---@param default table a WorkloadIdentity
local function give(task, default)
  for _, identity in ipairs(task.Identities or NONE) do
    if identity.Name == default.Name then
      return
    end
  end
  local identity = {}
  for field, value in pairs(default) do
    identity[field] = type(value) == "table" and { table.unpack(value) } or value
  end
  task.Identities = task.Identities or {}
  table.insert(task.Identities, identity)
end

---@param group table
---@param ctx table
return function(group, ctx)
  for _, task in ipairs(ctx.vaults and group.Tasks or NONE) do
    local cluster = task.Vault and ctx.vaults[task.Vault.Cluster]
    if cluster and cluster.identity then
      give(task, cluster.identity)
    end
  end
end
