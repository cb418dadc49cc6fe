--- A node: one client agent, what it offers, and what the servers know of it.
local schema = require("schema")
require("schema.csi_plugin")
require("schema.node_resources")

schema.record("DriverInfo", {
  doc = "Whether a task driver is usable on a node.",
  { "Attributes", "map[string]" },
  { "Detected", "bool" },
  { "Healthy", "bool" },
  { "HealthDescription", "string" },
  { "UpdateTime", "time" },
})

schema.record("NodeEvent", {
  doc = "Something that happened to a node.",
  { "Message", "string" },
  { "Subsystem", "string" },
  { "Details", "map[string]" },
  { "Timestamp", "time" },
  { "CreateIndex", "uint" },
})

schema.record("DrainSpec", {
  doc = "How an operator asks for a node to be emptied.",
  { "Deadline", "duration", doc = "Zero for none; negative stops everything at once." },
  { "IgnoreSystemJobs", "bool" },
  {
    "Overlap",
    "bool",
    omitempty = true,
    doc = "A service's copy stops only when its replacement is healthy.",
  },
})

schema.record("DrainStrategy", {
  doc = "A drain in progress.",
  { embed = "DrainSpec" },
  { "ForceDeadline", "time" },
  { "StartedAt", "time" },
})

schema.record("DrainMetadata", {
  doc = "The most recent drain of a node.",
  { "StartedAt", "time" },
  { "UpdatedAt", "time" },
  { "Status", "string", doc = "draining, complete or canceled." },
  { "AccessorID", "string" },
  { "Meta", "map[string]" },
})

schema.record("NodeHostVolume", {
  doc = "A directory of the host that jobs may mount.",
  { "Name", "string" },
  { "Path", "string" },
  { "ReadOnly", "bool" },
  { "ID", "string", doc = "Set for a dynamic host volume." },
})

schema.record("NodeHostNetwork", {
  doc = "A named set of the node's addresses.",
  { "Name", "string" },
  { "CIDR", "string" },
  { "Interface", "string" },
  { "ReservedPorts", "string" },
})

schema.record("Node", {
  doc = "A machine that runs allocations.",
  { "ID", "string" },
  { "SecretID", "string", secret = true, doc = "Proves to the servers that a caller is this node." },
  { "Datacenter", "string" },
  { "Name", "string" },
  { "CgroupParent", "string" },
  { "HTTPAddr", "string" },
  { "TLSEnabled", "bool" },
  { "Attributes", "map[string]", doc = "Fingerprinted facts, read as ${attr.NAME}." },
  { "NodeResources", "?NodeResources" },
  { "ReservedResources", "?NodeReservedResources" },
  { "Links", "map[string]" },
  { "Meta", "map[string]", doc = "The operator's labels, read as ${meta.NAME}." },
  { "NodeClass", "string" },
  { "NodePool", "string" },
  { "ComputedClass", "string", doc = "Equal for nodes that differ only in unique attributes." },
  { "Drain", "bool", doc = "Whether DrainStrategy is set." },
  { "DrainStrategy", "?DrainStrategy" },
  { "SchedulingEligibility", "string", doc = "eligible or ineligible." },
  { "Status", "string", doc = "initializing, ready, down or disconnected." },
  { "StatusDescription", "string" },
  { "StatusUpdatedAt", "int", doc = "Seconds since the epoch." },
  { "IdentitySigningKeyID", "string" },
  { "Events", "[]NodeEvent" },
  { "Drivers", "map[DriverInfo]" },
  { "CSIControllerPlugins", "map[CSIInfo]" },
  { "CSINodePlugins", "map[CSIInfo]" },
  { "HostVolumes", "map[NodeHostVolume]" },
  { "GCVolumesOnNodeGC", "bool" },
  { "HostNetworks", "map[NodeHostNetwork]" },
  { "LastDrain", "?DrainMetadata" },
  { "NodeMaxAllocs", "int", doc = "Zero for no limit." },
  { "LastMissedHeartbeatIndex", "uint" },
  { "LastAllocUpdateIndex", "uint" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})

schema.record("NodeStubFields", { { "OS", "bool" }, { "Resources", "bool" } })

schema.record("NodeListStub", {
  doc = "A node as lists show it.",
  { "Address", "string", doc = "The host part of HTTPAddr." },
  { "ID", "string" },
  { "Attributes", "map[string]", omitempty = true, doc = "os.name alone, with ?os=true." },
  { "Datacenter", "string" },
  { "Name", "string" },
  { "NodeClass", "string" },
  { "NodePool", "string" },
  { "Version", "string", doc = "The nomad.version attribute." },
  { "Drain", "bool" },
  { "SchedulingEligibility", "string" },
  { "Status", "string" },
  { "StatusDescription", "string" },
  { "Drivers", "map[DriverInfo]" },
  { "HostVolumes", "map[NodeHostVolume]" },
  { "NodeResources", "?NodeResources", omitempty = true, doc = "With ?resources=true." },
  { "ReservedResources", "?NodeReservedResources", omitempty = true, doc = "With ?resources=true." },
  { "LastDrain", "?DrainMetadata" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})
