--- Keeps a Consul agent's services equal to what is wanted of it. A change is sent at once. Otherwise it only
--- asks after one service now and then, which shows a Consul that has lost them all, and seldom compares them all.
local async = require("async")
local duration = require("util.duration")
local metrics = require("util.metrics")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("consul")

local PROBE_INTERVAL, AUDIT_INTERVAL = 3 * duration.SECOND, 30 * duration.SECOND

--- Whoever wants services: an allocation, or the agent.
---@class consul.Owner
---@field registered (fun(self: any))?
---@field refused (fun(self: any, problem: string))?

---@class consul.Registrar
---@field is_stray (fun(id: string): boolean)? whether a service that nobody wants is to be removed
---@field shaken_at integer when Consul was last found away or forgetful, by the steady clock
---@field package cluster consul.Cluster
---@field package owned table<consul.Owner, table<string, consul.Service>>
---@field package wanted table<string, consul.Service>
---@field package owners table<string, consul.Owner>
---@field package pending table<string, consul.Service|{ namespace: string? }> to be sent, or removed if not wanted
---@field package removals string[] IDs that go before the rest
---@field package audit_at integer
---@field package complaint string?
---@field package wakeup async.Signal
---@field package sent async.Signal
local Registrar = {}
Registrar.__index = Registrar

---@param cluster consul.Cluster
---@return consul.Registrar
function Registrar.of(cluster)
  if not cluster.registrar then
    local self = { cluster = cluster, owned = {}, wanted = {}, owners = {}, pending = {}, audit_at = 0 }
    self.removals = {}
    self.wakeup, self.sent, self.shaken_at = async.signal(), async.signal(), math.mininteger // 2
    cluster.registrar = setmetatable(self, Registrar)
    async.spawn(Registrar.run, self)
  end
  return cluster.registrar
end

--- From now on the owner has exactly these services.
---@param owner consul.Owner
---@param services table<string, consul.Service>
function Registrar:set(owner, services)
  for id, old in pairs(self.owned[owner] or {}) do
    if not services[id] then
      self.wanted[id], self.owners[id], self.pending[id] = nil, nil, { namespace = old.namespace }
      table.insert(self.removals, id)
    end
  end
  for id, service in pairs(services) do
    local old = self.wanted[id]
    if not (old and tables.deep_equal(old.body, service.body)) then
      self.pending[id] = service
    end
    self.wanted[id], self.owners[id] = service, owner
  end
  self.owned[owner] = next(services) and services or nil
  self.wakeup:notify()
end

--- Whether Consul has the service as it is wanted, as far as is known.
---@param id string
---@return boolean
function Registrar:holds(id)
  return self.wanted[id] ~= nil and not self.pending[id]
end

