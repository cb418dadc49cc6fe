--- What an operator can do to an allocation's tasks. Scripts match on the messages, so they are Nomad's.
local async = require("async")
local drivers = require("drivers")
local events = require("client.events")
local lifecycle = require("client.lifecycle")
local tables = require("util.tables")

local control = {}

local NOT_RUNNING = "Task not running"

--- Signals one task, or every one that runs.
---@param runner client.AllocRunner
---@param task_name string
---@param signal_name string
---@return true?, string?, integer?
function control.signal(runner, task_name, signal_name)
  signal_name = signal_name == "" and "SIGKILL" or signal_name:upper()
  local number = drivers.signals[signal_name]
  if not number then
    return nil, ("%q is not a signal; names look like SIGHUP"):format(signal_name), 400
  elseif task_name ~= "" and not tables.find(runner.tasks, "name", task_name) then
    return nil, "Task not found"
  end
  local reached = nil
  for _, task in ipairs(runner.tasks) do
    if task.handle and (task_name == "" or task_name == task.name) then
      if task.handle.deaf then
        return nil, ("the driver %q cannot send signals"):format(task.definition.Driver), 400
      end
      task:emit(events.signaling(signal_name))
      task.handle:signal(number)
      reached = true
    end
  end
  return reached, not reached and NOT_RUNNING or nil
end

--- Takes the group's services out of the catalogue, until the result is closed.
---@param runner client.AllocRunner
---@return table
function control.withdraw(runner)
  local function count(change)
    runner.withdrawals = (runner.withdrawals or 0) + change
    runner.wakeup:notify()
  end
  count(1)
  return async.defer(function()
    count(-1)
  end)
end

--- Restarts one task, those that run, or with `all` also those that have finished. It returns when
--- the old processes are gone.
---@param runner client.AllocRunner
---@param task_name string
---@param all boolean
---@param hurried boolean? skip the shutdown delay
---@return true?, string?, integer?
function control.restart(runner, task_name, all, hurried)
  local named = tables.find(runner.tasks, "name", task_name)
  if task_name ~= "" and all then
    return nil, "task name cannot be set when restarting all tasks", 400
  elseif task_name ~= "" and not named then
    return nil, "Could not find task runner for task: " .. task_name
  end
  local delay = not (named or hurried or runner:is_ending()) and runner.group.ShutdownDelay or 0
  local _ <close> = delay > 0 and control.withdraw(runner) or nil
  runner:delay(delay)
  if runner:is_ending() then
    return nil, named and NOT_RUNNING or "restart of an alloc that should not run"
  elseif named and not named.handle then
    return nil, NOT_RUNNING
  end
  local reason = ("User requested %s to restart"):format(
    named and "task" or all and "all tasks" or "running tasks"
  )
  local chosen = tables.filter(named and { named } or runner.tasks, function(task)
    return task.handle or all and lifecycle.hook(task) ~= "poststop"
  end)
  for _, task in ipairs(chosen) do
    -- They then start in the order of their lifecycle hooks again.
    task.progress.Launched = task.progress.Launched and not all
    task.hurried = hurried and task.handle
    task:restart(reason)
  end
  for _, task in ipairs(chosen) do
    while task.progress.Restarting do
      runner.wakeup:wait()
    end
  end
  return true
end

return control
