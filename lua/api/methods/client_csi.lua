--- What servers ask of the CSI plugins on a node. The names and fields are those of Nomad's node protocol.
local api = require("api")
local modes = require("csi.modes")
local problems = require("csi.problems")
local schema = require("schema")
local tables = require("util.tables")
require("schema.csi")

schema.record("CSIAttachOptions", { { "Filesystem", "string" }, { "MountFlags", "[]string" } })
schema.record("CSIExpandCapability", {
  { "AccessType", "int" },
  { "AccessMode", "int" },
  { "MountVolume", "?CSIMountOptions" },
})

local SECRETS, PARAMETERS = { "Secrets", "map[string]" }, { "Parameters", "map[string]" }
local VOLUME_ID, EXTERNAL_ID = { "VolumeID", "string" }, { "ExternalVolumeID", "string" }
local CAPABILITIES = { "VolumeCapabilities", "[]CSIVolumeCapability" }
local MOUNT_OPTIONS, CONTEXT = { "MountOptions", "?CSIMountOptions" }, { "VolumeContext", "map[string]" }
local EXTERNAL_NODE, CAPACITY = { "ClientCSINodeID", "string" }, { "CapacityBytes", "int" }
local PAGE = { { "MaxEntries", "int" }, { "StartingToken", "string" }, SECRETS }

---@param name string
---@param declaration table its `doc`, `request` and `reply`
---@param handler api.Handler
local function declare(name, declaration, handler)
  local addressed = { { "NodeID", "string" }, { "ControllerNodeID", "string" }, { "PluginID", "string" } }
  api.method("ClientCSI." .. name, {
    doc = declaration.doc,
    node_name = "CSI." .. name,
    request = tables.extend(addressed, declaration.request),
    reply = declaration.reply,
    allow = "server",
    node = handler,
  })
end

--- A method that is one call to a controller. `send` makes that call's request, and `read` the method's reply.
--- With `absent`, a volume or snapshot that does not exist counts as success.
---@param name string
---@param declaration table
local function controller(name, declaration)
  declare("Controller" .. name, declaration, function(request, ctx)
    local instance, problem =
      require("client.csi.registry").of(ctx.client):find(request.PluginID, "controller")
    if not instance then
      return nil, problem
    end
    local sent = tables.merge(declaration.send(request), { secrets = request.Secrets })
    local reply, failure, code = instance:call(declaration.call, sent)
    if declaration.absent and code == "NotFound" then
      return {}
    elseif reply and declaration.read then
      return declaration.read(reply, request)
    end
    return reply and {}, failure
  end)
end

---@param request table
---@return table[]
local function capabilities_of(request)
  return tables.map(request.VolumeCapabilities, function(capability)
    return modes.capability(capability, request.MountOptions)
  end)
end

---@param topologies table[]?
---@return table[]
local function segments_of(topologies)
  return tables.map(topologies, function(topology)
    return { segments = topology.Segments }
  end)
end

---@param request table
---@return table
local function page_of(request)
  return { max_entries = request.MaxEntries, starting_token = request.StartingToken }
end

---@param snapshot table
---@return table CSISnapshot
local function snapshot_of(snapshot)
  return {
    ID = snapshot.snapshot_id,
    ExternalSourceVolumeID = snapshot.source_volume_id,
    SizeBytes = snapshot.size_bytes,
    CreateTime = snapshot.creation_time and snapshot.creation_time.seconds,
    IsReady = snapshot.ready_to_use,
  }
end

