--- What a client counts as it happens, and the labels of all its metrics.
local metrics = require("util.metrics")
local steps = require("client.steps")
local tables = require("util.tables")

local client_metrics = {}

---@param client client.Client
---@return table TelemetryConfig
local function settings_of(client)
  return assert(client.agent.config).Telemetry
end

---@param client client.Client
---@return metrics.Labels
function client_metrics.of_node(client)
  local node = client.node
  return {
    node_id = node.ID,
    datacenter = node.Datacenter,
    node_class = (node.NodeClass or "") ~= "" and node.NodeClass or "none",
    node_pool = node.NodePool,
  }
end

---@param task client.TaskRunner
---@return metrics.Labels
function client_metrics.of_task(task)
  local runner, labels = task.owner, {}
  local job, settings = runner.alloc.Job, settings_of(runner.client)
  if settings.IncludeAllocMetadataInMetrics then
    local allowed = settings.AllowedMetadataKeysInMetrics
      and tables.set(settings.AllowedMetadataKeysInMetrics)
    for key, value in pairs(tables.merge(job.Meta, runner.group.Meta, task.definition.Meta)) do
      labels[key:gsub("[^%w_]", "_")] = (not allowed or allowed[key]) and value or nil
    end
  end
  labels.job, labels.task_group, labels.task = job.Name, runner.group.Name, task.name
  labels.alloc_id, labels.namespace = runner.id, runner.alloc.Namespace
  return tables.merge(labels, metrics.of_child(job))
end

--- Counts a turn in a task's life, such as "running" or "restart".
---@param task client.TaskRunner
---@param name string
function client_metrics.count(task, name)
  if settings_of(task.owner.client).PublishAllocationMetrics then
    metrics.count("nomad.client.allocs." .. name, 1, client_metrics.of_task(task))
  end
end

--- Records how a step of preparation went.
---@param runner client.AllocRunner
---@param kind "alloc_hook.prerun"|"task_hook.prestart"
---@param step table
---@param began integer
---@param failed any
function client_metrics.step(runner, kind, step, began, failed)
  if not settings_of(runner.client).DisableAllocationHookMetrics then
    local labels, prefix = client_metrics.of_node(runner.client), "nomad.client." .. kind
    labels.hook_name, labels.namespace = steps.names[step], runner.alloc.Namespace
    metrics.since(prefix .. ".elapsed", began, labels)
    metrics.count(prefix .. (failed and ".failed" or ".success"), 1, labels)
  end
end

return client_metrics
