--- Finds a service's instances for DNS. However many ask, the servers are asked about each service at most once a
--- second, and their last answer stands in while they cannot be reached.
local async = require("async")
local duration = require("util.duration")
local sys = require("core.sys")
local wire = require("dns.wire")
local logger = require("log").named("dns")

local FRESH, PATIENCE = duration.SECOND, duration.SECOND
local MOST_KNOWN, MOST_LOOKUPS = 10000, 128

---@class dns.Known
---@field instances table[]?
---@field as_of integer when the servers' copy that gave them was last known to be current
---@field asked integer? when the last lookup ended
---@field problem string? of the last lookup
---@field refused boolean?
---@field done async.Signal? while a lookup runs

--- Gives a reply of `ServiceRegistration.Health`, or a problem and its status.
---@alias dns.Asker fun(namespace: string, service: string): table?, string?, integer?

---@class dns.Catalogue
---@field package ask dns.Asker
---@field package max_stale integer
---@field package known table<string, dns.Known>
---@field package count integer
---@field package lookups integer that are running
---@field package failing boolean?
local Catalogue = {}
Catalogue.__index = Catalogue

---@param ask dns.Asker
---@param max_stale integer
---@return dns.Catalogue
function Catalogue.new(ask, max_stale)
  return setmetatable({ ask = ask, max_stale = max_stale, known = {}, count = 0, lookups = 0 }, Catalogue)
end

---@param known dns.Known
---@param namespace string
---@param service string
function Catalogue:look_up(known, namespace, service)
  local _ <close> = async.defer(function()
    assert(known.done):notify()
    self.lookups, known.done, known.asked = self.lookups - 1, nil, sys.steady()
  end)
  local _, reply, problem, status = async.timeout(PATIENCE, function()
    return self.ask(namespace, service)
  end)
  known.problem, known.refused = not reply and (problem or "no server answered") or nil, status == 403
  if reply then
    known.instances, known.as_of = reply.Instances or {}, sys.steady() - reply.LastContact
  elseif known.refused then
    known.instances = nil
  elseif not self.failing then
    logger:warn("cannot look services up", "error", known.problem)
  end
  self.failing = not (reply or known.refused)
end

--- Makes room. Names that stand for nothing go first, so that a flood of them costs no real service its last answer.
function Catalogue:forget()
  for key, known in pairs(self.known) do
    if not (known.instances or {})[1] then
      self.known[key], self.count = nil, self.count - 1
    end
  end
  if self.count > MOST_KNOWN // 2 then
    self.known, self.count = {}, 0
  end
end

--- It may wait.
---@param namespace string
---@param service string
---@return table[]? instances, dns.Answer? failure
function Catalogue:find(namespace, service)
  local key = namespace .. "." .. service
  if not self.known[key] then
    if self.count >= MOST_KNOWN then
      self:forget()
    end
    self.known[key], self.count = { as_of = 0 }, self.count + 1
  end
  local known = self.known[key]
  local due = not known.asked or sys.steady() - known.asked >= FRESH
  if due and not known.done and self.lookups < MOST_LOOKUPS then
    known.done, self.lookups = async.signal(), self.lookups + 1
    async.spawn(self.look_up, self, known, namespace, service)
  end
  -- In an outage only the first query waits to find that out.
  if known.done and not (known.problem and known.instances) then
    known.done:wait()
  end
  if known.instances and sys.steady() - known.as_of <= FRESH + PATIENCE + self.max_stale then
    return known.instances
  elseif known.refused then
    return nil, { code = wire.CODES.REFUSED, why = "dns.token may not read the namespace " .. namespace }
  end
  local why = known.problem
    or known.instances and "the servers have had no leader for too long"
    or "too many lookups"
  return nil, { code = wire.CODES.SERVFAIL, why = why }
end

return Catalogue
