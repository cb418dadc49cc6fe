--- A plugin that runs tasks. With the hook `command`, a task is a program of this machine, and drover
--- looks after it. With `start`, `wait` and `stop`, it is whatever the plugin makes it; see plugins.remote.
local drivers = require("drivers")
local plugins = require("plugins.plugin")
local program = require("drivers.program")
local schema = require("schema")
local tables = require("util.tables")

schema.record("PluginCommand", { { "args", "[]string" }, { "env", "map[string]" }, { "work_dir", "string" } })
schema.record("PluginHealth", { { "healthy", "bool" }, { "description", "string" }, { "attributes", "any" } })

local NOBODY_DENIED = { uids = {}, gids = {} }

--- A copy, so that a hook cannot change what the client holds.
---@param run drivers.Run
---@return table
local function task_of(run)
  local granted = ((run.alloc.AllocatedResources or {}).Tasks or {})[run.task.Name]
  return {
    name = run.task.Name,
    alloc_id = run.alloc.ID,
    job_id = run.alloc.JobID,
    namespace = run.alloc.Namespace,
    user = run.task.User ~= "" and run.task.User or nil,
    directory = run.directory,
    config = tables.deep_copy(run.config),
    env = tables.merge(run.env),
    cpu = granted and granted.Cpu.CpuShares,
    memory = granted and granted.Memory.MemoryMB,
    notify = function(_, message)
      run.notify(tostring(message))
    end,
  }
end

---@class plugins.Driver: drivers.Instance
---@field plugin plugins.Plugin
---@field settings client.Settings
local Driver = {}
Driver.__index = Driver

---@param run drivers.Run
---@param command any what the hook gave
---@return drivers.Handle?, string?, boolean?
function Driver:launch(run, command)
  local checked, problem = plugins.fit("PluginCommand", command, "the plugin's command")
  local name = checked and (checked.args or {})[1]
  local path = name and program.find(name, run.directory)
  local user, bad_user = require("drivers.users").find(run.task.User, NOBODY_DENIED)
  if not path or bad_user then
    return nil,
      problem
        or bad_user
        or name and ('binary "%s" could not be found'):format(name)
        or "the plugin's command has no args"
  end
  return program.start(self.settings, tables.merge(run, { env = tables.merge(run.env, checked.env) }), {
    path = path,
    args = { path, table.unpack(checked.args, 2) },
    cwd = checked.work_dir or run.directory,
    user = user,
  })
end

function Driver:start(run)
  local plugin = self.plugin
  local invalid = require("sdk.settings").check_values(plugin.declared.task_config, run.config, tostring)
  if invalid then
    return nil, "failed driver config validation: " .. invalid
  elseif not plugin.declared.hooks.command then
    return require("plugins.remote").start(plugin, run, task_of(run))
  end
  local stopped, command, problem, transient = require("async").race(function()
    return plugin:call_patiently("command", task_of(run))
  end, run.until_stopped)
  if stopped == 2 or problem then
    return nil, problem, transient == true
  end
  return self:launch(run, command)
end

function Driver:recover(record)
  if self.plugin.declared.hooks.command then
    return program.recover(record)
  end
  return require("plugins.remote").recover(self.plugin, record)
end

---@param plugin plugins.Plugin
---@param client client.Client
---@param status drivers.Status
local function report(plugin, client, status)
  local loaded = client.drivers[plugin.name]
  if loaded and not tables.deep_equal(status, plugin.status) then
    plugin.status, loaded.status = status, status
    drivers.describe({ [plugin.name] = loaded }, client.node)
  end
end

local driver = { hooks = {} }
for _, hook in ipairs({ "fingerprint", "command", "start", "wait", "stop", "signal" }) do
  driver.hooks[hook] = "function?"
end

---@param plugin plugins.Plugin
---@param client client.Client
---@return string? problem
function driver.install(plugin, client)
  local hooks = plugin.declared.hooks
  local is_local = hooks.command and not (hooks.start or hooks.wait or hooks.stop or hooks.signal)
  if not is_local and (hooks.command or not (hooks.start and hooks.wait and hooks.stop)) then
    return ('plugin "%s": a driver has either the hook command, or start, wait and stop'):format(plugin.name)
  elseif client.settings.allows("driver", plugin.name) then
    ---@type any it is configured already, so it needs only these fields of a drivers.Driver
    local described = { name = plugin.name, task_config = plugins.record(plugin.declared.task_config) }
    client.drivers[plugin.name] = {
      driver = described,
      instance = setmetatable({ plugin = plugin, settings = client.settings }, Driver),
      status = { detected = false, healthy = false, description = "" },
    }
  end
end

---@param plugin plugins.Plugin
---@param client client.Client
---@param found any
---@return string? problem
function driver.offer(plugin, client, found)
  local health, problem =
    plugins.fit("PluginHealth", not plugin.declared.hooks.fingerprint and {} or found, "its result")
  if not health then
    return problem
  end
  local attributes, invalid = plugins.attributes(health.attributes or {}, ("driver.%s."):format(plugin.name))
  if attributes then
    local healthy = health.healthy ~= false
    local description = health.description or healthy and "Healthy" or "Unhealthy"
    report(
      plugin,
      client,
      { detected = true, healthy = healthy, description = description, attributes = attributes }
    )
  end
  return invalid
end

---@param plugin plugins.Plugin
---@param client client.Client
---@param problem string
function driver.withdraw(plugin, client, problem)
  local last = plugin.status or { detected = false }
  report(plugin, client, tables.merge(last, { healthy = false, description = problem }))
end

return driver
