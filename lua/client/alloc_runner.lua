--- Runs one allocation: orders its tasks, judges its health, and saves and reports what they do.
---
--- Whatever changes calls `changed`. That wakes the tasks' runners and the overseer, which each look
--- at the whole state again, so no order of events needs a case of its own.
local alloc_dir = require("client.alloc_dir")
local async = require("async")
local backoff = require("client.backoff")
local disk = require("client.disk")
local duration = require("util.duration")
local events = require("client.events")
local health = require("client.health")
local lifecycle = require("client.lifecycle")
local metrics = require("client.metrics")
local predecessors = require("client.predecessors")
local schema = require("schema")
local steps = require("client.steps")
local sys = require("core.sys")
local tables = require("util.tables")
local task_runner = require("client.task_runner")
local logger = require("log").named("client.alloc")

local alloc_runner = {}

--- Most tasks run within this time, and then "pending" is never written or sent. No task waits for it.
local PENDING_UNREPORTED = 100 * duration.MILLISECOND

---@class client.AllocRunner
---@field client client.Client
---@field id string
---@field alloc table as the servers last sent it
---@field group table
---@field directory string
---@field tasks client.TaskRunner[] in the order of their names
---@field state table its ClientAllocState
---@field wakeup async.Signal
---@field confirmed boolean the servers have listed it since this agent started
---@field network drivers.Network? once its own network is set up
---@field volumes table<string, client.Volume>? by label, once they are ready
---@field checks client.Checks? once it has had services
---@field consul consul.Keeper? once it has had services in Consul
---@field held_back ("blocked"|"migrating")? by an allocation that it replaces, or by that one's data
---@field withdrawals integer? restarts that keep the group's services out of the catalogue
---@field package set_up boolean? its steps have prepared it, since this agent started
---@field package version integer counts changes
---@field package saved_version integer
---@field package alloc_saved boolean
---@field package created integer
---@field package judged_since integer
---@field package abandoned boolean? it is to end at once, poststop tasks too
---@field package detached boolean?
---@field package helpers table<any, async.Task>
local Runner = {}
Runner.__index = Runner

---@param alloc table
---@return table? group
function alloc_runner.group_of(alloc)
  return alloc.Job and tables.find(alloc.Job.TaskGroups, "Name", alloc.TaskGroup)
end

