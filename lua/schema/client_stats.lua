--- Resource usage of a node and of its tasks.
local schema = require("schema")

schema.record("HostCPUStats", {
  doc = "One core, in percent of its time since the previous sample.",
  { "CPU", "string" },
  { "User", "float" },
  { "System", "float" },
  { "Idle", "float" },
  { "TotalPercent", "float" },
  { "TotalTicks", "float", doc = "MHz in use." },
})

schema.record("HostMemoryStats", {
  doc = "In bytes.",
  { "Total", "uint" },
  { "Available", "uint" },
  { "Used", "uint" },
  { "Free", "uint" },
})

schema.record("HostDiskStats", {
  doc = "One file system. Sizes are in bytes.",
  { "Device", "string" },
  { "Mountpoint", "string" },
  { "Size", "uint" },
  { "Used", "uint" },
  { "Available", "uint" },
  { "UsedPercent", "float" },
  { "InodesUsedPercent", "float" },
})

schema.record("HostStats", {
  { "Memory", "?HostMemoryStats" },
  { "CPU", "[]HostCPUStats" },
  { "DiskStats", "[]HostDiskStats" },
  { "AllocDirStats", "?HostDiskStats" },
  { "DeviceStats", "[]any" },
  { "Uptime", "uint", doc = "Seconds." },
  { "Timestamp", "int" },
  { "CPUTicksConsumed", "float", doc = "MHz in use over all cores." },
})

schema.record("MemoryStats", {
  doc = "In bytes.",
  { "RSS", "uint" },
  { "Cache", "uint" },
  { "Swap", "uint" },
  { "MappedFile", "uint" },
  { "Usage", "uint" },
  { "MaxUsage", "uint" },
  { "KernelUsage", "uint" },
  { "KernelMaxUsage", "uint" },
  { "Measured", "[]string", doc = "Which of these the driver knows." },
})

schema.record("CpuStats", {
  doc = "In percent of one core.",
  { "SystemMode", "float" },
  { "UserMode", "float" },
  { "TotalTicks", "float", doc = "MHz in use." },
  { "ThrottledPeriods", "uint" },
  { "ThrottledTime", "uint" },
  { "Percent", "float" },
  { "Measured", "[]string", doc = "Which of these the driver knows." },
})

schema.record("ResourceUsage", {
  { "MemoryStats", "?MemoryStats" },
  { "CpuStats", "?CpuStats" },
  { "DeviceStats", "[]any" },
})

schema.record("TaskResourceUsage", {
  { "ResourceUsage", "?ResourceUsage" },
  { "Timestamp", "int" },
  { "Pids", "map[ResourceUsage]" },
})

schema.record("AllocResourceUsage", {
  { "ResourceUsage", "?ResourceUsage", doc = "The sum over its tasks." },
  { "Tasks", "map[TaskResourceUsage]" },
  { "Timestamp", "int" },
})
