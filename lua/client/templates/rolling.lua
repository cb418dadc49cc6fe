--- Restarts an allocation's tasks for changed templates when the servers give it a turn, and tells them how
--- it went. The turn and the runs that are behind are saved, so a restarted agent goes on with both.
local async = require("async")
local backoff = require("client.backoff")
local control = require("client.control")
local duration = require("util.duration")
local events = require("client.events")
local health = require("client.health")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("client.templates")

local rolling = {}

--- A request for a turn is repeated this often, in case the servers have gone back to a snapshot.
local ASK_AGAIN = duration.MINUTE

---@class client.Rolling
---@field runner client.AllocRunner
---@field granted string? the ticket for which the servers have given a turn
---@field since integer when this agent took it up

--- The tasks that run with older files than they have.
---@param runner client.AllocRunner
---@return client.TaskRunner[]
local function behind(runner)
  return tables.filter(runner.tasks, function(task)
    local progress = task.progress
    return progress.OutdatedRun == progress.Run
      and not (progress.Killing or progress.Restarting or task:is_dead())
  end)
end

--- Replaces the turn, so that whoever holds the old one can tell.
---@param runner client.AllocRunner
---@param status string
local function enter(runner, status)
  local ticket = status == "waiting" and sys.uuid() or runner.state.Turn.Ticket
  runner.state.Turn = { Ticket = ticket, Status = status, Since = sys.now() }
  runner:changed()
end

--- Waits until the servers give the turn, or it is time to ask again.
---@param self client.Rolling
---@param turn table
---@return string? problem
local function await_grant(self, turn)
  local request = { AllocID = self.runner.id, MaxQueryTime = ASK_AGAIN }
  while true do
    local reply, problem = self.runner.client:call("RestartTurn.Get", request)
    local stored = reply and reply.Turn and reply.Turn.Ticket == turn.Ticket and reply.Turn
    if stored and stored.Status == "restarting" then
      self.granted = turn.Ticket
      return self.runner.wakeup:notify()
    elseif not (reply and stored) or stored.Status ~= "waiting" then
      return problem or "the servers have not kept the request"
    elseif reply.Index == request.MinQueryIndex then
      return nil
    end
    request.MinQueryIndex = reply.Index
  end
end

--- Keeps the servers told. A report is never cut short, so that none overtakes a later one.
---@param self client.Rolling
local function correspond(self)
  local runner, failures = self.runner, 0
  local state, client = runner.state, runner.client
  while state.Turn do
    client.presence:wait_until_registered()
    local turn = state.Turn
    local function until_replaced()
      while state.Turn == turn do
        runner.wakeup:wait()
      end
    end
    local _, problem =
      client:call("RestartTurn.Report", { AllocID = runner.id, Ticket = turn.Ticket, Status = turn.Status })
    if not problem and turn.Status == "waiting" and self.granted ~= turn.Ticket then
      _, problem = async.race(until_replaced, function()
        return await_grant(self, turn)
      end)
    elseif not problem and turn.Status == "done" and state.Turn == turn then
      state.Turn = nil
      runner:changed()
    elseif not problem then
      until_replaced()
    end
    failures = problem and failures + 1 or 0
    if problem then
      logger[failures == 6 and "warn" or "debug"](
        logger,
        "cannot settle a turn to restart",
        "alloc_id",
        runner.id,
        "error",
        problem
      )
      client.presence.changed:wait(backoff(failures))
    end
  end
end

--- The group's services are withdrawn meanwhile, which also has their checks start afresh.
---@param runner client.AllocRunner
local function restart(runner)
  enter(runner, "restarting")
  local _ <close> = control.withdraw(runner)
  runner:delay(runner.group.ShutdownDelay or 0)
  local tasks = behind(runner)
  for _, task in ipairs(tasks) do
    if not runner:is_ending() and task:await_run(task.progress.OutdatedRun) then
      task:restart(events.TEMPLATE_CHANGED)
    end
  end
  for _, task in ipairs(tasks) do
    while task.progress.Restarting do
      runner.wakeup:wait()
    end
  end
  runner.state.Turn.Since = sys.now()
end

---@param self client.Rolling
---@param turn table that is restarting or unhealthy
---@return integer? review_in when time alone would change something; 0 if something has changed
local function judge(self, turn)
  local runner, now = self.runner, sys.now()
  local update, since = runner.group.Update, math.max(turn.Since, self.since)
  local strategy = {
    HealthCheck = update.HealthCheck == "task_states" and "task_states" or "checks",
    MinHealthyTime = update.MinHealthyTime,
    HealthyDeadline = 0,
  }
  for _, task in ipairs(runner.tasks) do
    if task.progress.Restarting then
      return nil
    end
  end
  local verdict = health.judge(runner.tasks, strategy, since, now, runner:checks_pass_since(strategy))
  local healthy_in = verdict.review_at and verdict.review_at < math.maxinteger and verdict.review_at - now
  local left = update.HealthyDeadline - (now - since)
  if verdict.healthy then
    enter(runner, "done")
  elseif behind(runner)[1] and not healthy_in then
    restart(runner) -- it is not serving, and the latest change may be the cure
  elseif turn.Status == "restarting" and left <= 0 then
    enter(runner, "unhealthy")
  else
    return turn.Status == "restarting" and math.min(healthy_in or left, left) or healthy_in or nil
  end
  return 0
end

---@param self client.Rolling
---@return integer? review_in as for `judge`
local function step(self)
  local runner = self.runner
  local turn, rules, tasks = runner.state.Turn, runner.group.RollingRestart, behind(runner)
  if not turn or turn.Status == "done" then
    if not tasks[1] then
      return nil
    end
    enter(runner, "waiting")
    for _, task in ipairs(tasks) do
      task:emit(events.template("Re-rendered; waiting for its turn in the group's rolling restart"))
    end
  elseif turn.Status == "waiting" and tasks[1] then
    local left = rules and rules.MaxWait > 0 and rules.MaxWait - (sys.now() - turn.Since) or nil
    if rules and self.granted ~= turn.Ticket and (left or 1) > 0 then
      return left
    end
    restart(runner)
  elseif turn.Status == "waiting" or not rules and not tasks[1] then
    enter(runner, "done") -- it has restarted for another reason, or the group no longer takes turns
  elseif rules then
    return judge(self, turn)
  else
    restart(runner)
  end
  return 0
end

---@param runner client.AllocRunner
local function attend(runner)
  local self = { runner = runner, since = sys.now() }
  while not runner:is_ending() and (runner.state.Turn or behind(runner)[1]) do
    local review_in = step(self)
    if runner.state.Turn then
      runner:keep_going(rolling, function()
        correspond(self)
      end)
    end
    if review_in ~= 0 then
      runner.wakeup:wait(review_in)
    end
  end
end

local ATTENDANT = {}

--- Goes on with what an earlier agent left.
---@param runner client.AllocRunner
function rolling.resume(runner)
  runner:keep_going(ATTENDANT, attend)
end

--- Has a task's current run restarted when its allocation has a turn.
---@param task client.TaskRunner
function rolling.request(task)
  task.progress.OutdatedRun = task.progress.Run
  task.owner:changed()
  rolling.resume(task.owner)
end

return rolling
