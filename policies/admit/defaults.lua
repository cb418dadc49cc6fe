--- The defaults that the servers add: those that depend on the cluster, or on a block's place in the job.
local consul = require("policies.admit.consul")

local defaults = {}

local NONE = {}

---@param job table
---@param ctx table
function defaults.job(job, ctx)
  if job.Namespace == "" then
    job.Namespace = "default"
  end
  if job.Region == "" or job.Region == "global" then
    job.Region = ctx.region or "global"
  end
  if job.NodePool == "" then
    job.NodePool = "default"
  end
  if job.Priority == 0 then
    job.Priority = ctx.default_priority or 50
  end
  if not (job.Datacenters and job.Datacenters[1]) then
    job.Datacenters = { "*" }
  end
  if job.ParameterizedJob and job.ParameterizedJob.Payload == "" then
    job.ParameterizedJob.Payload = "optional"
  end
end

---@param ports table[]?
local function complete_ports(ports)
  for _, port in ipairs(ports or NONE) do
    if port.HostNetwork == "" then
      port.HostNetwork = "default"
    end
  end
end

---@param networks table[]?
local function complete_networks(networks)
  for _, network in ipairs(networks or NONE) do
    complete_ports(network.ReservedPorts)
    complete_ports(network.DynamicPorts)
  end
end

---@param service table
---@param job table
---@param group table
---@param task table?
local function complete_service(service, job, group, task)
  local task_name = task and task.Name or "group"
  service.Name = service.Name:gsub("%${(%u+)}", {
    JOB = job.Name,
    TASKGROUP = group.Name,
    TASK = task_name,
    BASE = ("%s-%s-%s"):format(job.Name, group.Name, task_name),
  })
  if task and service.TaskName == "" then
    service.TaskName = task.Name
  end
  if service.Provider == "nomad" then
    service.Namespace = job.Namespace
  elseif service.Namespace == "" then
    service.Namespace = "default"
  end
  for _, check in ipairs(service.Checks or NONE) do
    if check.Name == "" then
      check.Name = ('service: "%s" check'):format(service.Name)
    end
    if task or check.TaskName == "" then
      check.TaskName = task and task.Name or service.TaskName
    end
    for name, values in pairs(check.Header or NONE) do
      check.Header[name] = values[1] and values or nil
    end
  end
  if service.Identity and service.Provider == "consul" then
    service.Identity.Name = consul.identity_name(service)
    service.Identity.ServiceName = service.Name
  end
end

--- Every task has a default identity. Of several without a name, the last is the one.
---@param task table
local function complete_identities(task)
  local named = task.Identities and {}
  for _, identity in ipairs(task.Identities or NONE) do
    identity.ChangeSignal = identity.ChangeSignal:upper()
    if identity.Name == "" or identity.Name == "default" then
      task.Identity = identity
    else
      table.insert(named, identity)
    end
  end
  task.Identities = named
  local identity = task.Identity
    or {
      ChangeMode = "",
      ChangeSignal = "",
      Env = false,
      File = false,
      Filepath = "",
      ServiceName = "",
      TTL = 0,
    }
  if (identity.Name or "") == "" or identity.Name == "default" then
    identity.Name, identity.Audience = "default", { "nomadproject.io" }
  end
  identity.ChangeSignal = identity.ChangeSignal:upper()
  task.Identity = identity
end

---@param task table
---@param job table
---@param group table
local function complete_task(task, job, group)
  complete_identities(task)
  complete_networks(task.Resources and task.Resources.Networks)
  for _, service in ipairs(task.Services or NONE) do
    complete_service(service, job, group, task)
  end
  if task.Vault then
    task.Vault.ChangeSignal = task.Vault.ChangeSignal:upper()
  end
  if task.Schedule and not task.Schedule.Cron then
    task.Schedule = nil
  end
  for _, policy in ipairs(task.ScalingPolicies or NONE) do
    policy.Target = { Namespace = job.Namespace, Job = job.ID, Group = group.Name, Task = task.Name }
  end
end

---@param group table
---@param job table
function defaults.group(group, job)
  complete_networks(group.Networks)
  for _, service in ipairs(group.Services or NONE) do
    complete_service(service, job, group)
  end
  if group.Scaling then
    group.Scaling.Target = { Namespace = job.Namespace, Job = job.ID, Group = group.Name }
  end
  for _, task in ipairs(group.Tasks or NONE) do
    complete_task(task, job, group)
  end
end

return defaults
