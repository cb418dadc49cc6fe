--- What users ask of CSI volumes that needs a plugin. Each operation has the volume's turn throughout.
local calls = require("server.csi.calls")
local codec = require("core.codec")
local csi_claims = require("server.state.csi_claims")
local csi_plugins = require("server.state.csi_plugins")
local csi_volumes = require("server.state.csi_volumes")
local definition = require("server.csi.definition")
local modes = require("csi.modes")
local tables = require("util.tables")
local watcher = require("server.csi.watcher")

local operations = {}

---@param topologies any[]?
---@return table[]
local function without_nulls(topologies)
  local kept = {}
  for _, topology in tables.sorted(topologies) do
    kept[#kept + 1] = topology ~= codec.null and next(topology.Segments or {}) and topology or nil
  end
  return kept
end

---@param server server.Server
---@param given table it gains what the controller says
---@return string? problem, integer? status
local function create(server, given)
  if given.Name == "" then
    return "validation: missing volume name", 400
  elseif given.ExternalID ~= "" then
    return "validation: external_id is for `volume register`", 400
  end
  local request = tables.merge(given, {
    VolumeCapabilities = given.RequestedCapabilities,
    CapacityMin = given.RequestedCapacityMin,
    CapacityMax = given.RequestedCapacityMax,
  })
  local made, problem, status =
    calls.controller(server, given.PluginID, "CreateVolume", request, "SupportsCreateDelete")
  if made then
    given.ExternalID, given.Capacity, given.Context =
      made.ExternalVolumeID, made.CapacityBytes, made.VolumeContext
    given.Topologies = without_nulls(made.Topologies)
  end
  return problem, status
end

--- Asks the controller, if there is one, whether the volume can be used as it is defined.
---@param server server.Server
---@param volume table
---@return string? problem
local function validate(server, volume)
  if not server:look(csi_plugins.get, volume.PluginID).ControllerRequired then
    return nil
  end
  local request = { VolumeID = volume.ExternalID, VolumeCapabilities = volume.RequestedCapabilities }
  return (
    select(2, calls.controller(server, volume.PluginID, "ValidateVolume", tables.merge(volume, request)))
  )
end

--- The new capacity counts only once every node has followed, so that asking again repeats what failed.
---@param server server.Server
---@param volume table
---@return table? grown, string? problem, integer? status
local function expand(server, volume)
  local range = { RequiredBytes = volume.RequestedCapacityMin, LimitBytes = volume.RequestedCapacityMax }
  local claims = server:look(csi_claims.of_volume, volume)
  local use = claims[1] or volume.RequestedCapabilities[1]
  local grown, problem, status = calls.controller(server, volume.PluginID, "ExpandVolume", {
    ExternalVolumeID = volume.ExternalID,
    CapacityRange = range,
    Secrets = volume.Secrets,
    VolumeCapability = {
      AccessType = modes.ATTACHMENT[use.AttachmentMode],
      AccessMode = modes.ACCESS[use.AccessMode],
      MountVolume = volume.MountOptions,
    },
  }, "SupportsExpand")
  local done = {}
  for _, claim in ipairs(grown and grown.NodeExpansionRequired and claims or {}) do
    if claim.State == "attached" and not done[claim.NodeID] and not problem then
      local request = { VolumeNamespace = volume.Namespace, ExternalID = volume.ExternalID, Capacity = range }
      request.Claim = tables.merge(claim, { State = 0 })
      done[claim.NodeID], problem = calls.node(server, "NodeExpandVolume", tables.merge(claim, request))
    end
  end
  return not problem and grown or nil, problem, status
end

--- Creates or registers a volume, or changes and perhaps expands one that is there.
---@param server server.Server
---@param given table a CSIVolume that has passed `definition.check`
---@param creating boolean
---@return table? reply of CSIVolume.Store
---@return string? problem, integer? status
function operations.define(server, given, creating)
  local _ <close> = calls.take_turn(given.Namespace, given.ID)
  local required = given.RequestedTopologies and given.RequestedTopologies.Required
  given.Capacity, given.Topologies = 0, without_nulls(required or given.Topologies)
  local volume, problem = server:look(definition.apply, given)
  local exists, status = server:look(csi_volumes.get, given.Namespace, given.ID), 400 ---@type table?, integer?
  if volume and creating and not exists then
    problem, status = create(server, given)
  elseif volume and volume.ExternalID == "" then
    -- Plugins that need no more than the volume's context are often given none.
    given.ExternalID, volume.ExternalID = given.ID, given.ID
  end
  if not problem and (exists or not creating) then
    problem, status = validate(server, volume), nil
  end
  -- The size of a registered volume is not known until a controller has been asked to change it.
  local known = exists and (exists.Capacity > 0 and exists.Capacity or exists.RequestedCapacityMin)
  local grown ---@type table?
  if not problem and known and given.RequestedCapacityMin > known then
    grown, problem, status = expand(server, volume)
    given.Capacity = grown and grown.CapacityBytes or 0
  end
  if problem then
    return nil, problem, status
  end
  return server:write_and_read("CSIVolume.Store", {
    Volume = given,
    Created = creating and not exists,
    GrowsOnNodes = grown and grown.NodeExpansionRequired,
  })
end

---@param server server.Server
---@param namespace string
---@param id string
---@param secrets table<string, string>?
---@return table? reply, string? problem, integer? status
function operations.delete(server, namespace, id, secrets)
  local _ <close> = calls.take_turn(namespace, id)
  local name = { Namespace = namespace, VolumeID = id }
  local marked, problem, status =
    server:write("CSIVolume.MarkDeleting", tables.merge(name, { Deleting = true }))
  if not marked then
    return nil, problem, status
  end
  local volume = server:look(csi_volumes.get, namespace, id)
  local request = { ExternalVolumeID = volume.ExternalID, Secrets = tables.merge(volume.Secrets, secrets) }
  marked, problem, status =
    calls.controller(server, volume.PluginID, "DeleteVolume", request, "SupportsCreateDelete")
  if marked then
    return server:write("CSIVolume.Remove", name)
  end
  server:write("CSIVolume.MarkDeleting", name)
  return nil, problem, status
end

--- Finishes the releases on a node now, even if it is down; and has the controller detach the volume from it.
---@param server server.Server
---@param namespace string
---@param id string
---@param node string
---@return string? problem, integer? status
function operations.detach(server, namespace, id, node)
  local volume = server:look(csi_volumes.get, namespace, id)
  if not volume then
    return "volume not found: " .. id, 404
  end
  local claims = server:look(csi_claims.of_node, node, volume.PluginID, namespace, id)
  for _, claim in ipairs(claims) do
    if not csi_claims.RELEASING[claim.State] then
      return ("volume in use: %s, by allocation %s"):format(id, claim.AllocationID), 409
    end
  end
  for _, claim in ipairs(claims) do
    local problem = watcher.release(server, claim, true)
    if problem then
      return problem
    end
  end
  local instance = server:look(csi_plugins.instance, volume.PluginID, "node", node)
  if not claims[1] and not instance then
    return ("node %s has no claim on the volume, and does not run its plugin"):format(node), 404
  elseif not claims[1] and assert(calls.abilities(server, volume.PluginID)).SupportsAttachDetach then
    local _ <close> = calls.take_turn(namespace, id)
    return watcher.detach(server, volume, node, instance.NodeInfo.ID)
  end
end

---@param server server.Server
---@param namespace string
---@param wanted table a CSISnapshot
---@return table? snapshot, string? problem, integer? status
function operations.snapshot(server, namespace, wanted)
  local volume = server:look(csi_volumes.get, namespace, wanted.SourceVolumeID)
  local problem = wanted.Name ~= "" and require("csi.problems").with_name("snapshot name", wanted.Name)
  if not volume or problem then
    return nil, problem or ("volume not found: " .. wanted.SourceVolumeID), problem and 400 or 404
  elseif wanted.PluginID ~= "" and wanted.PluginID ~= volume.PluginID then
    return nil, ("volume %s belongs to the plugin %q"):format(volume.ID, volume.PluginID), 400
  end
  local name = wanted.Name ~= "" and wanted.Name or require("core.sys").uuid()
  local made, failure, status = calls.controller(server, volume.PluginID, "CreateSnapshot", {
    ExternalSourceVolumeID = volume.ExternalID,
    Name = name,
    Parameters = wanted.Parameters,
    Secrets = tables.merge(volume.Secrets, wanted.Secrets),
  }, "SupportsCreateDeleteSnapshot")
  local source = { Name = name, SourceVolumeID = volume.ID, PluginID = volume.PluginID }
  return made and tables.merge(made, source), failure, status
end

return operations
