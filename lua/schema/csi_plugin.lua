--- What a node says of each CSI plugin that runs on it.
local schema = require("schema")

schema.record("CSITopology", { { "Segments", "map[string]" } })

schema.record("CSIControllerInfo", {
  { "SupportsCreateDelete", "bool" },
  { "SupportsAttachDetach", "bool" },
  { "SupportsListVolumes", "bool" },
  { "SupportsGetCapacity", "bool" },
  { "SupportsCreateDeleteSnapshot", "bool" },
  { "SupportsListSnapshots", "bool" },
  { "SupportsClone", "bool" },
  { "SupportsReadOnlyAttach", "bool" },
  { "SupportsExpand", "bool" },
  { "SupportsListVolumesAttachedNodes", "bool" },
  { "SupportsCondition", "bool" },
  { "SupportsGet", "bool" },
})

schema.record("CSINodeInfo", {
  { "ID", "string", doc = "The storage provider's name for the node." },
  { "MaxVolumes", "int" },
  { "AccessibleTopology", "?CSITopology" },
  { "RequiresNodeStageVolume", "bool" },
  { "SupportsStats", "bool" },
  { "SupportsExpand", "bool" },
  { "SupportsCondition", "bool" },
})

schema.record("CSIInfo", {
  { "PluginID", "string" },
  { "AllocID", "string" },
  { "Healthy", "bool" },
  { "HealthDescription", "string" },
  { "UpdateTime", "time" },
  { "Provider", "string" },
  { "ProviderVersion", "string" },
  { "RequiresControllerPlugin", "bool" },
  { "RequiresTopologies", "bool" },
  { "ControllerInfo", "?CSIControllerInfo", omitempty = true },
  { "NodeInfo", "?CSINodeInfo", omitempty = true },
})
