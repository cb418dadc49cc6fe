--- Repeats an allocation's checks, keeps their results, and restarts tasks whose checks keep failing.
local async = require("async")
local duration = require("util.duration")
local probe = require("client.services.probe")
local sys = require("core.sys")
local tables = require("util.tables")

--- Until a check has first passed, it is tried this soon, and then twice as late up to its interval. A
--- task is seldom listening at once, and a long interval would otherwise hold its deployment up.
local FIRST_RETRY = 250 * duration.MILLISECOND

---@class client.Checks
---@field results table<string, table> CheckResults by ID
---@field passing_since integer? from when all that count for health have passed; nil if not all do
---@field changed async.Signal when a check's status has
---@field package runner client.AllocRunner
---@field package workers table<string, async.Task>
---@field package complete boolean every service that the allocation has is up
---@field package held_by_consul boolean? one of the checks that Consul runs does not pass
local Checks = {}
Checks.__index = Checks

---@param runner client.AllocRunner
---@return client.Checks
function Checks.new(runner)
  return setmetatable(
    { runner = runner, results = {}, workers = {}, changed = async.signal(), complete = false },
    Checks
  )
end

function Checks:judge()
  local passing = self.complete and not self.held_by_consul
  for _, result in pairs(self.results) do
    passing = passing and (result.Status == "success" or result.Mode == "readiness")
  end
  if passing ~= (self.passing_since ~= nil) then
    self.passing_since = passing and sys.now() or nil
    self.runner.wakeup:notify()
  end
end

--- The worst status among each service's checks.
---@param services table<string, client.Service>
---@return table<string, string> by ID, for those that have checks
function Checks:health(services)
  local health = {}
  for id, service in pairs(services) do
    for _, check in ipairs(service.checks) do
      local status = (self.results[check.result.ID] or check.result).Status
      health[id] = (status == "failure" or (health[id] or "success") == "success") and status or health[id]
    end
  end
  return health
end

---@param passing boolean whether the checks that Consul runs do
function Checks:note_consul(passing)
  self.held_by_consul = not passing
  self:judge()
end

--- Restarts the check's tasks if it has failed for `limit` intervals, not counting their time of grace.
---@param check client.Check|consul.Check
---@param failing_since integer
function Checks:enforce(check, failing_since)
  local rule, now = check.definition.CheckRestart, sys.now()
  for _, task in ipairs(rule and rule.Limit > 0 and self.runner.tasks or {}) do
    local progress = task.progress
    local since = math.max(failing_since, progress.State.StartedAt + assert(rule).Grace)
    local due = since + (assert(rule).Limit - 1) * check.definition.Interval <= now
    if
      due
      and (check.task == "" or check.task == task.name)
      and task.handle
      and not (progress.Restarting or progress.Killing)
    then
      task:restart(("healthcheck: check %q unhealthy"):format(check.definition.Name), true)
    end
  end
end

---@param check client.Check
function Checks:repeat_check(check)
  local interval, pause, failing_since = check.definition.Interval, FIRST_RETRY, nil
  while true do
    local passed, output, status = probe(check)
    local outcome = { Status = passed and "success" or "failure", Output = output, StatusCode = status }
    local before = self.results[check.result.ID] or check.result
    self.results[check.result.ID] = tables.merge(check.result, outcome, { Timestamp = os.time() })
    if before.Status ~= outcome.Status then
      self.changed:notify()
    end
    self:judge()
    failing_since = not passed and (failing_since or sys.now()) or nil
    if failing_since then
      self:enforce(check, failing_since)
    end
    pause = passed and interval or pause
    async.sleep(math.min(pause, interval))
    pause = math.min(pause * 2, interval)
  end
end

--- Runs exactly these checks from now on.
---@param services table<string, client.Service>
---@param complete boolean
function Checks:set(services, complete)
  local wanted = {}
  for _, service in pairs(services) do
    for _, check in ipairs(service.checks) do
      local id = check.result.ID
      wanted[id] = true
      if not self.workers[id] then
        self.results[id] = tables.merge(check.result, { Timestamp = os.time() })
        self.workers[id] = async.spawn(self.repeat_check, self, check)
      end
    end
  end
  for id, worker in pairs(self.workers) do
    if not wanted[id] then
      worker:cancel()
      self.workers[id], self.results[id] = nil, nil
    end
  end
  self.complete = complete
  self:judge()
end

function Checks:__close()
  self:set({}, false)
end

return Checks
