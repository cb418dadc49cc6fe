--- What a node has to offer, and what its operator holds back.
local schema = require("schema")
require("schema.job")

schema.record("NodeCpuResources", {
  { "CpuShares", "int", doc = "MHz over all cores." },
  { "TotalCpuCores", "uint" },
  { "ReservableCpuCores", "[]uint" },
})

schema.record("NodeCore", {
  doc = "One logical processor. Speeds are in MHz.",
  { "SocketID", "uint" },
  { "NodeID", "uint", doc = "Its NUMA node." },
  { "ID", "uint" },
  { "Grade", "bool", doc = "True for a performance core, false for an efficiency core." },
  { "Disable", "bool" },
  { "BaseSpeed", "uint" },
  { "MaxSpeed", "uint" },
  { "GuessSpeed", "uint" },
})

schema.record("NodeTopology", {
  { "Nodes", "[]uint", doc = "NUMA node IDs. Nomad's clients send them as a string of bytes." },
  { "Distances", "[]bytes" },
  { "Cores", "[]NodeCore" },
  { "BusAssociativity", "map[uint]", json = false },
  { "OverrideTotalCompute", "uint", doc = "cpu_total_compute, if it is set." },
  { "OverrideWitholdCompute", "uint", doc = "Reserved MHz." },
})

schema.record("NodeProcessorResources", { { "Topology", "?NodeTopology" } })
schema.record("NodeMemoryResources", { { "MemoryMB", "int" } })
schema.record("NodeDiskResources", { { "DiskMB", "int" } })

schema.record("NodeNetworkAddress", {
  { "Family", "string", doc = "ipv4 or ipv6." },
  { "Alias", "string", doc = "The host network that the address belongs to." },
  { "Address", "string" },
  { "ReservedPorts", "string" },
  { "Gateway", "string" },
})

schema.record("NodeNetworkResource", {
  doc = "A network interface and the addresses on which ports are given out.",
  { "Mode", "string" },
  { "Device", "string" },
  { "MacAddress", "string" },
  { "Speed", "int", doc = "Mbit/s." },
  { "Addresses", "[]NodeNetworkAddress" },
})

schema.record("DeviceAttribute", {
  doc = "A typed fact about a device; one of the values is set.",
  { "Float", "?float" },
  { "Int", "?int" },
  { "String", "?string" },
  { "Bool", "?bool" },
  { "Unit", "string" },
})

schema.record("NodeDeviceLocality", { { "PciBusID", "string" } })

schema.record("NodeDevice", {
  { "ID", "string" },
  { "Healthy", "bool" },
  { "HealthDescription", "string" },
  { "Locality", "?NodeDeviceLocality" },
})

schema.record("NodeDeviceResource", {
  doc = "Devices of one model.",
  { "Vendor", "string" },
  { "Type", "string" },
  { "Name", "string" },
  { "Instances", "[]NodeDevice" },
  { "Attributes", "map[DeviceAttribute]" },
})

schema.record("NodeResources", {
  doc = "Everything that a node has, before reservations.",
  { "Cpu", "NodeCpuResources" },
  { "Processors", "NodeProcessorResources" },
  { "Memory", "NodeMemoryResources" },
  { "Disk", "NodeDiskResources" },
  { "Devices", "[]NodeDeviceResource" },
  { "NodeNetworks", "[]NodeNetworkResource" },
  { "Networks", "[]NetworkResource" },
  { "MinDynamicPort", "int" },
  { "MaxDynamicPort", "int" },
})

schema.record("NodeReservedCpuResources", {
  { "CpuShares", "int" },
  { "ReservedCpuCores", "[]uint" },
})

schema.record("NodeReservedNetworkResources", {
  { "ReservedHostPorts", "string", doc = "Ports and ranges, such as 22,80-82." },
})

schema.record("NodeReservedResources", {
  doc = "What is never given to allocations.",
  { "Cpu", "NodeReservedCpuResources" },
  { "Memory", "NodeMemoryResources" },
  { "Disk", "NodeDiskResources" },
  { "Networks", "NodeReservedNetworkResources" },
})
