--- One running task of a CSI plugin: its socket, its calls, and what it says of itself.
local async = require("async")
local duration = require("util.duration")
local file = require("core.file")
local grpc = require("net.grpc")
local metrics = require("util.metrics")
local problems = require("csi.problems")
local protocol = require("csi.protocol")
local sys = require("core.sys")
local tables = require("util.tables")

local SOCKET = "csi.sock"
local CALL_PATIENCE, PROBE_PATIENCE = 2 * duration.MINUTE, 10 * duration.SECOND
local PASSING = tables.set({ "Aborted", "Canceled", "DeadlineExceeded", "ResourceExhausted", "Unavailable" })

--- Each service's features, in the order of their numbers.
local PLUGIN_FEATURES = { "RequiresControllerPlugin", "RequiresTopologies" }
local NODE_FEATURES = { "RequiresNodeStageVolume", "SupportsStats", "SupportsExpand", "SupportsCondition" }
local CONTROLLER_FEATURES = {
  "SupportsCreateDelete",
  "SupportsAttachDetach",
  "SupportsListVolumes",
  "SupportsGetCapacity",
  "SupportsCreateDeleteSnapshot",
  "SupportsListSnapshots",
  "SupportsClone",
  "SupportsReadOnlyAttach",
  "SupportsExpand",
  "SupportsListVolumesAttachedNodes",
  "SupportsCondition",
  "SupportsGet",
}

---@class client.CSIInstance
---@field id string of the plugin
---@field roles { controller: boolean, node: boolean }
---@field directory string which holds its socket
---@field socket string
---@field volumes string where it mounts volumes, on the host
---@field base string the same, as it sees it
---@field age integer
---@field info table a CSIInfo, with the parts of both roles
---@field doubted async.Signal a call got no answer
local Instance = {}
Instance.__index = Instance

---@param task client.TaskRunner
---@return client.CSIInstance
function Instance.new(task)
  local config, owner = task.definition.CSIPluginConfig, task.owner
  local root, loaded = owner.client.store:csi_directory(), owner.client.drivers[task.definition.Driver]
  local directory, volumes =
    ("%s/sockets/%s.%d"):format(root, owner.id, task.position), root .. "/volumes/" .. config.ID
  return setmetatable({
    id = config.ID,
    roles = { controller = config.Type ~= "node", node = config.Type ~= "controller" },
    directory = directory,
    socket = SOCKET,
    volumes = volumes,
    base = loaded and loaded.driver.isolates and config.StagePublishBaseDir:gsub("%f[/]/+$", "") or volumes,
    age = owner.alloc.CreateIndex,
    info = { PluginID = config.ID, AllocID = owner.id, Healthy = false },
    doubted = async.signal(),
  }, Instance)
end

--- The socket is reached through a descriptor, since its path may be too long and the task may have made it a link.
---@param name string
---@param request table
---@param patience integer
---@return table? reply, string? problem, string? code
function Instance:send(name, request, patience)
  local directory <close> = file.open(self.directory, "directory")
  local socket <close> = directory and directory:beneath(SOCKET) or nil
  if not socket then
    return nil, "the plugin has not made its socket", "Unavailable"
  end
  local reply, problem, code =
    grpc.call("unix:/proc/self/fd/" .. socket:fd(), protocol[name], request, patience)
  return reply, problem and (problem:gsub("^dial unix %S+", "cannot connect to the plugin's socket")), code
end

---@param name string of a call of the protocol
---@param request table
---@return table? reply, string? problem, string? code
function Instance:call(name, request)
  local began = sys.steady()
  local reply, problem, code = self:send(name, request, CALL_PATIENCE)
  metrics.since("drover.csi.call", began, { plugin_id = self.id, call = name, code = code or "OK" })
  if reply then
    return reply
  elseif code == "Unavailable" or code == "DeadlineExceeded" then
    self.doubted:notify()
  end
  local capability = request.volume_capability or (request.volume_capabilities or {})[1] or {}
  problem = problems.redact(problem, request.secrets, (capability.mount or {}).mount_flags)
  problem = ("plugin %q: %s: %s: %s"):format(self.id, name, code, problem:sub(1, 1024))
  -- The provider may still be taking the volume from the node that had it last.
  local elsewhere = name == "ControllerPublishVolume" and code == "FailedPrecondition"
  return nil, (PASSING[code] or elsewhere) and problems.passing(problem) or problem, code
end

--- A call about the plugin itself.
---@param name string
---@return table? reply, string? problem
function Instance:ask(name)
  local reply, problem = self:send(name, {}, PROBE_PATIENCE)
  return reply, problem and ("%s: %s"):format(name, problem:sub(1, 1024))
end

---@param reply table
---@param names string[]
---@return table<string, true>
local function features(reply, names)
  local found = {}
  for _, capability in ipairs(reply.capabilities) do
    local name = capability.feature and names[capability.feature.type]
    if name then
      found[name] = true
    end
  end
  return found
end

---@return string? problem
function Instance:probe()
  local reply, problem = self:ask("Probe")
  return problem
    or reply and reply.ready and not reply.ready.value and "the plugin says that it is not ready"
    or nil
end

---@return table? info the lasting part of a CSIInfo
---@return string? problem
function Instance:describe()
  local names, replies = { "GetPluginInfo", "GetPluginCapabilities" }, {}
  tables.extend(names, self.roles.node and { "NodeGetCapabilities", "NodeGetInfo" } or nil)
  tables.extend(names, self.roles.controller and { "ControllerGetCapabilities" } or nil)
  for _, name in ipairs(names) do
    local reply, problem = self:ask(name)
    if not reply then
      return nil, problem
    end
    replies[name] = reply
  end
  local info, node = features(replies.GetPluginCapabilities, PLUGIN_FEATURES), replies.NodeGetInfo
  if node and node.node_id == "" then
    return nil, "NodeGetInfo: the plugin gave no ID for the node"
  end
  return tables.merge(info, {
    Provider = replies.GetPluginInfo.name,
    ProviderVersion = replies.GetPluginInfo.vendor_version,
    ControllerInfo = replies.ControllerGetCapabilities
      and features(replies.ControllerGetCapabilities, CONTROLLER_FEATURES),
    NodeInfo = node and tables.merge(features(replies.NodeGetCapabilities, NODE_FEATURES), {
      ID = node.node_id,
      MaxVolumes = node.max_volumes_per_node > 0 and node.max_volumes_per_node or math.maxinteger,
      AccessibleTopology = node.accessible_topology and { Segments = node.accessible_topology.segments },
    }),
  })
end

return Instance
