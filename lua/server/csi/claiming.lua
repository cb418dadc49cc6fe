--- Grants a node the claim that was reserved for its allocation.
local calls = require("server.csi.calls")
local csi_claims = require("server.state.csi_claims")
local csi_plugins = require("server.state.csi_plugins")
local csi_volumes = require("server.state.csi_volumes")
local modes = require("csi.modes")
local problems = require("csi.problems")
local state = require("server.state")
local tables = require("util.tables")

local claiming = {}

--- Whether a node already has as many of the plugin's volumes as it can take.
---@param db server.Db
---@param claim table
---@param most integer
---@return boolean
local function is_full(db, claim, most)
  local others, count = {}, 0
  for _, other in
    ipairs(most > 0 and most < math.maxinteger and csi_claims.of_node(db, claim.NodeID, claim.PluginID) or {})
  do
    local name = other.Namespace .. "\0" .. other.VolumeID
    if other.State ~= "reserved" and not others[name] then
      others[name], count = true, count + 1
    end
  end
  return count > 0 and count >= most and not others[claim.Namespace .. "\0" .. claim.VolumeID]
end

--- The write that lets a claim out of `reserved`. It alone decides who uses a volume: no rival gets past it
--- until this claim is gone.
---@param db server.Db
---@param name csi.ClaimName
---@return table? reply, string? problem
function claiming.begin(db, name)
  local claim = csi_claims.get(db, name)
  if not claim or csi_claims.RELEASING[claim.State] then
    return nil,
      ("allocation %s has ended, or was not given the volume %s"):format(name.AllocationID, name.VolumeID)
  elseif claim.State ~= "reserved" then
    return {}
  end
  local volume = assert(csi_volumes.get(db, claim.Namespace, claim.VolumeID))
  for _, rival in ipairs(csi_claims.rivals(db, volume, claim, claim.AllocationID)) do
    if rival.State ~= "reserved" then
      return nil,
        ("%s: the claim of allocation %s is %s"):format(problems.TAKEN, rival.AllocationID, rival.State)
    end
  end
  local plugin = assert(csi_plugins.get(db, claim.PluginID))
  local instance = csi_plugins.instance(db, claim.PluginID, "node", claim.NodeID)
  if not instance then
    return nil, problems.passing(("plugin %q is not running on the node"):format(claim.PluginID))
  elseif is_full(db, claim, instance.NodeInfo.MaxVolumes) then
    return nil,
      problems.passing(("plugin %q has the most volumes that the node can take"):format(claim.PluginID))
  end
  local attaches = plugin.ControllerRequired and (plugin.Controller or {}).SupportsAttachDetach
  claim.ExternalNodeID = attaches and instance.NodeInfo.ID or ""
  csi_claims.advance(db, claim, "asks")
  return {}
end

---@param db server.Db
---@param claim table
---@param volume table
---@return table CSIMountOptions
local function mount_options(db, claim, volume)
  local alloc = state.allocs.get(db, claim.AllocationID)
  local group = alloc and tables.find(state.allocs.job_version(db, alloc).TaskGroups, "Name", alloc.TaskGroup)
  for _, request in tables.sorted(group and group.Volumes) do
    if
      request.Type == "csi"
      and require("util.volume_modes").source(request, assert(alloc).Name) == volume.ID
    then
      return modes.mount_options(volume, request)
    end
  end
  return modes.mount_options(volume)
end

---@param server server.Server
---@param claim table
---@param volume table
---@return table? reply, string? problem
local function attach(server, claim, volume)
  local options = server:look(mount_options, claim, volume)
  local reply, problem = calls.controller(server, volume.PluginID, "AttachVolume", {
    VolumeID = volume.ExternalID,
    ClientCSINodeID = claim.ExternalNodeID,
    AccessMode = claim.AccessMode,
    AttachmentMode = claim.AttachmentMode,
    MountOptions = { Filesystem = options.FSType, MountFlags = options.MountFlags },
    -- In any other mode, a writer on the same node would need the same attachment.
    ReadOnly = claim.AccessMode:find("reader") ~= nil
      and assert(calls.abilities(server, volume.PluginID)).SupportsReadOnlyAttach,
    Secrets = volume.Secrets,
    VolumeContext = volume.Context,
  })
  return reply, problem and "cannot attach the volume: " .. problem
end

--- It may be asked any number of times. The reply has the volume's secrets, for the node's plugin.
---@param server server.Server
---@param name csi.ClaimName
---@return table? reply, string? problem, integer? status
function claiming.grant(server, name)
  local _ <close> = calls.take_turn(name.Namespace, name.VolumeID)
  local begun, problem, status = server:write("CSIVolume.BeginClaim", name)
  if not begun then
    return nil, problem, status
  end
  local claim, attached = server:look(csi_claims.get, name), {} ---@type table?, table?
  local volume = server:look(csi_volumes.get, name.Namespace, name.VolumeID)
  if claim and claim.ExternalNodeID ~= "" then
    attached, problem = attach(server, claim, volume)
  end
  if not attached then
    return nil, problem
  end
  local granted, failure =
    server:write_and_read("CSIVolume.Advance", tables.merge(name, { Event = "granted" }))
  if not granted or granted.State ~= "attached" then
    return nil, failure or ("allocation %s has ended"):format(name.AllocationID)
  end
  volume = server:look(csi_volumes.with_plugin, volume)
  return {
    Index = granted.Index,
    Volume = volume,
    PublishContext = attached.PublishContext,
    Grow = volume.GrowsOnNodes,
  }
end

return claiming