controller("CreateVolume", {
  doc = "Has a controller create a volume.",
  call = "CreateVolume",
  request = {
    { "Name", "string" },
    { "CapacityMin", "int" },
    { "CapacityMax", "int" },
    { "SnapshotID", "string" },
    { "CloneID", "string" },
    { "RequestedTopologies", "?CSITopologyRequest" },
    CAPABILITIES,
    MOUNT_OPTIONS,
    PARAMETERS,
    SECRETS,
  },
  reply = { EXTERNAL_ID, CAPACITY, CONTEXT, { "Topologies", "[]?CSITopology" } },
  send = function(request)
    local places, sized =
      request.RequestedTopologies or {}, request.CapacityMin > 0 or request.CapacityMax > 0
    return {
      name = request.Name,
      capacity_range = sized and { required_bytes = request.CapacityMin, limit_bytes = request.CapacityMax }
        or nil,
      volume_capabilities = capabilities_of(request),
      parameters = request.Parameters,
      volume_content_source = request.SnapshotID ~= ""
          and { snapshot = { snapshot_id = request.SnapshotID } }
        or request.CloneID ~= "" and { volume = { volume_id = request.CloneID } }
        or nil,
      accessibility_requirements = (places.Required or places.Preferred)
        and { requisite = segments_of(places.Required), preferred = segments_of(places.Preferred) },
    }
  end,
  read = function(reply)
    local volume = reply.volume
    if not volume or volume.volume_id == "" then
      return nil, "the plugin gave no ID for the volume"
    end
    return {
      ExternalVolumeID = volume.volume_id,
      CapacityBytes = volume.capacity_bytes,
      VolumeContext = volume.volume_context,
      Topologies = tables.map(volume.accessible_topology, function(topology)
        return { Segments = topology.segments }
      end),
    }
  end,
})

controller("ValidateVolume", {
  doc = "Asks a controller whether a volume can be used in the given ways.",
  call = "ValidateVolumeCapabilities",
  request = { VOLUME_ID, { "Context", "map[string]" }, CAPABILITIES, MOUNT_OPTIONS, PARAMETERS, SECRETS },
  send = function(request)
    return {
      volume_id = request.VolumeID,
      volume_context = request.Context,
      volume_capabilities = capabilities_of(request),
      parameters = request.Parameters,
    }
  end,
  read = function(reply, request)
    -- Many plugins confirm nothing, and say nothing either.
    if reply.confirmed or reply.message == "" then
      return {}
    end
    return nil,
      "the plugin does not confirm the capabilities: " .. problems.redact(reply.message, request.Secrets)
  end,
})

controller("DeleteVolume", {
  doc = "Has a controller delete a volume.",
  call = "DeleteVolume",
  absent = true,
  request = { EXTERNAL_ID, SECRETS },
  send = function(request)
    return { volume_id = request.ExternalVolumeID }
  end,
})

controller("AttachVolume", {
  doc = "Has a controller make a volume available to a node.",
  call = "ControllerPublishVolume",
  request = {
    { embed = "CSIVolumeCapability" },
    { "MountOptions", "?CSIAttachOptions" },
    { "ReadOnly", "bool" },
    VOLUME_ID,
    EXTERNAL_NODE,
    CONTEXT,
    SECRETS,
  },
  reply = { { "PublishContext", "map[string]" } },
  send = function(request)
    local options = request.MountOptions or {}
    return {
      volume_id = request.VolumeID,
      node_id = request.ClientCSINodeID,
      volume_capability = modes.capability(
        request,
        { FSType = options.Filesystem, MountFlags = options.MountFlags }
      ),
      readonly = request.ReadOnly,
      volume_context = request.VolumeContext,
    }
  end,
  read = function(reply)
    return { PublishContext = reply.publish_context }
  end,
})

controller("DetachVolume", {
  doc = "Has a controller take a volume from a node.",
  call = "ControllerUnpublishVolume",
  absent = true,
  request = { VOLUME_ID, EXTERNAL_NODE, SECRETS },
  send = function(request)
    return { volume_id = request.VolumeID, node_id = request.ClientCSINodeID }
  end,
})

controller("ExpandVolume", {
  doc = "Has a controller enlarge a volume.",
  call = "ControllerExpandVolume",
  request = {
    { "CapacityRange", "CSICapacityRange" },
    { "VolumeCapability", "?CSIExpandCapability" },
    EXTERNAL_ID,
    SECRETS,
  },
  reply = { CAPACITY, { "NodeExpansionRequired", "bool" } },
  send = function(request)
    local range, use, capability = request.CapacityRange, request.VolumeCapability, nil
    if use and use.AccessMode > 0 then
      local attachment = use.AccessType == modes.ATTACHMENT["block-device"] and "block-device" or nil
      capability = modes.capability({ AttachmentMode = attachment }, use.MountVolume)
      capability.access_mode.mode = use.AccessMode
    end
    return {
      volume_id = request.ExternalVolumeID,
      capacity_range = { required_bytes = range.RequiredBytes, limit_bytes = range.LimitBytes },
      volume_capability = capability,
    }
  end,
  read = function(reply)
    return { CapacityBytes = reply.capacity_bytes, NodeExpansionRequired = reply.node_expansion_required }
  end,
})

