--- What the names under the domain mean. It has no input or output of its own.
---
---     [TAG.]SERVICE.service[.NAMESPACE].DOMAIN     A, AAAA and SRV
---     _SERVICE._TAG.service[.NAMESPACE].DOMAIN     the same, where `_tcp` and `_udp` are no tag
---     HEX.addr.DOMAIN                              the address that an SRV record points to
local crypto = require("core.crypto")
local ip = require("util.ip")
local wire = require("dns.wire")

local TYPES, CODES = wire.TYPES, wire.CODES

local PROTOCOLS = { _tcp = true, _udp = true }
local TYPE_BY_SIZE = { [4] = TYPES.A, [16] = TYPES.AAAA }

--- Refresh, retry and expiry are for secondary servers, of which there can be none.
local SERIAL, REFRESH, RETRY, EXPIRY = 1, 3600, 600, 86400

--- Gives all the ServiceInstances of a service; or the answer to give in place of any.
---@alias dns.Finder fun(namespace: string, service: string): table[]?, dns.Answer?

---@class dns.Zone
---@field package labels string[] of the domain
---@field package name string the domain, as a record has it
---@field package ttl integer seconds
---@field package soa string
---@field package find dns.Finder
local Zone = {}
Zone.__index = Zone

---@param domain string
---@param ttl integer seconds
---@param find dns.Finder
---@return dns.Zone
function Zone.new(domain, ttl, find)
  local name, labels = assert(wire.name(domain)), {}
  for label in domain:lower():gmatch("[^.]+") do
    labels[#labels + 1] = label
  end
  local times = string.pack(">I4I4I4I4I4", SERIAL, REFRESH, RETRY, EXPIRY, ttl)
  local soa = wire.record(name, TYPES.SOA, ttl, name .. "\10hostmaster" .. name .. times)
  return setmetatable({ labels = labels, name = name, ttl = ttl, soa = soa, find = find }, Zone)
end

--- A name that exists may have no records of the type that was asked for.
---@param answers string[]
---@param additional string[]?
---@return dns.Answer
function Zone:found(answers, additional)
  local authority = not answers[1] and { self.soa } or nil
  return { code = CODES.NOERROR, answers = answers, authority = authority, additional = additional }
end

---@return dns.Answer
function Zone:absent()
  return { code = CODES.NXDOMAIN, authority = { self.soa } }
end

---@param name string
---@param address string? its bytes
---@param wanted integer a type
---@return string? record
function Zone:address_record(name, address, wanted)
  local kind = address and TYPE_BY_SIZE[#address]
  return address
      and kind
      and (kind == wanted or wanted == TYPES.ANY)
      and wire.record(name, kind, self.ttl, address)
    or nil
end

---@param instances table[]
---@param wanted integer
---@return dns.Answer
function Zone:records(instances, wanted)
  local answers, additional, seen = {}, {}, {}
  local function add(records, record)
    if record and not seen[record] then
      records[#records + 1], seen[record] = record, true
    end
  end
  for _, instance in ipairs(instances) do
    local address = ip.parse(instance.Address)
    if wanted == TYPES.SRV then
      local target = address and string.pack("s1s1", crypto.hex(address), "addr") .. self.name
        or wire.name(instance.Address)
      local data = target and string.pack(">I2I2I2", 1, 1, instance.Port & 0xFFFF) .. target
      add(answers, data and wire.record(wire.ASKED, TYPES.SRV, self.ttl, data))
      add(additional, target and self:address_record(target, address, TYPES.ANY))
    else
      add(answers, self:address_record(wire.ASKED, address, wanted))
    end
  end
  return self:found(answers, additional)
end

---@param instance table
---@param tag string in lower case
---@return boolean
local function has_tag(instance, tag)
  for _, each in ipairs(instance.Tags or {}) do
    if each:lower() == tag then
      return true
    end
  end
  return false
end

--- A service exists while it has an instance, healthy or not.
---@param namespace string
---@param service string
---@param tag string?
---@param wanted integer
---@return dns.Answer
function Zone:service(namespace, service, tag, wanted)
  if not (namespace:find("^[%w-]+$") and service:find("^[%w_-]+$")) then
    return self:absent()
  end
  local instances, failure = self.find(namespace, service)
  if not instances then
    return assert(failure)
  end
  local healthy, exists = {}, false
  for _, instance in ipairs(instances) do
    if not tag or has_tag(instance, tag) then
      exists = true
      if instance.Health == "success" then -- most callers take the first, so the order is random
        local place = math.random(#healthy + 1)
        healthy[#healthy + 1] = healthy[place]
        healthy[place] = instance
      end
    end
  end
  return exists and self:records(healthy, wanted) or self:absent()
end

--- A name that has others under it exists, or a resolver that asks label by label would stop there.
---@param labels string[] those before the domain
---@param wanted integer
---@return dns.Answer
function Zone:inside(labels, wanted)
  local count = #labels
  if count <= 1 then
    return self:found({ count == 0 and (wanted == TYPES.SOA or wanted == TYPES.ANY) and self.soa or nil })
  elseif count == 2 and labels[2] == "addr" and labels[1]:find("^%x+$") and TYPE_BY_SIZE[#labels[1] / 2] then
    local address = labels[1]:gsub("..", function(digits)
      return string.char(tonumber(digits, 16))
    end)
    return self:found({ self:address_record(wire.ASKED, address, wanted) })
  end
  local qualified = labels[count - 1] == "service" and (count > 2 or labels[2] ~= "service")
  local namespace = qualified and table.remove(labels) or "default"
  if table.remove(labels) ~= "service" then
    return self:absent()
  elseif #labels == 0 or #labels == 1 and labels[1]:find("^_") then
    return self:found({})
  elseif #labels == 2 and labels[1]:find("^_") and labels[2]:find("^_") then
    return self:service(
      namespace,
      labels[1]:sub(2),
      not PROTOCOLS[labels[2]] and labels[2]:sub(2) or nil,
      wanted
    )
  end
  local service = table.remove(labels)
  return self:service(namespace, service, labels[1] and table.concat(labels, "."), wanted)
end

---@param query dns.Query
---@return dns.Answer
function Zone:answer(query)
  if query.code then
    return { code = query.code }
  end
  local before = #query.labels - #self.labels
  for position, label in ipairs(self.labels) do
    if query.labels[before + position] ~= label then
      return {
        code = CODES.REFUSED,
        why = "only names under " .. table.concat(self.labels, ".") .. " are answered",
      }
    end
  end
  if query.type == TYPES.AXFR or query.type == TYPES.IXFR then
    return { code = CODES.REFUSED, why = "the zone cannot be transferred" }
  end
  return self:inside(table.move(query.labels, 1, before, 1, {}), query.type)
end

return Zone
