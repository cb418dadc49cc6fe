--- Dynamic host volumes, and the claims that tie a group to them.
local schema = require("schema")
require("schema.allocation")

schema.record("HostVolumeCapability", { { "AttachmentMode", "string" }, { "AccessMode", "string" } })

schema.record("HostVolumeStub", {
  { "Namespace", "string" },
  { "ID", "string" },
  { "Name", "string", doc = "A job's `source`. It is unique on a node." },
  { "PluginID", "string" },
  { "NodePool", "string" },
  { "NodeID", "string" },
  { "CapacityBytes", "int" },
  { "State", "string", doc = "pending, ready or unavailable." },
  { "CreateIndex", "uint" },
  { "CreateTime", "int" },
  { "ModifyIndex", "uint" },
  { "ModifyTime", "int" },
})

schema.record("HostVolume", {
  { embed = "HostVolumeStub" },
  { "Constraints", "[]Constraint", omitempty = true },
  { "RequestedCapacityMinBytes", "int" },
  { "RequestedCapacityMaxBytes", "int" },
  { "RequestedCapabilities", "[]HostVolumeCapability" },
  { "Parameters", "map[string]", omitempty = true },
  { "HostPath", "string" },
  { "Allocations", "[]AllocListStub", omitempty = true, doc = "Those that use it." },
})

schema.record("StoredHostVolume", {
  { embed = "HostVolume" },
  { "Underway", "string", doc = "create, register or delete, until its node has answered." },
  { "Wanted", "?HostVolume", doc = "What a create or register that is underway will make of it." },
})

schema.record("TaskGroupHostVolumeClaim", {
  doc = "Ties a group that asks for a sticky volume to the one that it was given.",
  { "ID", "string" },
  { "Namespace", "string" },
  { "JobID", "string" },
  { "TaskGroupName", "string" },
  { "AllocID", "string", doc = "The last to be given the volume." },
  { "VolumeID", "string", doc = "Empty for a static volume." },
  { "VolumeName", "string" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})