controller("ListVolumes", {
  doc = "Asks a controller for a page of its volumes.",
  call = "ListVolumes",
  request = PAGE,
  reply = { { "Entries", "[]CSIVolumeExternalStub" } },
  send = page_of,
  read = function(reply)
    local entries = tables.map(reply.entries, function(entry)
      local volume, status = entry.volume or {}, entry.status or {}
      local source, condition = volume.content_source or {}, status.volume_condition or {}
      return {
        ExternalID = volume.volume_id,
        CapacityBytes = volume.capacity_bytes,
        VolumeContext = volume.volume_context,
        CloneID = source.volume and source.volume.volume_id,
        SnapshotID = source.snapshot and source.snapshot.snapshot_id,
        PublishedExternalNodeIDs = status.published_node_ids,
        IsAbnormal = condition.abnormal,
        Status = condition.message,
      }
    end)
    return { Entries = entries, NextToken = reply.next_token }
  end,
})

controller("CreateSnapshot", {
  doc = "Has a controller take a snapshot.",
  call = "CreateSnapshot",
  request = { { "ExternalSourceVolumeID", "string" }, { "Name", "string" }, PARAMETERS, SECRETS },
  reply = { { embed = "CSISnapshot" } },
  send = function(request)
    return {
      source_volume_id = request.ExternalSourceVolumeID,
      name = request.Name,
      parameters = request.Parameters,
    }
  end,
  read = function(reply)
    return reply.snapshot and snapshot_of(reply.snapshot), "the plugin's reply has no snapshot"
  end,
})

controller("DeleteSnapshot", {
  doc = "Has a controller delete a snapshot.",
  call = "DeleteSnapshot",
  absent = true,
  request = { { "ID", "string" }, SECRETS },
  send = function(request)
    return { snapshot_id = request.ID }
  end,
})

controller("ListSnapshots", {
  doc = "Asks a controller for a page of its snapshots.",
  call = "ListSnapshots",
  request = PAGE,
  reply = { { "Entries", "[]CSISnapshot" } },
  send = page_of,
  read = function(reply, request)
    local entries = tables.map(reply.entries, function(entry)
      return tables.merge(snapshot_of(entry.snapshot or {}), { PluginID = request.PluginID })
    end)
    return { Entries = entries, NextToken = reply.next_token }
  end,
})

local CLAIMED = { VOLUME_ID, { "VolumeNamespace", "string" }, { "ExternalID", "string" } }

declare("NodeDetachVolume", {
  doc = "Has a node unpublish and unstage the volume of an allocation that is over.",
  request = {
    { "AllocID", "string" },
    { "ReadOnly", "bool" },
    { embed = "CSIVolumeCapability" },
    table.unpack(CLAIMED),
  },
}, function(request, ctx)
  local mounts = require("client.csi.mounts")
  local claim =
    { AllocID = request.AllocID, Namespace = request.VolumeNamespace, VolumeID = request.VolumeID }
  local problem = mounts.in_use(ctx.client, request.AllocID)
      and problems.passing("the allocation is still running")
    or mounts.unpublish(ctx.client, claim)
  return not problem and {} or nil, problem
end)

declare("NodeExpandVolume", {
  doc = "Has a node grow what is on an expanded volume.",
  request = { { "Capacity", "CSICapacityRange" }, { "Claim", "CSIClientClaim" }, table.unpack(CLAIMED) },
  reply = { CAPACITY },
}, function(request, ctx)
  local claim =
    { AllocID = request.Claim.AllocationID, Namespace = request.VolumeNamespace, VolumeID = request.VolumeID }
  local reply, problem = require("client.csi.mounts").expand(ctx.client, claim, request.Capacity)
  return reply and { CapacityBytes = reply.capacity_bytes }, problem
end)