---@param client client.Client
---@param alloc table
---@param state table? what an earlier agent saved
---@return client.AllocRunner
function alloc_runner.new(client, alloc, state)
  local self = setmetatable({
    client = client,
    id = alloc.ID,
    alloc = alloc,
    group = assert(alloc_runner.group_of(alloc)),
    directory = client.settings.alloc_dir .. "/" .. alloc.ID,
    state = state or { Tasks = {}, DeploymentID = alloc.DeploymentID },
    tasks = {},
    wakeup = async.signal(),
    version = 0,
    saved_version = 0,
    created = sys.steady(),
    judged_since = sys.now(),
    helpers = {},
  }, Runner)
  -- An update in place may reorder the tasks, and their run records are named by position.
  local definitions = {}
  for _, definition in ipairs(self.group.Tasks or {}) do
    definitions[definition.Name] = definition
  end
  self.state.Tasks = self.state.Tasks or {}
  for name, definition in tables.sorted(definitions) do
    local progress = self.state.Tasks[name]
      or schema.type("ClientTask"):copy({ State = { State = "pending" } })
    self.state.Tasks[name] = progress
    table.insert(self.tasks, task_runner.new(self, #self.tasks + 1, definition, progress))
  end
  return self
end

--- Runs a method, or else `body`, beside the others, unless it is running already.
---@param name any
---@param body fun(runner: client.AllocRunner)?
function Runner:keep_going(name, body)
  if not self.helpers[name] and not self.detached then
    self.helpers[name] = async.spawn(function()
      local _ <close> = async.defer(function()
        self.helpers[name] = nil
      end)
      local run = body or self[name]
      run(self)
    end)
  end
end

function Runner:changed()
  self.version = self.version + 1
  self.wakeup:notify()
  self:keep_going("publish")
end

---@return boolean
function Runner:has_unsaved_changes()
  return self.saved_version < self.version
end

--- Waits until every change so far is on the disk.
function Runner:saved()
  local version = self.version
  while self.saved_version < version do
    self.wakeup:wait()
  end
end

---@return string status, string description
function Runner:status()
  return lifecycle.client_status(self.tasks)
end

---@param tasks client.TaskRunner[]
---@return boolean
local function all_dead(tasks)
  for _, task in ipairs(tasks) do
    if not task:is_dead() then
      return false
    end
  end
  return true
end

---@return boolean
function Runner:is_over()
  return all_dead(self.tasks)
end

---@param tasks client.TaskRunner[]?
function Runner:wait_until_dead(tasks)
  while not all_dead(tasks or self.tasks) do
    self.wakeup:wait()
  end
end

---@return boolean
function Runner:is_unwanted()
  local alloc = self.alloc
  return self.abandoned
    or self.state.CutOff
    or alloc.DesiredStatus ~= "run"
    or predecessors.ENDED[alloc.ClientStatus] == true
end

--- Whether its tasks are to stop, for any reason.
---@return boolean
function Runner:is_ending()
  return self:is_unwanted() or lifecycle.reason_to_stop(self.tasks) ~= nil
end

--- Whether the task may start now. After a restart of the agent, one that was not found again waits
--- until a server has been heard from, since the allocation may have been replaced meanwhile.
---@param task client.TaskRunner
---@return boolean
function Runner:admits(task)
  return (self.confirmed or task.reattached == true)
    and self.set_up == true
    and (not self:is_ending() or lifecycle.hook(task) == "poststop")
    and lifecycle.may_start(task, self.tasks)
end

---@return boolean
function Runner:honours_delays()
  return not self.abandoned and not self.alloc.DesiredTransition.NoShutdownDelay
end

---@return true?, string?
function Runner:save()
  if not self.alloc_saved then
    local alloc = self.alloc
    local ok, problem = self.client.store:save_alloc(alloc)
    if not ok then
      return nil, problem
    end
    self.alloc_saved = alloc == self.alloc
  end
  return self.client.store:save_state(self.id, self.state)
end

--- Saves and reports, until nothing is left unsaved. The servers hear even when the disk fails.
function Runner:publish()
  local failures = 0
  while self.saved_version < self.version do
    local quiet = self.created + PENDING_UNREPORTED - sys.steady()
    if self.helpers.accept or (quiet > 0 and self:status() == "pending") then
      self.wakeup:wait(quiet > 0 and quiet or nil)
    else
      local version = self.version
      local ok, problem = self:save()
      self.client.reporter:add(self)
      if ok then
        failures, self.saved_version = 0, version
        self.wakeup:notify()
      else
        failures = failures + 1
        logger:error("cannot save an allocation's state", "alloc_id", self.id, "error", problem)
        self.wakeup:wait(backoff(failures + 8))
      end
    end
  end
end

--- Nil if checks play no part, and the end of time if they do not all pass.
---@param strategy table
---@return integer?
function Runner:checks_pass_since(strategy)
  if strategy.HealthCheck == "checks" and steps.has_services(self.group) then
    return self.checks and self.checks.passing_since or math.maxinteger
  end
end

---@return integer? review_in when time alone would decide it
function Runner:judge_health()
  local alloc, now = self.alloc, sys.now()
  local strategy = health.strategy(alloc, self.group)
  local decided = self.state.Health or (alloc.DeploymentStatus or {}).Healthy ~= nil
  if decided or not strategy or self:is_unwanted() then
    return nil
  end
  local verdict = health.judge(self.tasks, strategy, self.judged_since, now, self:checks_pass_since(strategy))
  if verdict.healthy == nil then
    return verdict.review_at ~= math.maxinteger and verdict.review_at - now or nil
  end
  self.state.Health = { Healthy = verdict.healthy, Timestamp = now }
  for task, why in pairs(alloc.DeploymentID ~= "" and verdict.blame or {}) do
    ---@cast task client.TaskRunner
    task:emit(events.unhealthy(why))
  end
  self:changed()
end

--- Waits out a shutdown delay, for as long as delays are honoured.
---@param length integer
function Runner:delay(length)
  local due = sys.steady() + length
  while self:honours_delays() and due > sys.steady() do
    self.wakeup:wait(due - sys.steady())
  end
end

--- Ends the tasks in their order. Poststop tasks then start by themselves.
function Runner:stop_tasks()
  local waves, reason = lifecycle.stop_order(self.tasks), lifecycle.reason_to_stop(self.tasks)
  local running = false
  for _, wave in ipairs(waves) do
    for _, task in ipairs(wave) do
      running = running or task.handle ~= nil
      if reason and not self:is_unwanted() and not task:is_dead() and not task.progress.Killing then
        task:emit(reason())
      end
    end
  end
  self:delay(running and self.group.ShutdownDelay or 0)
  for _, wave in ipairs(waves) do
    for _, task in ipairs(wave) do
      task:kill()
    end
    self:wait_until_dead(wave)
  end
end

function Runner:oversee()
  local stopping = false
  while true do
    local review_in = self:judge_health()
    if self:is_over() then
      if self.helpers.prepare then
        self.helpers.prepare:cancel()
      end
      self:clean_up()
      return self.client.collector:wake()
    end
    if self.abandoned or (self:is_unwanted() and not self.state.Prepared) then
      for _, task in ipairs(self.tasks) do
        task:kill()
      end
    elseif not stopping and self:is_ending() then
      stopping = true
      self:keep_going("stop_tasks")
    end
    self.wakeup:wait(review_in)
  end
end

--- Waits for the allocations that this one replaces, takes over their data, and has its steps prepare it.
function Runner:prepare()
  if not self.state.Prepared then
    self.held_back = "blocked"
    local _ <close> = async.defer(function()
      self.held_back = nil
    end)
    local previous, remote = predecessors.wait(self.client, self.alloc)
    self.held_back = "migrating"
    local sticky = self.group.EphemeralDisk or {}
    if previous and (sticky.Sticky or sticky.Migrate) then
      alloc_dir.inherit(previous.directory, self.directory, tables.keys(self.state.Tasks))
    elseif remote and sticky.Migrate and remote.NodeID ~= self.client.node_id then
      require("client.migration").receive(self, remote)
    end
  end
  for _, step in ipairs(steps.of_alloc(self.group)) do
    local began = sys.steady()
    local problem = step.prepare and step.prepare(self)
    metrics.step(self, "alloc_hook.prerun", step, began, problem)
    if problem then
      for _, task in ipairs(self.tasks) do
        task:fail(events.setup_failure(problem))
      end
      return
    end
  end
  self.state.Prepared, self.set_up = true, true
  self:attend()
  self:changed()
end

function Runner:attend()
  for _, step in ipairs(self.set_up and not self:is_over() and steps.of_alloc(self.group) or {}) do
    if step.attend then
      self:keep_going(step, step.attend)
    end
  end
end

function Runner:unmount_secrets()
  for _, task in ipairs(self.tasks) do
    alloc_dir.unmount_secrets(self.directory, task.name)
  end
end

function Runner:clean_up()
  self:unmount_secrets()
  local needed = steps.of_alloc(self.group)
  for name, helper in pairs(tables.merge(self.helpers)) do
    if type(name) == "table" then
      helper:cancel()
    end
  end
  for position = #needed, 1, -1 do
    if needed[position].clean_up then
      needed[position].clean_up(self)
    end
  end
end

---@param restored boolean
function Runner:set_going(restored)
  for _, task in ipairs(self.tasks) do
    if not task.progress.State.Events then
      task:emit(events.received())
    end
    task:start(restored)
  end
  if (self.state.Prepared or not self:is_unwanted()) and not self:is_over() then
    self:keep_going("prepare")
  end
  self:keep_going("oversee")
end

--- No task starts before the allocation is saved, or a later agent would not know of it.
function Runner:accept()
  local alloc = self.alloc
  local ok, problem = self.client.store:save_alloc(alloc)
  self.alloc_saved = ok and alloc == self.alloc or false
  for _, task in ipairs(ok and {} or self.tasks) do
    task:finish(events.setup_failure("cannot save the allocation: " .. problem))
  end
  self:set_going(false)
end

function Runner:start()
  self.confirmed = true
  self:keep_going("accept")
end

--- Takes over from an earlier agent.
function Runner:restore()
  self.alloc_saved = true
  self:update(self.alloc)
  self:set_going(true)
end

function Runner:confirm()
  if not self.confirmed then
    self.confirmed = true
    self.wakeup:notify()
  end
end

--- Takes in a newer version from the servers.
---@param alloc table
function Runner:update(alloc)
  self.alloc_saved = self.alloc_saved and alloc == self.alloc
  self.group = alloc_runner.group_of(alloc) or self.group
  alloc.Job = alloc_runner.group_of(alloc) and alloc.Job or self.alloc.Job
  self.alloc = alloc
  if alloc.ClientStatus == "unknown" then
    self.client.reporter:add(self)
  end
  for _, task in ipairs(self.tasks) do
    task.definition = tables.find(self.group.Tasks, "Name", task.name) or task.definition
  end
  if alloc.DeploymentID ~= self.state.DeploymentID then
    self.state.DeploymentID, self.state.Health, self.judged_since = alloc.DeploymentID, nil, sys.now()
  end
  self:attend()
  self:changed()
end

--- Lets go of the tasks, and leaves them running.
function Runner:detach()
  self.detached = true
  for _, task in ipairs(self.tasks) do
    task:detach()
  end
  -- A helper that was cancelled before it began cannot take itself off the list.
  for name, helper in pairs(tables.merge(self.helpers)) do
    helper:cancel()
    helper:join()
    self.helpers[name] = nil
  end
end

--- Ends every task with no delay or order, and waits until they are gone.
function Runner:abandon()
  self.abandoned = true
  self.wakeup:notify()
  self:wait_until_dead()
  self:wait_until_clean()
end

function Runner:abandon_unless_plugin()
  for _, task in ipairs(self.tasks) do
    if task.definition.CSIPluginConfig then
      return
    end
  end
  self:abandon()
end

--- Waits for the steps to clean up after tasks that have all ended.
function Runner:wait_until_clean()
  if self.helpers.oversee then
    self.helpers.oversee:join()
  end
end

--- Stops it for good, because the servers may be replacing it. It fails, so that unfinished batch work
--- does not pass for done.
function Runner:cut_off()
  self.state.CutOff = true
  for _, task in ipairs(self.tasks) do
    if not task:is_dead() then
      task:emit(events.cut_off())
    end
  end
end

--- Removes the directory of an allocation that is over.
function Runner:remove_directory()
  self:wait_until_clean()
  self.state.Collected = true
  self:unmount_secrets()
  local ok, problem = disk.remove(self.directory)
  if not ok then
    logger:warn("cannot remove an allocation's directory", "alloc_id", self.id, "error", problem)
  end
end

return alloc_runner
