--- The rights that a request needs because of what is in it, and the requests that a node may make
--- as itself. These are the `when` and `or_node` parts of methods' rules.
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")

local demands = {}

schema.record("MountDemand", { { "Volume", "string" }, { "ReadOnly", "bool" } })
schema.record("VolumeDemand", { { "Type", "string" }, { "Source", "string" }, { "ReadOnly", "bool" } })
schema.record("TaskDemands", { { "VolumeMounts", "[]MountDemand" }, { "CSIPluginConfig", "any" } })
schema.record("GroupDemands", { { "Volumes", "map[VolumeDemand]" }, { "Tasks", "[]TaskDemands" } })
schema.record("JobDemands", { { "TaskGroups", "[]GroupDemands" } })

local NONE = {}

---@param caller acl.Caller
---@param namespace string
---@param volume table
---@param read_only boolean
---@return boolean
local function may_mount(caller, namespace, volume, read_only)
  if volume.Type == "csi" then
    return caller:in_namespace(namespace, "csi-mount-volume") and caller:may("plugin", "read")
  end
  return caller:may("host_volume", read_only and "mount-readonly" or "mount-readwrite", volume.Source)
end

--- A large request has its fields still packed.
---@param request table
---@param field string
---@param type_name string
---@return any
local function read(request, field, type_name)
  local value = request[field]
  if type(value) == "table" and value[1] then
    return (schema.type(type_name):unpack(value[1]))
  end
  return value
end

---@param caller acl.Caller
---@param request table
---@return boolean
function demands.override(caller, request)
  return not read(request, "PolicyOverride", "bool")
    or caller:in_namespace(request.Namespace, "sentinel-override")
end

--- The volumes that a job mounts, and the storage plugins that it runs.
---@param caller acl.Caller
---@param request table
---@return boolean
function demands.job(caller, request)
  local namespace = request.Namespace
  for _, group in ipairs((read(request, "Job", "JobDemands") or NONE).TaskGroups or NONE) do
    local volumes = group.Volumes or NONE
    for _, volume in pairs(volumes) do
      if not may_mount(caller, namespace, volume, volume.ReadOnly) then
        return false
      end
    end
    for _, task in ipairs(group.Tasks or NONE) do
      if task.CSIPluginConfig and not caller:in_namespace(namespace, "csi-register-plugin") then
        return false
      end
      for _, mount in ipairs(task.VolumeMounts or NONE) do
        local volume = volumes[mount.Volume]
        if volume and not may_mount(caller, namespace, volume, volume.ReadOnly or mount.ReadOnly) then
          return false
        end
      end
    end
  end
  return demands.override(caller, request)
end

---@param caller acl.Caller
---@param request table
---@return boolean
function demands.purge(caller, request)
  return not request.Purge or caller:in_namespace(request.Namespace, "submit-job purge-job")
end

--- A command in a task that has no root of its own is a command on the node.
---@param caller acl.Caller
---@param request table
---@param place acl.Place
---@return boolean
function demands.exec(caller, request, place)
  local client = place.client
  local runner = client and client.allocs[request.AllocID]
  local task = runner and tables.find(runner.tasks, "name", request.Task)
  if not (client and runner and task) then
    return true -- the node that has the task decides
  end
  local loaded = client.drivers[task.definition.Driver]
  return loaded and loaded.driver.isolates or caller:in_namespace(runner.alloc.Namespace, "alloc-node-exec")
end

--- Recommendations are named by ID alone, and each is in a namespace of its own.
---@param caller acl.Caller
---@param request table
---@param place acl.Place
---@return boolean
function demands.recommendations(caller, request, place)
  for _, id in ipairs(tables.extend(tables.extend({}, request.Apply), request.Dismiss)) do
    local found = state.recommendations.rows:get(assert(place.db), id)
    local subject = { Namespace = found and found.Namespace, PolicyOverride = request.PolicyOverride }
    if
      found and not (caller:in_namespace(found.Namespace, "submit-job") and demands.override(caller, subject))
    then
      return false
    end
  end
  return caller:may_somewhere("namespace", "submit-job")
end

---@param _ server.Db
---@param node string
---@param request table
---@return boolean
function demands.itself(_, node, request)
  return request.NodeID == node
end

--- The allocations that a node's own take over from. It waits for them, and may fetch their disks.
---@param db server.Db
---@param node string
---@return table[]
local function predecessors(db, node)
  local found = {}
  for _, alloc in ipairs(state.allocs.of_node(db, node)) do
    found[#found + 1] = state.allocs.previous(db, alloc.packed)
  end
  return found
end

---@param db server.Db
---@param node string
---@param request table
---@return any
function demands.related_node(db, node, request)
  return request.NodeID == node or tables.find(predecessors(db, node), "NodeID", request.NodeID)
end

---@param db server.Db
---@param node string
---@param request table
---@return any
function demands.related_alloc(db, node, request)
  local alloc = state.allocs.get(db, request.AllocID)
  return not alloc or alloc.NodeID == node or tables.find(predecessors(db, node), "ID", alloc.ID)
end

---@param db server.Db
---@param node string
---@param request table
---@return boolean
function demands.own_service(db, node, request)
  local entry = state.services.get(db, request.Namespace, request.ID)
  return not entry or entry.NodeID == node
end

return demands
