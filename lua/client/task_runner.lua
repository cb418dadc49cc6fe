--- Takes one task through its runs: waits for its turn, starts it, watches it, and restarts it.
---
--- Runs are numbered, and a driver starts each number at most once. The number moves on together
--- with the outcome of the last run, and is saved before the next run starts. So wherever the agent
--- is killed, the next one finds the saved number either unused, running, or over.
local async = require("async")
local drivers = require("drivers")
local duration = require("util.duration")
local environment = require("client.environment")
local events = require("client.events")
local launch = require("client.launch")
local lifecycle = require("client.lifecycle")
local metrics = require("client.metrics")
local restart = require("client.restart")
local steps = require("client.steps")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("client.task")

local task_runner = {}

local MAX_EVENTS = 10

---@class client.TaskRunner: client.Member
---@field name string
---@field reattached boolean? this agent found the run that an earlier one started
---@field handle drivers.Handle? while it runs
---@field samples table? what client.stats last measured
---@field added_env table<string, string> what its steps add to its environment
---@field added_config table? what its steps put in place of parts of its `config`
---@field mounts table<string, drivers.Mount>? what its steps mount in it, by target
---@field secrets table<string, string>? what `${secret.*}` stands for, once they are fetched
---@field hidden table<string, table<string, string>> by source, the items that its events must not show
---@field outdated_templates boolean? its next run needs them rendered again
---@field launching integer? the last run whose environment has been made
---@field owner client.AllocRunner
---@field hurried (drivers.Handle|false)? a run that is to end with no shutdown delay
---@field position integer in its group
---@field package worker async.Task?
local Runner = {}
Runner.__index = Runner

---@param owner client.AllocRunner
---@param position integer
---@param definition table
---@param progress table
---@return client.TaskRunner
function task_runner.new(owner, position, definition, progress)
  local self = {
    owner = owner,
    position = position,
    name = definition.Name,
    definition = definition,
    progress = progress,
    added_env = {},
    hidden = {},
  }
  return setmetatable(self, Runner)
end

---@return boolean
function Runner:is_dead()
  return self.progress.State.State == "dead"
end

---@param event table
function Runner:emit(event)
  local state = self.progress.State
  if next(self.hidden) then
    require("client.redact")(event, self.hidden)
  end
  event.Time = event.Time or sys.now()
  state.Failed = state.Failed or event.FailsTask == true
  state.Events = state.Events or {}
  table.insert(state.Events, event)
  if #state.Events > MAX_EVENTS then
    table.remove(state.Events, 1)
  end
  logger:info(
    "task event",
    "alloc_id",
    self.owner.id,
    "task",
    self.name,
    "type",
    event.Type,
    "msg",
    event.DisplayMessage
  )
  self.owner:changed()
end

---@param event table?
function Runner:finish(event)
  local progress = self.progress
  progress.State.State, progress.State.FinishedAt, progress.Restarting = "dead", sys.now(), false
  if event then
    self:emit(event)
  end
  metrics.count(self, progress.State.Failed and "failed" or "complete")
  self.owner:changed()
end

---@param delay integer
---@param event table
function Runner:schedule_restart(delay, event)
  local progress, state, now = self.progress, self.progress.State, sys.now()
  state.State, state.Restarts, state.LastRestart, state.FinishedAt = "pending", state.Restarts + 1, now, 0
  progress.NotBefore, progress.Restarting = now + delay, false
  self:emit(event)
  metrics.count(self, "restart")
end

function Runner:apply_restart_policy()
  local policy = self.definition.RestartPolicy
    or self.owner.group.RestartPolicy
    or { Attempts = 0, Interval = 0 }
  local delay, event = restart.decide(policy, self.progress, sys.now(), math.random())
  if delay then
    self:schedule_restart(delay, event)
  else
    self:finish(event)
  end
end

---@param run integer
---@return string
function Runner:record(run)
  return self.owner.client.store:run_record(self.owner.id, self.position, run)
end

--- Waits for the restart delay and the lifecycle order.
---@return boolean go false if the task was stopped meanwhile
function Runner:wait_for_turn()
  local owner, progress = self.owner, self.progress
  -- A clock that has been set back does not lengthen the delay.
  local due = sys.steady() + progress.NotBefore - math.max(sys.now(), progress.State.LastRestart)
  while not progress.Killing do
    local remaining = due - sys.steady()
    if remaining <= 0 and owner:admits(self) then
      return true
    end
    owner.wakeup:wait(remaining > 0 and remaining or nil)
  end
  return false
