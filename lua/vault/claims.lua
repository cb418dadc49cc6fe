--- The `extra_claims` that servers put in the identity with which a task logs in to Vault.
local state = require("server.state")

---@param db server.Db
---@param alloc table
---@param job table
---@param task table
---@return table<string, string>?
return function(db, alloc, job, task)
  local wanted = (db.settings.vaults[task.Vault.Cluster] or {}).extra_claims or {}
  if not next(wanted) then
    return nil
  end
  local node = state.nodes.get(db, alloc.NodeID) or {}
  local known = {
    ["job.region"] = job.Region,
    ["job.namespace"] = job.Namespace,
    ["job.id"] = job.ParentID ~= "" and job.ParentID or job.ID,
    ["job.node_pool"] = job.NodePool,
    ["group.name"] = alloc.TaskGroup,
    ["alloc.id"] = alloc.ID,
    ["task.name"] = task.Name,
    ["node.id"] = alloc.NodeID,
    ["node.datacenter"] = node.Datacenter,
    ["node.pool"] = node.NodePool,
    ["node.class"] = node.NodeClass,
    ["vault.cluster"] = task.Vault.Cluster,
    ["vault.namespace"] = task.Vault.Namespace,
    ["vault.role"] = task.Vault.Role,
  }
  local claims = {}
  for name, text in pairs(wanted) do
    claims[name] = text:gsub("%${([%w_.]+)}", known)
  end
  return claims
end
