--- Keeps the servers' catalogue or Consul's, and the checks, in step with an allocation: the group's services are
--- up until it starts to end, and a task's while it runs and is not being stopped.
local Checks = require("client.services.checks")
local async = require("async")
local backoff = require("client.backoff")
local entries = require("client.services.entries")
local duration = require("util.duration")
local lifecycle = require("client.lifecycle")
local steps = require("client.steps")
local tables = require("util.tables")
local logger = require("log").named("client.services")

--- Stands for an entry that an earlier agent may have made, or that the servers may have removed.
local UNSURE = {}

local RECOVERY_POLL = 50 * duration.MILLISECOND

---@param runner client.AllocRunner
---@param task client.TaskRunner
---@return boolean
local function is_up(runner, task)
  local stopping = runner:is_ending() and lifecycle.hook(task) ~= "poststop"
  local informed = task.secrets ~= nil or not task.definition.Secrets -- an entry may quote them
  return task.handle ~= nil
    and informed
    and not (stopping or task.progress.Killing or task.progress.Restarting)
end

--- Who has services up now. The entries are worked out again only when this changes.
---@param runner client.AllocRunner
---@return table
local function situation(runner)
  local leaving = runner:is_ending() or (runner.withdrawals or 0) > 0
  local owners = { alloc = tostring(runner.alloc), group = runner.state.Prepared and not leaving or false }
  for _, task in ipairs(runner.tasks) do
    owners["task " .. task.name] = task.definition.Services and is_up(runner, task) and task.progress.Run
  end
  return owners
end

---@param runner client.AllocRunner
---@param owners table
---@return table<string, client.Service> services, boolean complete
local function wanted_services(runner, owners)
  local services, complete = owners.group and entries.of(runner) or {}, owners.group
  for _, task in ipairs(runner.tasks) do
    if owners["task " .. task.name] then
      services = tables.merge(services, entries.of(runner, task))
    elseif
      task.definition.Services
      and not lifecycle.is_ephemeral(task)
      and lifecycle.hook(task) ~= "poststop"
    then
      complete = false
    end
  end
  return services, complete
end

---@param runner client.AllocRunner
---@param services table<string, client.Service>
---@param health table<string, string>
---@param sent table<string, table> each entry, with its health
---@return string? problem
local function send(runner, services, health, sent)
  local client, changed = runner.client, {}
  for id in tables.sorted(sent) do
    if not (services[id] or {}).entry then
      local ok, problem =
        client:call("ServiceRegistration.DeleteByID", { ID = id, Namespace = runner.alloc.Namespace })
      if not ok and not tostring(problem):find("service registration not found", 1, true) then
        return problem
      end
      sent[id] = nil
    end
  end
  for id, service in tables.sorted(services) do
    if service.entry and not tables.deep_equal({ service.entry, health[id] }, sent[id]) then
      changed[#changed + 1], sent[id] = service.entry, UNSURE
    end
  end
  local problem = changed[1]
    and select(
      2,
      client:call(
        "ServiceRegistration.Upsert",
        { Services = changed, Health = health, Namespace = runner.alloc.Namespace }
      )
    )
  for _, entry in ipairs(not problem and changed or {}) do
    sent[entry.ID] = { entry, health[entry.ID] }
  end
  return problem
end

---@param runner client.AllocRunner
---@return table<string, table>
local function left_by_an_earlier_agent(runner)
  local sent = {}
  for _, task in ipairs(runner.tasks) do
    for id in
      pairs(
        task.progress.State.StartedAt > 0 and tables.merge(entries.of(runner), entries.of(runner, task)) or {}
      )
    do
      sent[id] = UNSURE
    end
  end
  return sent
end

--- Whether a task that ran under an earlier agent is still being looked for. Its services must not lapse meanwhile.
---@param runner client.AllocRunner
---@return boolean
local function is_recovering(runner)
  for _, task in ipairs(runner.tasks) do
    local informed = task.secrets ~= nil or not task.definition.Secrets
    if
      task.definition.Services
      and task.progress.State.State == "running"
      and not (task.handle and informed)
    then
      return true
    end
  end
  return false
end

---@param runner client.AllocRunner
---@param owners table
---@return boolean complete
local function tell_consul(runner, owners)
  if not (runner.consul or steps.uses_consul(runner.group)) then
    return true
  end
  local up = owners.group and { false } or {} ---@type (client.TaskRunner|false)[]
  for _, task in ipairs(runner.tasks) do
    up[#up + 1] = owners["task " .. task.name] and task or nil
  end
  runner.consul = runner.consul or require("consul.keeper").new(runner)
  return runner.consul:set(up)
end

---@param runner client.AllocRunner
local function attend(runner)
  while steps.uses_consul(runner.group) and is_recovering(runner) do
    runner.wakeup:wait(RECOVERY_POLL)
  end
  local checks <close> = Checks.new(runner)
  local _ <close> = async.defer(function()
    local _ <close> = runner.consul
  end)
  local sent, owners, services, stale = left_by_an_earlier_agent(runner), nil, {}, checks.changed
  runner.checks = checks

  -- The servers may be out of reach for long, and the checks must not wait for them.
  local _ <close> = async.spawn(function()
    local failures = 0
    while true do
      runner.client.presence:wait_until_registered()
      local sending, health = services, checks:health(services)
      local problem = send(runner, sending, health, sent)
      failures = problem and failures + 1 or 0
      if problem then
        logger[failures == 6 and "warn" or "debug"](
          logger,
          "cannot update services",
          "alloc_id",
          runner.id,
          "error",
          problem
        )
      end
      if sending == services and tables.deep_equal(health, checks:health(services)) then
        stale:wait(problem and backoff(failures))
      end
    end
  end)

  while true do
    local current = situation(runner)
    if not tables.deep_equal(current, owners) then
      local complete
      owners, services, complete = current, wanted_services(runner, current)
      for id, service in pairs(services) do
        sent[id] = runner.alloc.ClientStatus == "unknown" and UNSURE or sent[id]
        if service.problem then
          logger:error("cannot register a service", "alloc_id", runner.id, "error", service.problem)
          complete = false
        end
      end
      checks:set(services, tell_consul(runner, current) and complete)
      stale:notify()
    end
    runner.wakeup:wait()
  end
end

---@type client.AllocStep
return { attend = attend }