end

--- Its default workload JWT. The servers sign one only for a task that can use it.
---@return string
function Runner:identity_token()
  return (self.owner.alloc.SignedIdentities or {})[self.name] or ""
end

--- What its job can interpolate, beside its environment.
---@return table<string, string>
function Runner:values()
  local node = self.owner.client.node_values
  return self.secrets and tables.merge(node, self.secrets) or node
end

---@param on_host boolean? name its directories as the agent sees them, even if the task does not
---@param plain boolean? without what its steps have added
---@return table<string, string>
function Runner:environment(on_host, plain)
  local owner = self.owner
  local driver = (owner.client.drivers[self.definition.Driver] or {}).driver or {}
  local env = environment.build({
    alloc = owner.alloc,
    group = owner.group,
    task = self.definition,
    root = owner.directory,
    isolated = driver.isolates and not on_host,
    host = (driver.rooted or not driver.isolates) and owner.client.host_env or {},
    node = self:values(),
    network = owner.state.Network,
    cgroup = require("drivers.cgroups").of(owner.client.settings):parent_name(owner.client.node_id),
    identities = steps.has_identities(self.definition) and require("client.identities").variables(self)
      or nil,
    vault = self.definition.Vault and require("vault.token").variables(self),
  })
  return not plain and next(self.added_env) and tables.merge(env, self.added_env) or env
end

--- Runs a program inside the task, whose handle must be able to.
---@param args string[]
---@param tty boolean
---@return drivers.Session?, string?
function Runner:exec(args, tty)
  local handle, directory = assert(self.handle), self.owner.directory .. "/" .. self.name
  return handle:exec({
    args = args,
    tty = tty,
    env = self:environment(),
    directory = directory,
    task = self.definition,
  })
end

function Runner:until_stopped()
  while not self.progress.Killing do
    self.owner.wakeup:wait()
  end
end

--- For whoever must tell a run that what it was given has changed. Waits while its driver is starting it, which may
--- take as long as an image's pull.
---@param run integer
---@return boolean running false if that run has ended or is about to
function Runner:await_run(run)
  local progress = self.progress
  while not self.handle and progress.Run == run and not progress.Killing do
    self.owner.wakeup:wait()
  end
  return self.handle ~= nil and progress.Run == run and not progress.Killing
end

--- As `await_run`, for a change to the environment.
---@return boolean running false also if the next run will start with the new one
function Runner:await_launched()
  local run = self.progress.Run
  return (self.handle ~= nil or self.launching == run)
    and self:await_run(run)
    and not self.progress.Restarting
end

--- Starts the current run, or settles what follows if it cannot be started.
---@return drivers.Handle?
function Runner:start_run()
  local progress = self.progress
  if progress.WindowStart == 0 then
    progress.WindowStart = sys.now()
  end
  self.owner.client:take_turn()
  local handle, event, transient = launch(self)
  if handle or not event then
    return handle
  end
  self:emit(event)
  progress.Run = progress.Run + 1
  if event.FailsTask then
    self:finish()
  elseif transient then
    self:apply_restart_policy()
  else
    self:finish(events.not_restarting("Error was unrecoverable"))
  end
end

---@return integer
function Runner:kill_timeout()
  return math.min(self.definition.KillTimeout, self.owner.client.settings.max_kill_timeout)
end

--- Runs beside the task, and ends it when it is asked to stop or to restart.
---@param handle drivers.Handle
function Runner:stop_on_request(handle)
  local owner, progress = self.owner, self.progress
  while not (progress.Killing or progress.Restarting) do
    owner.wakeup:wait()
  end
  local task = self.definition -- only now, since it may have been updated in place
  if task.ShutdownDelay > 0 and owner:honours_delays() and self.hurried ~= handle then
    if progress.Killing then
      self:emit(events.shutdown_delay(task.ShutdownDelay))
    end
    owner:delay(task.ShutdownDelay)
  end
  if not progress.Killing then
    -- Otherwise an agent that came back after a crash would take the exit for a failure.
    owner:saved()
  end
  local signal = drivers.signals[task.KillSignal:upper()] or handle.stop_signal or drivers.signals.SIGINT
  handle:stop(signal, self:kill_timeout())
end

