--- The calls of the Container Storage Interface, version 1, with the fields that drover uses.

---@param name string
---@param kind string|table
---@return table
local function list(name, kind)
  return { name, kind, repeated = true }
end

local VOLUME_ID, SECRETS, PARAMETERS =
  { "volume_id", "string" }, { "secrets", "map" }, { "parameters", "map" }
local CONTEXT, PUBLISH_CONTEXT = { "volume_context", "map" }, { "publish_context", "map" }
local STAGING, TARGET = { "staging_target_path", "string" }, { "target_path", "string" }
local NODE_ID, READONLY = { "node_id", "string" }, { "readonly", "bool" }
local MAX_ENTRIES, START, NEXT =
  { "max_entries", "int" }, { "starting_token", "string" }, { "next_token", "string" }
local SIZE, SNAPSHOT_ID = { "capacity_bytes", "int" }, { "snapshot_id", "string" }
local RANGE = { "capacity_range", { { "required_bytes", "int" }, { "limit_bytes", "int" } } }

local Topology = { { "segments", "map" } }
local Capability = {
  { "block", {} },
  { "mount", { { "fs_type", "string" }, list("mount_flags", "string") } },
  { "access_mode", { { "mode", "int" } } },
}
local Source = { { "snapshot", { SNAPSHOT_ID } }, { "volume", { VOLUME_ID } } }
local Volume =
  { SIZE, VOLUME_ID, CONTEXT, { "content_source", Source }, list("accessible_topology", Topology) }
local VolumeStatus = {
  list("published_node_ids", "string"),
  { "volume_condition", { { "abnormal", "bool" }, { "message", "string" } } },
}
local Snapshot = {
  { "size_bytes", "int" },
  SNAPSHOT_ID,
  { "source_volume_id", "string" },
  { "creation_time", { { "seconds", "int" } } },
  { "ready_to_use", "bool" },
}
local CAPABILITY, CAPABILITIES = { "volume_capability", Capability }, list("volume_capabilities", Capability)

--- All three services number their features in this shape.
local Features = { list("capabilities", { { "feature", { { "type", "int" } } } }) }

--- By service and name: the request and the reply.
local SERVICES = {
  Identity = {
    GetPluginInfo = { {}, { { "name", "string" }, { "vendor_version", "string" } } },
    GetPluginCapabilities = { {}, Features },
    Probe = { {}, { { "ready", { { "value", "bool" } } } } },
  },
  Controller = {
    ControllerGetCapabilities = { {}, Features },
    CreateVolume = {
      {
        { "name", "string" },
        RANGE,
        CAPABILITIES,
        PARAMETERS,
        SECRETS,
        { "volume_content_source", Source },
        { "accessibility_requirements", { list("requisite", Topology), list("preferred", Topology) } },
      },
      { { "volume", Volume } },
    },
    DeleteVolume = { { VOLUME_ID, SECRETS }, {} },
    ControllerPublishVolume = {
      { VOLUME_ID, NODE_ID, CAPABILITY, READONLY, SECRETS, CONTEXT },
      { PUBLISH_CONTEXT },
    },
    ControllerUnpublishVolume = { { VOLUME_ID, NODE_ID, SECRETS }, {} },
    ValidateVolumeCapabilities = {
      { VOLUME_ID, CONTEXT, CAPABILITIES, PARAMETERS, SECRETS },
      { { "confirmed", { [2] = CAPABILITIES } }, { "message", "string" } },
    },
    ListVolumes = {
      { MAX_ENTRIES, START },
      { list("entries", { { "volume", Volume }, { "status", VolumeStatus } }), NEXT },
    },
    ControllerExpandVolume = {
      { VOLUME_ID, RANGE, SECRETS, CAPABILITY },
      { SIZE, { "node_expansion_required", "bool" } },
    },
    CreateSnapshot = {
      { { "source_volume_id", "string" }, { "name", "string" }, SECRETS, PARAMETERS },
      { { "snapshot", Snapshot } },
    },
    DeleteSnapshot = { { SNAPSHOT_ID, SECRETS }, {} },
    ListSnapshots = {
      { MAX_ENTRIES, START, [5] = SECRETS },
      { list("entries", { { "snapshot", Snapshot } }), NEXT },
    },
  },
  Node = {
    NodeGetCapabilities = { {}, Features },
    NodeGetInfo = { {}, { NODE_ID, { "max_volumes_per_node", "int" }, { "accessible_topology", Topology } } },
    NodeStageVolume = { { VOLUME_ID, PUBLISH_CONTEXT, STAGING, CAPABILITY, SECRETS, CONTEXT }, {} },
    NodeUnstageVolume = { { VOLUME_ID, STAGING }, {} },
    NodePublishVolume = {
      { VOLUME_ID, PUBLISH_CONTEXT, STAGING, TARGET, CAPABILITY, READONLY, SECRETS, CONTEXT },
      {},
    },
    NodeUnpublishVolume = { { VOLUME_ID, TARGET }, {} },
    NodeExpandVolume = {
      { VOLUME_ID, { "volume_path", "string" }, RANGE, STAGING, CAPABILITY, SECRETS },
      { SIZE },
    },
  },
}

---@type table<string, { path: string, request: grpc.Message, reply: grpc.Message }>
local protocol = {}
for service, calls in pairs(SERVICES) do
  for name, call in pairs(calls) do
    protocol[name] = { path = ("/csi.v1.%s/%s"):format(service, name), request = call[1], reply = call[2] }
  end
end

return protocol
