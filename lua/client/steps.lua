--- What is done for an allocation or a task beside running it. A step's module is loaded only for
--- those that need it, so a plain task pays for none.
local steps = {}

--- `prepare` runs before the first task starts, also after a restart of the agent, and returns a
--- problem if it fails. `attend` runs beside the tasks until they have all ended, or the agent stops;
--- it is called again after each update, if it has returned. `clean_up` runs when they have ended,
--- perhaps more than once.
---@class client.AllocStep
---@field prepare (fun(runner: client.AllocRunner): string?)?
---@field attend (fun(runner: client.AllocRunner))?
---@field clean_up (fun(runner: client.AllocRunner))?

--- `prepare` runs before each start, and may wait; it is cancelled if the task is stopped. It may add
--- to `task.added_env`, and returns the event of a failure and whether the restart policy applies to it.
--- `attend` runs from the first start, or from reattaching to a live run, until the task is dead or the agent stops.
---@class client.TaskStep
---@field prepare (fun(task: client.TaskRunner): table?, boolean?)?
---@field attend (fun(task: client.TaskRunner))?
---@field release (fun(task: client.TaskRunner))? lets go of what it holds in memory, after that

---@param group table
---@return boolean
function steps.has_services(group)
  local found = group.Services ~= nil
  for _, task in ipairs(group.Tasks or {}) do
    found = found or task.Services ~= nil
  end
  return found
end

---@param task table
---@return boolean
local function has_consul_identity(task)
  for _, identity in ipairs(task.Identities or {}) do
    if identity.Name:find("^consul_") then
      return true
    end
  end
  return false
end

--- Whether it has services in Consul, or tasks that log in there.
---@param group table
---@return boolean
function steps.uses_consul(group)
  for _, owner in ipairs({ group, table.unpack(group.Tasks or {}) }) do
    for _, service in ipairs(owner.Services or {}) do
      if service.Provider ~= "nomad" then
        return true
      end
    end
    if has_consul_identity(owner) then
      return true
    end
  end
  return false
end

--- Whether a task has an identity besides the default one, or is given that.
---@param task table
---@return boolean
function steps.has_identities(task)
  return (task.Identities or {})[1] ~= nil
    or task.Identity ~= nil and (task.Identity.Env or task.Identity.File)
end

--- In order: each module, and whether a group needs it.
local OF_ALLOC = {
  {
    "client.network",
    function(group)
      local network = (group.Networks or {})[1]
      return network and (network.DNS or network.Mode ~= "" and network.Mode ~= "host")
    end,
  },
  {
    "client.volumes",
    function(group)
      return next(group.Volumes or {})
    end,
  },
  {
    "consul.connect.sockets",
    function(group)
      for _, service in ipairs(group.Services or {}) do
        if service.Connect then
          return true
        end
      end
    end,
  },
  { "client.services", steps.has_services },
  { "consul.leaving", steps.uses_consul },
}

--- In order: each module, and whether a task needs it.
local OF_TASK = {
  {
    "client.task_api",
    function()
      return true
    end,
  },
  { "client.identities", steps.has_identities },
  { "consul.task_token", has_consul_identity },
  {
    "vault.token",
    function(task)
      return task.Vault
    end,
  },
  {
    "client.payload",
    function(task)
      return task.DispatchPayload
    end,
  },
  {
    "client.secrets",
    function(task)
      return task.Secrets
    end,
  },
  {
    "client.artifacts",
    function(task)
      return task.Artifacts
    end,
  },
  {
    "client.templates",
    function(task)
      return task.Templates
    end,
  },
  {
    "client.volumes.mounts",
    function(task)
      return (task.VolumeMounts or {})[1]
    end,
  },
  {
    "consul.connect.native",
    function(task)
      return (task.Kind or ""):find("^connect%-native:")
    end,
  },
  {
    "consul.connect.envoy",
    function(task)
      return (task.Kind or ""):find("^connect%-%a+:") and not task.Kind:find("^connect%-native:")
    end,
  },
  {
    "plugins.reserve",
    function(task)
      return task.Resources and (task.Resources.Devices or {})[1]
    end,
  },
  {
    "client.csi.supervisor",
    function(task)
      return task.CSIPluginConfig
    end,
  },
}

--- What metrics call each step that has been loaded.
---@type table<table, string>
steps.names = {}

--- Nomad's names, where they are not the module's.
local HOOK_NAMES = {
  reserve = "devices",
  envoy = "envoy_bootstrap",
  native = "connect_native",
  task_api = "api",
  task_token = "consul_task",
  leaving = "consul",
  identities = "identity",
  payload = "dispatch_payload",
  templates = "template",
  token = "vault",
}

---@param listed { [1]: string, [2]: fun(subject: table): any }[]
---@param subject table
---@return table[]
local function needed(listed, subject)
  local found = {}
  for _, step in ipairs(listed) do
    if step[2](subject) then
      local module, name = require(step[1]), step[1]:match("[^.]*$")
      found[#found + 1], steps.names[module] = module, HOOK_NAMES[name] or name
    end
  end
  return found
end

---@param group table
---@return client.AllocStep[]
function steps.of_alloc(group)
  return needed(OF_ALLOC, group)
end

---@param task table
---@return client.TaskStep[]
function steps.of_task(task)
  return needed(OF_TASK, task)
end

return steps