--- Waits for the run to end, and settles what follows.
---@param handle drivers.Handle
function Runner:supervise(handle)
  local progress, state = self.progress, self.progress.State
  self.handle = handle
  if state.State ~= "running" and handle.started then
    state.State, state.StartedAt, progress.Launched = "running", handle.started, true
    self:emit(events.started())
    metrics.count(self, "running")
  end
  local _ <close> = async.spawn(self.stop_on_request, self, handle)
  local exit = handle:wait()
  self.handle, self.samples, progress.Run = nil, nil, progress.Run + 1

  if exit.interrupted then
    return self:note_interruption(exit.message)
  end
  self:emit(events.terminated(exit))
  if exit.oom_killed then
    metrics.count(self, "oom_killed")
  end
  if progress.Killing then
    self:finish(events.killed())
  elseif progress.Restarting and progress.Faulty then
    self:apply_restart_policy()
  elseif progress.Restarting then
    self:schedule_restart(0, events.restarting("", 0))
  elseif exit.code == 0 and not lifecycle.restarts_on_success(self, self.owner.alloc.Job.Type) then
    self:finish()
  else
    self:apply_restart_policy()
  end
end

--- The task is gone through no fault of its own, so it costs no restart attempt.
---@param why string
function Runner:note_interruption(why)
  local progress = self.progress
  progress.State.State, progress.Launched, progress.Restarting = "pending", false, false
  self.reattached = false
  self:emit(events.failed_restoring(why .. "; the task will not run until a server is contacted"))
end

--- Looks for the current run, which an earlier agent may have started.
---@return drivers.Handle?
function Runner:recover()
  local loaded, pause = self.owner.client.drivers[self.definition.Driver], 10 * duration.MILLISECOND
  while loaded do
    local handle, problem = loaded.instance:recover(self:record(self.progress.Run))
    if not problem then
      return handle
    end
    -- It may well be running, so it must not be started again.
    logger:error("cannot restore a task", "alloc_id", self.owner.id, "task", self.name, "error", problem)
    if self.progress.Killing then
      return nil
    end
    self.owner.wakeup:wait(pause)
    pause = math.min(pause * 2, duration.MINUTE)
  end
end

---@return async.Task[]
function Runner:attend()
  local attendants = {}
  for _, step in ipairs(steps.of_task(self.definition)) do
    attendants[#attendants + 1] = step.attend and async.spawn(step.attend, self)
  end
  return attendants
end

---@param restored boolean
function Runner:work(restored)
  local handle = restored and self:recover() or nil
  self.reattached = handle ~= nil
  if restored and not handle and self.progress.State.State == "running" then
    self:note_interruption("the task was not found")
  end
  local attendants = nil
  local _ <close> = async.defer(function()
    for _, attendant in ipairs(attendants or {}) do
      attendant:cancel()
    end
    for _, step in ipairs(steps.of_task(self.definition)) do
      if step.release then
        step.release(self)
      end
    end
  end)
  while not self:is_dead() do
    if not handle and self:wait_for_turn() then
      handle = self:start_run()
    elseif not handle then
      self:finish()
    end
    if handle then
      attendants = attendants or not handle.over and self:attend() or nil
      self:supervise(handle)
      handle = nil
    end
    if self.progress.Run > 0 then
      self.owner:saved()
      os.remove(self:record(self.progress.Run - 1))
    end
  end
end

--- Sets the task going, unless it is dead or going already.
---@param restored boolean? an earlier agent had it
function Runner:start(restored)
  if not self:is_dead() and (not self.worker or self.worker.done) then
    self.worker = async.spawn(self.work, self, restored)
  end
end

--- Asks for the task to end for good. It is dead some time later.
function Runner:kill()
  if not self:is_dead() and not self.progress.Killing then
    self.progress.Killing = true
    self:emit(events.killing(self:kill_timeout()))
  end
end

--- Ends the task for good, as a failure.
---@param event table
function Runner:fail(event)
  if not self:is_dead() then
    event.FailsTask, self.progress.Killing = true, true
    self:emit(event)
  end
end

--- Asks for a restart. A dead task comes back.
---@param reason string
---@param faulty boolean? the restart policy counts it
function Runner:restart(reason, faulty)
  self:emit(events.restart_signaled(reason))
  if self.handle then
    self.progress.Restarting, self.progress.Faulty = true, faulty or false
  elseif self:is_dead() then
    self:schedule_restart(0, events.restarting("", 0))
    self:start()
  end
end

--- Lets go of the task, and leaves it running.
function Runner:detach()
  if self.worker then
    self.worker:cancel()
    self.worker:join()
  end
  if self.handle then
    self.handle:release()
  end
end

return task_runner
