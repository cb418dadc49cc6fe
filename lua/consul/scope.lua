--- Which Consul a task or a service uses. A task's `consul` block takes the place of its group's.

---@param text string?
---@return string?
local function chosen(text)
  return text ~= "" and text ~= "default" and text or nil
end

---@param runner client.AllocRunner
---@param task client.TaskRunner?
---@param service table?
---@return string cluster
---@return string? namespace nil for the agent's
return function(runner, task, service)
  local block = task and task.definition.Consul or runner.group.Consul or {}
  local namespace = (block.Namespace or "") ~= "" and block.Namespace or runner.alloc.Job.ConsulNamespace
  return chosen(service and service.Cluster) or chosen(block.Cluster) or "default",
    namespace ~= "" and namespace or nil
end
