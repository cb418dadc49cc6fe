--- Starts one run of a task: builds its directory, has its steps prepare it, and hands it to its driver.
local alloc_dir = require("client.alloc_dir")
local async = require("async")
local driver_config = require("drivers.config")
local events = require("client.events")
local interpolate = require("client.interpolate")
local metrics = require("client.metrics")
local steps = require("client.steps")
local sys = require("core.sys")
local tables = require("util.tables")
local unsupported = require("client.unsupported")
local logger = require("log").named("client.task")

local MAX_MESSAGE = 4096

--- Why the task can never run on this client, if that is so.
---@param runner client.TaskRunner
---@return string?
local function refusal_of(runner)
  local task, client = runner.definition, runner.owner.client
  local loaded = client.drivers[task.Driver]
  if not loaded or not loaded.status.detected then
    return ('the driver "%s" is not available on this client'):format(task.Driver)
  elseif
    client.settings.list("user.checked_drivers")[task.Driver]
    and client.settings.list("user.denylist")[task.User]
  then
    return ('running as user "%s" is disallowed'):format(task.User)
  end
  return unsupported(task)
end

---@param problem string?
---@return string
local function shorten(problem)
  local text = tostring(problem)
  return #text > MAX_MESSAGE and text:sub(1, MAX_MESSAGE):gsub("[\194-\255][\128-\191]*$", "") .. "..."
    or text
end

--- Has the task's steps prepare it, unless it is stopped first.
---@param runner client.TaskRunner
---@return boolean ready, table? event, boolean? transient
local function prepare(runner)
  for _, step in ipairs(steps.of_task(runner.definition)) do
    if step.prepare then
      local began = sys.steady()
      local which, event, transient = async.race(function()
        return step.prepare(runner)
      end, function()
        runner:until_stopped()
      end)
      metrics.step(runner.owner, "task_hook.prestart", step, began, event)
      if which == 2 or event then
        return false, event, transient
      end
    end
  end
  return true
end

---@param runner client.TaskRunner
---@return drivers.Handle? handle
---@return table? event why it did not start, unless it was stopped
---@return boolean? transient
local function launch(runner)
  local owner, task, client = runner.owner, runner.definition, runner.owner.client
  local refusal = refusal_of(runner)
  if refusal then
    return nil, events.setup_failure(refusal)
  elseif runner.progress.Run == 0 then
    runner:emit(events.setup("Building Task Directory"))
  end
  local logs <close>, problem = alloc_dir.prepare(owner.directory, runner.name)
  problem = problem or alloc_dir.mount_secrets(owner.directory, task)
  if not logs or problem then
    return nil, events.setup_failure("cannot build the task directory: " .. problem)
  end

  local loaded = client.drivers[task.Driver]
  local ready, event, passing = prepare(runner)
  if not ready then
    return nil, event, passing
  end
  runner.launching = runner.progress.Run
  local env, given = runner:environment(), tables.merge(task.Config, runner.added_config)
  local config, invalid =
    driver_config.decode(loaded.driver.task_config, given, interpolate.with(env, runner:values()))
  if not config then
    return nil, events.failed_validation(shorten("failed to parse config: " .. invalid))
  end
  local limits = task.LogConfig or { MaxFiles = 10, MaxFileSizeMB = 10 }
  local handle, failure, transient = loaded.instance:start({
    record = runner:record(runner.progress.Run),
    alloc = owner.alloc,
    task = task,
    config = config,
    env = env,
    directory = owner.directory .. "/" .. runner.name,
    durable = client.store.durable,
    notify = function(message)
      runner:emit(events.driver(shorten(message)))
    end,
    until_stopped = function()
      runner:until_stopped()
    end,
    network = owner.network,
    mounts = runner.mounts,
    logs = not limits.Disabled and {
      directory = logs,
      name = runner.name,
      max_files = math.max(limits.MaxFiles, 1),
      max_file_size = math.max(limits.MaxFileSizeMB, 1) << 20,
    } or nil,
  })
  return handle, not handle and failure and events.driver_failure(shorten(failure)) or nil, transient
end

--- An error in a step or a driver fails this run alone.
---@param runner client.TaskRunner
---@return drivers.Handle? handle, table? event, boolean? transient
return function(runner)
  local ok, handle, event, transient = async.try(launch, runner)
  if not ok then
    logger:error("starting a task failed", "alloc_id", runner.owner.id, "task", runner.name, "error", handle)
    return nil, events.driver_failure(shorten(handle:match("[^\n]*")))
  end
  return handle, event, transient
end
