--- CSI plugins, volumes, claims and snapshots, as the API shows them.
local schema = require("schema")
require("schema.allocation")
require("schema.csi_plugin")
require("schema.job.storage")

schema.record("CSICounts", {
  doc = "Of a plugin. They are worked out when they are read, and never stored.",
  { "Provider", "string" },
  { "ControllerRequired", "bool" },
  { "ControllersHealthy", "int" },
  { "ControllersExpected", "int" },
  { "NodesHealthy", "int" },
  { "NodesExpected", "int" },
})

schema.record("CSIPluginListStub", {
  { "ID", "string" },
  { embed = "CSICounts" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})

schema.record("CSIPluginJob", { { "Namespace", "string" }, { "ID", "string" }, { "Expected", "int" } })

schema.record("CSIPlugin", {
  { embed = "CSIPluginListStub" },
  { "Version", "string" },
  { "Controllers", "map[CSIInfo]", doc = "By node." },
  { "Nodes", "map[CSIInfo]" },
  { "ControllerJobs", "map[map[CSIPluginJob]]", doc = "By namespace and ID." },
  { "NodeJobs", "map[map[CSIPluginJob]]" },
  { "Allocations", "[]AllocListStub" },
  { "CreateTime", "int" },
  { "ModifyTime", "int" },
})

schema.record("CSIVolumeCapability", { { "AccessMode", "string" }, { "AttachmentMode", "string" } })
schema.record("CSITopologyRequest", { { "Required", "[]CSITopology" }, { "Preferred", "[]CSITopology" } })
schema.record("CSICapacityRange", { { "RequiredBytes", "int" }, { "LimitBytes", "int" } })

schema.record("CSIClaim", {
  doc = "One allocation's hold on a volume.",
  { "AllocationID", "string" },
  { "NodeID", "string" },
  { "ExternalNodeID", "string", doc = "Set once a controller may have attached the volume there." },
  { "Mode", "int", doc = "0 to read, and 1 to write. It stays the same through the release." },
  { embed = "CSIVolumeCapability" },
})

schema.record("CSIClaimStatus", {
  { embed = "CSIClaim" },
  { "State", "string", doc = "reserved, attaching, attached, unpublishing or detaching." },
})

schema.record("CSIClientClaim", {
  doc = "A claim as the node protocol has it.",
  { embed = "CSIClaim" },
  { "State", "int", doc = "1 says that the node has unpublished the volume." },
})

schema.record("CSIVolumeBasics", {
  { "ID", "string" },
  { "Namespace", "string" },
  { "Name", "string" },
  { "ExternalID", "string", doc = "The storage provider's name for it." },
  { "PluginID", "string" },
  { "Topologies", "[]?CSITopology", doc = "From where it can be reached; from anywhere if there are none." },
  { "AccessMode", "string", doc = "Of its claims." },
  { "AttachmentMode", "string" },
  { "Schedulable", "bool" },
  { embed = "CSICounts" },
  { "ResourceExhausted", "time" },
  { "CreateIndex", "uint" },
  { "CreateTime", "int" },
  { "ModifyIndex", "uint" },
  { "ModifyTime", "int" },
})

schema.record("CSIVolumeListStub", {
  { embed = "CSIVolumeBasics" },
  { "CurrentReaders", "int" },
  { "CurrentWriters", "int" },
})

schema.record("CSIVolume", {
  { embed = "CSIVolumeBasics" },
  { "ProviderVersion", "string" },
  { "Capacity", "int" },
  { "RequestedCapacityMin", "int" },
  { "RequestedCapacityMax", "int" },
  { "RequestedCapabilities", "[]CSIVolumeCapability" },
  { "RequestedTopologies", "?CSITopologyRequest" },
  { "MountOptions", "?CSIMountOptions" },
  { "Secrets", "map[string]", secret = true },
  { "Parameters", "map[string]" },
  { "Context", "map[string]" },
  { "CloneID", "string" },
  { "SnapshotID", "string" },
  { "ReadAllocs", "map[any]", doc = "The keys are the allocations' IDs." },
  { "WriteAllocs", "map[any]" },
  { "Allocations", "[]AllocListStub" },
  { "Claims", "[]CSIClaimStatus", omitempty = true },
})

schema.record("CSIVolumeExternalStub", {
  doc = "A volume as the storage provider lists it.",
  { "ExternalID", "string" },
  { "CapacityBytes", "int" },
  { "VolumeContext", "map[string]" },
  { "CloneID", "string" },
  { "SnapshotID", "string" },
  { "PublishedExternalNodeIDs", "[]string" },
  { "IsAbnormal", "bool" },
  { "Status", "string" },
})

schema.record("CSISnapshot", {
  { "ID", "string" },
  { "ExternalSourceVolumeID", "string" },
  { "SizeBytes", "int" },
  { "CreateTime", "int", doc = "Seconds since the epoch." },
  { "IsReady", "bool" },
  { "SourceVolumeID", "string" },
  { "PluginID", "string" },
  { "Name", "string" },
  { "Secrets", "map[string]", secret = true },
  { "Parameters", "map[string]" },
})
