--- The step of a task that is a CSI plugin: gives it its directories, and watches its health.
local Instance = require("client.csi.instance")
local Registry = require("client.csi.registry")
local async = require("async")
local duration = require("util.duration")
local events = require("client.events")
local files = require("util.files")
local fs = require("core.fs")
local problems = require("csi.problems")
local release = require("client.csi.release")
local sys = require("core.sys")
local tables = require("util.tables")

local PROBE_INTERVAL, USUAL_TIMEOUT = 30 * duration.SECOND, 30 * duration.SECOND
local SHORTEST_PAUSE, LONGEST_PAUSE = 20 * duration.MILLISECOND, duration.SECOND

--- The task may be any user. Nobody else can reach the directory, which is in the client's private one.
local OPEN = tonumber("777", 8)

---@param config table its TaskCSIPluginConfig
---@param instance client.CSIInstance
---@return table<string, drivers.Mount>
local function mounts_of(config, instance)
  local wanted = { { source = instance.directory, target = config.MountDir:gsub("%f[/]/+$", "") } }
  if instance.roles.node then
    wanted[2] = { source = instance.volumes, target = instance.base, propagation = "bidirectional" }
    wanted[3] = { source = "/dev", target = "/dev" }
  end
  local by_target = {}
  for _, mount in ipairs(wanted) do
    by_target[mount.target] = mount
  end
  return by_target
end

---@param task client.TaskRunner
---@return table? event
local function prepare(task)
  local config, instance = task.definition.CSIPluginConfig, Instance.new(task)
  local problem = problems.with_name("plugin ID", config.ID)
  for _, directory in ipairs({ instance.directory, instance.volumes }) do
    problem = problem or select(2, files.make_directories(directory))
  end
  if problem then
    return events.setup_failure("csi_plugin: " .. problem)
  end
  fs.chmod(instance.directory, OPEN)
  os.remove(instance.directory .. "/" .. instance.socket) -- or a plugin that crashed could not listen again
  local isolated = task.owner.client.drivers[task.definition.Driver].driver.isolates
  if isolated then
    task.mounts = tables.merge(task.mounts, mounts_of(config, instance))
  end
  if not (task.definition.Env or {}).CSI_ENDPOINT then
    local directory = isolated and config.MountDir:gsub("%f[/]/+$", "") or instance.directory
    task.added_env.CSI_ENDPOINT = ("unix://%s/%s"):format(directory, instance.socket)
  end
end

--- Probes one run, and returns when it has been unhealthy for too long.
---@param task client.TaskRunner
---@param instance client.CSIInstance
---@return string problem
local function watch(task, instance)
  local client, timeout = task.owner.client, task.definition.CSIPluginConfig.HealthTimeout
  local since, healthy = sys.steady(), false
  timeout = timeout > 0 and timeout or USUAL_TIMEOUT
  while true do
    local problem, description = instance:probe(), nil
    if not problem and not healthy then
      description, problem = instance:describe()
    end
    if healthy ~= not problem then
      healthy, since = not problem, sys.steady()
      task:emit(events.plugin_health(instance.id, problem))
    end
    Registry.of(client):report(instance, problem, description)
    local failing = sys.steady() - since
    if not problem then
      instance.doubted:wait(math.min(PROBE_INTERVAL, timeout))
    elseif failing >= timeout then
      return problem
    else
      async.sleep(math.min(SHORTEST_PAUSE + failing // 8, LONGEST_PAUSE))
    end
  end
end

---@param task client.TaskRunner
local function attend(task)
  local owner, instance = task.owner, Instance.new(task)
  local registry = Registry.of(owner.client)
  local _ <close> = async.defer(function()
    if task:is_dead() then
      registry:remove(instance)
      files.remove_tree(instance.directory)
    end
  end)
  release.sweep(owner.client)
  local function until_next(handle)
    while task.handle == handle do
      owner.wakeup:wait()
    end
  end
  while true do
    until_next(nil)
    local handle = task.handle
    local which, problem = async.race(function()
      return watch(task, instance)
    end, function()
      until_next(handle)
    end)
    if which == 1 and task.handle == handle then
      task:restart("CSI plugin did not become healthy before its health_timeout: " .. problem, true)
      until_next(handle)
    end
    registry:report(instance, "the plugin's task is not running")
  end
end

---@type client.TaskStep
return { prepare = prepare, attend = attend }
