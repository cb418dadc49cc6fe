--- Namespaces and node pools, and the ones that every cluster starts with.
local keys = require("server.state.keys")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.namespace")

---@class state.namespaces
local namespaces = {}

namespaces.IDENTITY_TTL = 24 * require("util.duration").HOUR

---@param db server.Db
---@param key string
---@param record string
---@param name string
---@param description string?
local function ensure(db, key, record, name, description)
  if not db:get(key) then
    local fields = { Name = name, Description = description, CreateIndex = db.index, ModifyIndex = db.index }
    fields.NodeIdentityTTL = record == "NodePool" and namespaces.IDENTITY_TTL or nil
    db:put(key, schema.type(record):pack(fields))
  end
end

---@param db server.Db
---@param name string
---@param description string?
function namespaces.ensure_pool(db, name, description)
  ensure(db, keys.node_pools(name), "NodePool", name, description)
end

---@param pool string
---@return boolean
function namespaces.can_hold_nodes(pool)
  return pool ~= "all" and #pool <= 128 and not pool:find("[^%w_-]")
end

---@param db server.Db
function namespaces.add_built_in(db)
  ensure(db, keys.namespaces("default"), "Namespace", "default", "Default shared namespace")
  namespaces.ensure_pool(db, "all", "Node pool with all nodes in the cluster.")
  namespaces.ensure_pool(db, "default", "Default node pool.")
end

--- Stores a namespace or a node pool.
---@param db server.Db
---@param key string
---@param record "Namespace"|"NodePool"
---@param value table
function namespaces.save(db, key, record, value)
  local old = db:get_as(key, record)
  value.CreateIndex, value.ModifyIndex = old and old.CreateIndex or db.index, db.index
  db:put(key, schema.type(record):pack(value))
end

--- What a namespace still holds, and would be lost with it.
---@param db server.Db
---@param name string
---@return string?
function namespaces.occupants(db, name)
  if state.jobs.any_alive(db, name) then
    return "non-terminal jobs"
  elseif db:has_any(keys.variables(name)) then
    return "variables associated with it"
  elseif db:has_any(keys.host_volumes(name)) then
    return "host volumes"
  elseif db:has_any(keys.csi_volumes(name)) then
    return "CSI volumes"
  elseif db:has_any(keys.queues(name)) then
    return "queues"
  end
  for _, key in ipairs((db:scan(keys.job_allocs(name)))) do
    local packed = assert(db:get(keys.allocs(keys.last_part(key))))
    if not state.allocs.has_ended(state.allocs.brief(packed)) then
      return "non-terminal allocations"
    end
  end
end

--- The same for a node pool.
---@param db server.Db
---@param name string
---@return string?
function namespaces.pool_occupants(db, name)
  local wanted = schema.type("string"):pack(name)
  for _, packed in ipairs(select(2, db:scan(keys.nodes()))) do
    if require("core.codec").field(packed, "NodePool") == wanted then
      return "nodes"
    end
  end
  return state.jobs.any_alive(db, nil, name) and "non-terminal jobs" or nil
end

---@param db server.Db
---@param name string
---@return table? NamespaceCapabilities
function namespaces.capabilities(db, name)
  local namespace = db:get_as(keys.namespaces(name), "Namespace")
  return namespace and namespace.Capabilities
end

--- What a job uses that its namespace does not allow.
---@param db server.Db
---@param job table
---@return string? problem
function namespaces.forbidden(db, job)
  local rules, found = namespaces.capabilities(db, job.Namespace), {}
  if not rules then
    return nil
  end
  local function judge(what, name, enabled, disabled)
    if enabled and enabled[1] and not tables.set(enabled)[name] or tables.set(disabled)[name] then
      found[("used %s %q is not allowed in namespace %q"):format(what, name, job.Namespace)] = true
    end
  end
  local function judge_networks(what, networks)
    for _, network in ipairs(networks or {}) do
      judge(
        what,
        network.Mode ~= "" and network.Mode or "host",
        rules.EnabledNetworkModes,
        rules.DisabledNetworkModes
      )
    end
  end
  for _, group in ipairs(job.TaskGroups or {}) do
    judge_networks("group network mode", group.Networks)
    for _, task in ipairs(group.Tasks or {}) do
      judge("task driver", task.Driver, rules.EnabledTaskDrivers, rules.DisabledTaskDrivers)
      judge_networks("task network mode", (task.Resources or {}).Networks)
    end
  end
  return next(found) and table.concat(tables.keys(found), "; ")
end

return namespaces
