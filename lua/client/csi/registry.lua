--- The CSI plugins that run on this node, and the node's list of them.
local async = require("async")
local problems = require("csi.problems")
local sys = require("core.sys")
local tables = require("util.tables")

local FIELDS = { controller = "CSIControllerPlugins", node = "CSINodePlugins" }

---@class client.CSIRegistry
---@field changed async.Signal
---@field turns async.Turns for calls about one volume, which a plugin takes one at a time
---@field releases table<string, async.Task> those that are under way
---@field package client client.Client
---@field package instances table<client.CSIInstance, true>
local Registry = {}
Registry.__index = Registry

---@param client client.Client
---@return client.CSIRegistry
function Registry.of(client)
  client.csi = client.csi
    or setmetatable({
      client = client,
      instances = {},
      releases = {},
      changed = async.signal(),
      turns = require("async.turns")(),
    }, Registry)
  return client.csi
end

---@param instance client.CSIInstance
---@param other client.CSIInstance?
---@return boolean
local function is_better(instance, other)
  if other and instance.info.Healthy == other.info.Healthy then
    return instance.age > other.age
  end
  return not other or instance.info.Healthy
end

--- Where several tasks run one plugin, the newest of the healthy ones is used.
---@param role "controller"|"node"
---@return table<string, client.CSIInstance>
function Registry:chosen(role)
  local chosen = {}
  for instance in pairs(self.instances) do
    if instance.roles[role] and is_better(instance, chosen[instance.id]) then
      chosen[instance.id] = instance
    end
  end
  return chosen
end

---@param id string
---@param role "controller"|"node"
---@return client.CSIInstance? instance, string? problem
function Registry:find(id, role)
  local instance = self:chosen(role)[id]
  if instance and instance.info.Healthy then
    return instance
  end
  return nil, problems.passing(("the %s plugin %q is not running here, or is not healthy"):format(role, id))
end

function Registry:announce()
  for role, field in pairs(FIELDS) do
    local listed = {}
    for id, instance in pairs(self:chosen(role)) do
      listed[id] = tables.merge(instance.info)
      listed[id][role == "node" and "ControllerInfo" or "NodeInfo"] = nil
    end
    self.client.node[field] = listed
  end
  self.client.presence:announce()
  self.changed:notify()
end

---@param instance client.CSIInstance
---@param problem string? why it is unhealthy
---@param description table? what it has just said of itself
function Registry:report(instance, problem, description)
  local health = problem or "healthy"
  if description or instance.info.HealthDescription ~= health then
    local status = { Healthy = not problem, HealthDescription = health, UpdateTime = sys.now() }
    instance.info = tables.merge(instance.info, description, status)
    -- Until it has described itself, the servers could not tell what it is.
    self.instances[instance] = instance.info.Provider and true
    if self.instances[instance] then
      self:announce()
    end
  end
end

---@param instance client.CSIInstance
function Registry:remove(instance)
  if self.instances[instance] then
    self.instances[instance] = nil
    self:announce()
  end
end

return Registry