--- Waits until what has been removed is gone from Consul, but not for long.
---@param patience integer
---@param prefix string of the IDs that matter
function Registrar:await_removal(patience, prefix)
  local function remains()
    for id in pairs(self.pending) do
      if not self.wanted[id] and id:sub(1, #prefix) == prefix then
        return true
      end
    end
  end
  async.timeout(patience, function()
    while remains() do
      self.sent:wait()
    end
  end)
end

--- Compares everything soon.
function Registrar:doubt()
  self.audit_at = 0
  self.wakeup:notify()
end

---@param body table
---@param found table<string, table> Consul's services
---@param checks table<string, table>
---@return boolean
local function is_intact(body, found, checks)
  local held = found[body.ID] ---@type table?
  for _, check in ipairs(body.Checks) do
    held = checks[check.CheckID] and held
  end
  for name, address in pairs(body.TaggedAddresses or {}) do
    held = held and tables.deep_equal((held.TaggedAddresses or {})[name], address) and held or nil
  end
  return held ~= nil
    and (not body.Weights or tables.deep_equal(held.Weights, body.Weights))
    and held.Service == body.Name
    and held.Port == (body.Port or 0)
    and held.Address == (body.Address or "")
    and (body.EnableTagOverride or tables.deep_equal(held.Tags or {}, body.Tags or {}))
    and tables.deep_equal(held.Meta, body.Meta)
    and (not (body.Connect or {}).SidecarService or found[body.ID .. "-sidecar-proxy"] ~= nil)
end

--- The `shape` of Consul's lists of services and checks.
---@param value any
---@return boolean
function Registrar.is_listing(value)
  for id, item in pairs(value) do
    if type(id) ~= "string" or type(item) ~= "table" then
      return false
    end
  end
  return true
end

--- What an earlier agent has left intact is not sent again, which would take Consul a while for many.
---@param id string
---@param intact boolean
---@param present boolean
function Registrar:compare(id, intact, present)
  local service, owner = self.wanted[id], self.owners[id]
  if self:holds(id) and not intact then
    self.pending[id], self.shaken_at = service, present and self.shaken_at or sys.steady()
  elseif intact and service.inherited and self.pending[id] == service then
    self.pending[id] = nil
    assert(owner.registered)(owner)
  end
end

---@param namespace string?
---@return string? problem
function Registrar:audit_namespace(namespace)
  local request = { namespace = namespace, shape = Registrar.is_listing }
  local services, problem = self.cluster:call("GET", "agent/services", request)
  local checks
  if services then
    checks, problem = self.cluster:call("GET", "agent/checks", request)
  end
  if not (services and checks) then
    return problem
  end
  for id, service in pairs(self.wanted) do
    if service.namespace == namespace then
      self:compare(id, is_intact(service.body, services.value, checks.value), services.value[id] ~= nil)
    end
  end
  for id in pairs(self.is_stray and services.value or {}) do
    local parent = self.wanted[id:match("^(.*)%-sidecar%-proxy$")]
    if not self.wanted[id] and not (parent and parent.body.Connect) and self.is_stray(id) then
      self.pending[id] = { namespace = namespace }
    end
  end
end

---@return string? problem
function Registrar:audit()
  local namespaces = {}
  for _, service in pairs(self.wanted) do
    namespaces[service.namespace or ""] = service.namespace
  end
  self.audit_at = sys.steady() + AUDIT_INTERVAL
  local problem = self:audit_namespace(nil)
  for namespace in pairs(namespaces) do
    problem = problem or self:audit_namespace(namespace)
  end
  self.audit_at = problem and 0 or self.audit_at
  return problem
end

--- A Consul that is away, or has lost one service, may have lost all.
function Registrar:probe()
  local id, service = next(self.wanted)
  if id and service and self:holds(id) then
    local path, request = "agent/service/" .. id, { namespace = service.namespace }
    local reply, _, status = (service.login or self.cluster):call("GET", path, request)
    self.audit_at = not reply and status ~= 403 and 0 or self.audit_at
  end
end

---@param id string
---@param namespace string?
---@return string? problem, integer? status
function Registrar:remove(id, namespace)
  local request = { namespace = namespace, optional = true }
  local _, problem, status = self.cluster:call("PUT", "agent/service/deregister/" .. id, request)
  -- A Consul that refuses the namespace has refused the service too.
  local absent = status == 400 and namespace
    or problem and (problem:find("Unknown service", 1, true) or problem:find("does not exist", 1, true))
  if problem and not absent then
    return problem, status
  end
  metrics.count("nomad.client.consul.service_deregistrations", 1)
end

--- The checks go with it, so the service is never seen without them.
---@param service consul.Service
---@return string? problem, integer? status
function Registrar:register(service)
  local request =
    { body = service.body, namespace = service.namespace, query = { ["replace-existing-checks"] = true } }
  local _, problem, status = (service.login or self.cluster):call("PUT", "agent/service/register", request)
  metrics.count("nomad.client.consul.service_registrations", problem and 0 or 1)
  return problem and ("cannot register the service %q: %s"):format(service.body.Name, problem), status
end

---@param id string
---@return string? problem, integer? status
function Registrar:deliver(id)
  local change, service, owner = self.pending[id], self.wanted[id], self.owners[id]
  local problem, status
  if service then
    problem, status = self:register(service)
  else
    problem, status = self:remove(id, change.namespace)
  end
  if not problem and self.pending[id] == change then
    self.pending[id] = nil
  end
  local tell = owner and owner[problem and "refused" or "registered"]
  if tell then
    tell(owner, problem)
  end
  return problem, status
end

--- Tries each change once, so one that Consul refuses does not hold up the others. Removals go first, also those
--- that come meanwhile, since a task is about to stop.
---@return string? problem
function Registrar:send()
  local first, tried, queue = nil, {}, tables.keys(self.pending)
  self.removals = tables.filter(queue, function(id)
    return not self.wanted[id]
  end)
  while self.removals[1] or queue[1] do
    local id = table.remove(self.removals) or table.remove(queue)
    local change = self.pending[id]
    if change and not tried[change] then
      local problem, status = self:deliver(id)
      first, tried[change] = first or problem, true
      if problem and not status then
        self.audit_at = 0
        break
      elseif not self.wanted[id] and not self.removals[1] then
        self.sent:notify()
      end
    end
  end
  self.sent:notify()
  return first
end

---@param problem string?
function Registrar:note(problem)
  if problem then
    metrics.count("nomad.client.consul.sync_failure", 1)
  end
  if problem and problem ~= self.complaint then
    logger:warn("cannot bring Consul's services up to date; will try again", "error", problem)
  elseif self.complaint and not problem then
    logger:info("Consul's services are up to date again")
  end
  self.complaint = problem
end

function Registrar:run()
  local failures = 0
  while true do
    local unread = self.audit_at <= sys.steady() and self:audit() or nil
    local problem = self:send() or unread
    self:note(problem)
    failures = problem and failures + 1 or 0
    if problem then
      self.wakeup:wait(self.cluster.pause(failures))
    elseif not next(self.pending) and self.audit_at > 0 and not self.wakeup:wait(PROBE_INTERVAL) then
      self:probe()
    end
  end
end

return Registrar
