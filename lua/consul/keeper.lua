--- One allocation's services in Consul: has them registered, runs their scripts, and follows their checks for as
--- long as its health or a `check_restart` depends on them.
local Registrar = require("consul.registrar")
local async = require("async")
local consul = require("consul")
local entries = require("client.services.entries")
local events = require("client.events")
local health = require("client.health")
local registration = require("consul.registration")
local scope = require("consul.scope")
local statuses = require("consul.statuses")
local sys = require("core.sys")
local tables = require("util.tables")

--- By `on_update`, the statuses that do not hold a deployment up.
local ACCEPTED = {
  require_healthy = { passing = true },
  ignore_warnings = { passing = true, warning = true },
  ignore = { passing = true, warning = true, critical = true },
}

---@class consul.Watched
---@field check consul.Check
---@field service consul.Service
---@field source consul.Source
---@field accepted boolean?
---@field failing_since integer?
---@field script async.Task?

---@class consul.Keeper: consul.Owner, consul.Observer
---@field runner client.AllocRunner
---@field checks table<string, consul.Watched>
---@field fresh async.Signal notified when one of its services has been registered
---@field package registrars table<consul.Registrar, true>
---@field package restored boolean? until it first sets its services
---@field package said table<string, true> the problems that its tasks have been told
local Keeper = {}
Keeper.__index = Keeper

---@param runner client.AllocRunner
---@return consul.Keeper
function Keeper.new(runner)
  local self = { runner = runner, checks = {}, fresh = async.signal(), registrars = {}, said = {} }
  for _, task in ipairs(runner.tasks) do
    self.restored = self.restored or task.progress.State.StartedAt > 0
  end
  for _, cluster in pairs(self.restored and consul.opened() or {}) do
    Registrar.of(cluster):doubt() -- an earlier agent may have left services of tasks that have ended since
  end
  return setmetatable(self, Keeper)
end

function Keeper:registered()
  self.fresh:notify()
end

---@param problem string
function Keeper:refused(problem)
  for _, task in ipairs(self.said[problem] and {} or self.runner.tasks) do
    if not task:is_dead() then
      task:emit(events.consul(problem))
    end
  end
  self.said[problem] = true
end

--- Whether the allocation's health is still to be decided by its checks.
---@return boolean
function Keeper:needs_all()
  local runner = self.runner
  local strategy = not runner.state.Health and health.strategy(runner.alloc, runner.group) --[[@as table?]]
  return strategy
      and strategy.HealthCheck == "checks"
      and (runner.alloc.DeploymentStatus or {}).Healthy == nil
    or false
end

--- Follows the sources that it needs, and says whether the checks hold its health up.
function Keeper:review()
  local needed, judging, passing = {}, self:needs_all(), true
  for _, watched in pairs(self.checks) do
    local rule = watched.check.definition.CheckRestart
    needed[watched.source] = needed[watched.source] or judging or rule ~= nil and rule.Limit > 0
    watched.accepted = judging and watched.accepted -- a later deployment must not go by what is old by then
    passing = passing and watched.accepted == true
  end
  for source, wanted in pairs(needed) do
    statuses.follow(source, self, wanted)
  end
  assert(self.runner.checks):note_consul(passing)
end

--- After an outage a check is critical until Consul has run it again, which is no fault of the task.
---@param watched consul.Watched
---@return boolean
local function is_settled(watched)
  local check = watched.check.definition
  local needed = (check.Interval + check.Timeout) * math.max(check.SuccessBeforePassing, 1)
  return sys.steady() - assert(watched.source.cluster.registrar).shaken_at > needed
end

---@param source consul.Source
---@param found table<string, table>?
---@param all boolean
function Keeper:observe(source, found, all)
  for id, watched in pairs(self.checks) do
    if watched.source == source then
      local status, rule = found and (found[id] or {}).Status, watched.check.definition.CheckRestart
      watched.accepted = all and (ACCEPTED[watched.check.on_update] or ACCEPTED.require_healthy)[status]
      local failing = status == "critical" or status == "warning" and not (rule or {}).IgnoreWarnings
      watched.failing_since = failing and is_settled(watched) and (watched.failing_since or sys.now()) or nil
      if watched.failing_since then
        assert(self.runner.checks):enforce(watched.check, watched.failing_since)
      end
    end
  end
  self:review()
end

---@param task client.TaskRunner?
---@param block table a Service
---@param expand fun(text: string): string
---@return consul.Service?, consul.Cluster|string|nil cluster_or_problem
function Keeper:resolve(task, block, expand)
  local runner = self.runner
  local name, namespace = scope(runner, task, block)
  local cluster, problem = consul.cluster(runner.client.settings.agent, name)
  if not cluster then
    return nil, ("service %q: %s"):format(block.Name, problem)
  end
  local service, unplaced = registration.of(runner, task, block, expand)
  if not service then
    return nil, unplaced
  end
  -- Consul does not show a proxy as it was sent, so that cannot be compared.
  service.namespace, service.inherited = namespace, self.restored and not block.Connect
  service.login = block.Identity and require("consul.tokens").of_service(runner, task, block)
  return service, cluster
end

---@param checks table<string, consul.Watched>
function Keeper:watch(checks)
  for id, old in pairs(self.checks) do
    statuses.follow(old.source, self, false)
    if checks[id] then
      checks[id] = tables.merge(old, checks[id])
    elseif old.script then
      old.script:cancel()
    end
  end
  self.checks = checks
  for _, watched in pairs(checks) do
    if watched.check.definition.Type:lower() == "script" and not watched.script then
      watched.script = async.spawn(require("consul.script_check"), self, watched.check)
    end
  end
  self:review()
end

--- From now on it has exactly the services of these owners.
---@param owners (client.TaskRunner|false)[] false stands for the group
---@return boolean complete false if one cannot be registered
function Keeper:set(owners)
  local runner, wanted, checks, complete = self.runner, {}, {}, true
  local declared = false -- as in Nomad, sidecars' checks count only in a group that has checks of its own
  for registrar in pairs(self.registrars) do
    wanted[registrar] = {}
  end
  for _, owner in ipairs(owners) do
    local task, expand = owner or nil, nil
    for _, block in ipairs((task and task.definition or runner.group).Services or {}) do
      local service, cluster
      if block.Provider ~= "nomad" then
        expand = expand or entries.expander(runner, task)
        service, cluster = self:resolve(task, block, expand)
      end
      if service then
        ---@cast cluster consul.Cluster
        local registrar, source = Registrar.of(cluster), statuses.source(cluster, service.namespace)
        self.registrars[registrar], wanted[registrar] = true, wanted[registrar] or {}
        wanted[registrar][service.id] = service
        for _, check in ipairs(service.checks) do
          checks[check.id] = { check = check, service = service, source = source }
          declared = declared or not check.implied
        end
      elseif cluster then
        complete = false
        self:refused("cannot register the " .. tostring(cluster))
      end
    end
  end
  for registrar, services in pairs(wanted) do
    registrar:set(self, services)
  end
  self.restored = false
  self:watch(declared and checks or {})
  return complete
end

function Keeper:withdraw()
  self:set({})
end

--- The services stay, since the tasks may outlive the agent.
function Keeper:__close()
  self:watch({})
end

return Keeper
