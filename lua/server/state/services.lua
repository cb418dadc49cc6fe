--- The catalogue of services. Nodes add and remove their own entries; those of an allocation that
--- has ended, or is out of touch, are removed here.
local keys = require("server.state.keys")
local schema = require("schema")
local tables = require("util.tables")
require("schema.service")

---@class state.services
local services = {}

--- Every node starts an entry's ID with this and its allocation's ID.
---@param alloc string
---@return string
function services.id_prefix(alloc)
  return "_nomad-task-" .. alloc
end

---@param db server.Db
---@param namespace string
---@param id string
---@return table?
function services.get(db, namespace, id)
  local name = db:get(keys.service_names(namespace, id))
  return name and db:get_as(keys.services(namespace, name, id), "ServiceRegistration")
end

---@param db server.Db
---@param entry table
function services.remove(db, entry)
  db:delete(keys.services(entry.Namespace, entry.ServiceName, entry.ID))
  db:delete(keys.service_names(entry.Namespace, entry.ID))
  services.set_health(db, entry, nil)
end

--- One with no checks, or whose node reports none, counts as passing.
---@param db server.Db
---@param entry table
---@return string
function services.health(db, entry)
  local report = db:get_as(keys.service_health(entry.Namespace, entry.ServiceName, entry.ID), "ServiceHealth")
  return report and report.Health or "success"
end

--- Health has a table of its own, so that a change of it wakes no template. A node that has just started has not
--- run its checks yet, and what it last said stands until it has.
---@param db server.Db
---@param entry table
---@param health string? nil for an entry with no checks
function services.set_health(db, entry, health)
  local key = keys.service_health(entry.Namespace, entry.ServiceName, entry.ID)
  local old = db:get_as(key, "ServiceHealth")
  if old and not health then
    db:delete(key)
  elseif health and not (old and (health == "pending" or health == old.Health)) then
    local fields = tables.merge(entry, { Health = health, ModifyIndex = db.index })
    db:put(key, schema.type("ServiceHealth"):pack(fields))
  end
end

--- It has no effect if the entry is there already, as it is.
---@param db server.Db
---@param entry table
function services.put(db, entry)
  local Entry, old = schema.type("ServiceRegistration"), services.get(db, entry.Namespace, entry.ID)
  entry.CreateIndex, entry.ModifyIndex, entry.Tags =
    old and old.CreateIndex or db.index, old and old.ModifyIndex, entry.Tags or {}
  if old and Entry:pack(old) == Entry:pack(entry) then
    return
  elseif old and old.ServiceName ~= entry.ServiceName then
    services.remove(db, old)
  end
  entry.ModifyIndex = db.index
  db:put(keys.services(entry.Namespace, entry.ServiceName, entry.ID), Entry:pack(entry))
  db:put(keys.service_names(entry.Namespace, entry.ID), entry.ServiceName)
end

---@param db server.Db
---@param alloc { Namespace: string, ID: string }
---@return table[]
function services.of_alloc(db, alloc)
  local found = {}
  for position, key in ipairs((db:scan(keys.service_names(alloc.Namespace) .. services.id_prefix(alloc.ID)))) do
    found[position] = services.get(db, alloc.Namespace, keys.last_part(key))
  end
  return found
end

---@param db server.Db
---@param alloc table
function services.withdraw(db, alloc)
  for _, entry in ipairs(services.of_alloc(db, alloc)) do
    services.remove(db, entry)
  end
end

return services
