--- The order in which a group's tasks start and stop, and what their states add up to.
--- These functions only look at the tasks; the allocation's runner acts on the answers.
local events = require("client.events")

local lifecycle = {}

---@class client.Member
---@field definition table its Task
---@field progress table its ClientTask

---@param task client.Member
---@return "main"|"prestart"|"poststart"|"poststop"
function lifecycle.hook(task)
  local block = task.definition.Lifecycle
  return block and block.Hook or "main"
end

---@param task client.Member
---@return boolean
function lifecycle.is_sidecar(task)
  local block = task.definition.Lifecycle
  return block ~= nil and block.Sidecar and block.Hook ~= "poststop"
end

--- Whether it is a hook that is meant to finish.
---@param task client.Member
---@return boolean
function lifecycle.is_ephemeral(task)
  return lifecycle.hook(task) ~= "main" and not lifecycle.is_sidecar(task)
end

---@param task client.Member
---@param job_type string
---@return boolean
function lifecycle.restarts_on_success(task, job_type)
  if lifecycle.hook(task) == "main" then
    return job_type ~= "batch" and job_type ~= "sysbatch"
  end
  return lifecycle.is_sidecar(task)
end

---@param task client.Member
---@return boolean
local function is_dead(task)
  return task.progress.State.State == "dead"
end

--- Whether `other` keeps a task with the given hook from its first start.
---@param hook string
---@param other client.Member
---@return boolean
local function holds_back(hook, other)
  local theirs, progress = lifecycle.hook(other), other.progress
  if hook == "poststop" then
    return theirs ~= "poststop" and not is_dead(other)
  elseif progress.Restarting then
    return true
  elseif hook == "main" and theirs == "prestart" and lifecycle.is_ephemeral(other) then
    return not is_dead(other) or progress.State.Failed
  end
  local comes_before = (hook == "main" and theirs == "prestart") or (hook == "poststart" and theirs == "main")
  return comes_before and not progress.Launched
end

---@param task client.Member
---@param tasks client.Member[]
---@return boolean
function lifecycle.may_start(task, tasks)
  for _, other in ipairs(task.progress.Launched and {} or tasks) do
    if holds_back(lifecycle.hook(task), other) then
      return false
    end
  end
  return true
end

--- Why the tasks that are still alive must stop, if they must.
---@param tasks client.Member[]
---@return (fun(): table)? event makes the event that tells each of them
function lifecycle.reason_to_stop(tasks)
  local leader_dead, only_sidecars = false, true
  for _, task in ipairs(tasks) do
    if lifecycle.hook(task) ~= "poststop" then
      if task.progress.State.Failed then
        return function()
          return events.sibling_failed(task.definition.Name)
        end
      end
      leader_dead = leader_dead or (task.definition.Leader and is_dead(task))
      only_sidecars = only_sidecars and (is_dead(task) or lifecycle.is_sidecar(task))
    end
  end
  return leader_dead and events.leader_dead or only_sidecars and events.main_dead or nil
end

--- The leader, then the others, then the sidecars. Poststop tasks are not among them.
---@generic T: client.Member
---@param tasks T[]
---@return T[][]
function lifecycle.stop_order(tasks)
  local waves = { {}, {}, {} }
  for _, task in ipairs(tasks) do
    if lifecycle.hook(task) ~= "poststop" then
      table.insert(waves[task.definition.Leader and 1 or lifecycle.is_sidecar(task) and 3 or 2], task)
    end
  end
  return waves
end

--- "failed" waits until the siblings have stopped, because the servers then give their ports away.
---@param tasks client.Member[]
---@return string status, string description
function lifecycle.client_status(tasks)
  local failed, running, waiting, alive, cleaning = false, false, false, false, false
  for _, task in ipairs(tasks) do
    local state, poststop = task.progress.State, lifecycle.hook(task) == "poststop"
    failed = failed or state.Failed
    running = running or state.State == "running"
    waiting = waiting or (state.State == "pending" and not poststop)
    alive = alive or (state.State ~= "dead" and not poststop)
    cleaning = cleaning or (state.State ~= "dead" and poststop)
  end
  if failed and not alive then
    return "failed", "Failed tasks"
  elseif waiting and not running then
    return "pending", "No tasks have started"
  elseif alive or cleaning then
    return "running", "Tasks are running"
  end
  return "complete", "All tasks have completed"
end

return lifecycle
