--- What a task or a group asks of a node. Allocations and nodes use some of these records too.
local record = require("schema.job.declare").record
require("schema.job.placement")

record("Port", {
  doc = "A port on the node, which tasks find in `NOMAD_PORT_<label>`.",
  key = "Label",
  { "Label", "string", label = true, omitempty = true },
  {
    "Value",
    "int",
    hcl = "static",
    omitempty = true,
    doc = "A fixed number. Without it, a free port is chosen.",
  },
  {
    "To",
    "int",
    hcl = "to",
    omitempty = true,
    doc = "Port inside the network namespace; -1 is the same number.",
  },
  {
    "HostNetwork",
    "string",
    hcl = "host_network",
    omitempty = true,
    doc = "Named network of the node to take it from.",
  },
  {
    "IgnoreCollision",
    "bool",
    hcl = "ignore_collision",
    omitempty = true,
    doc = "Share a static port with other allocations.",
  },
})

record("DNSConfig", {
  doc = "Name resolution for the tasks, in place of the node's.",
  { "Servers", "[]string", hcl = "servers", diff_as = "joined", keep_empty = true, doc = "Name servers." },
  {
    "Searches",
    "[]string",
    hcl = "searches",
    diff_as = "joined",
    keep_empty = true,
    doc = "Search domains.",
  },
  {
    "Options",
    "[]string",
    hcl = "options",
    diff_as = "joined",
    keep_empty = true,
    doc = "Resolver options.",
  },
})

record("CNIConfig", {
  doc = "Settings for CNI plugins.",
  {
    "Args",
    "map[string]",
    hcl = "args",
    diff = "",
    form = "attribute",
    keep_empty = true,
    doc = "Passed as `CNI_ARGS`.",
  },
})

record("NetworkResource", {
  doc = "The network and the ports of an allocation.",
  {
    "Mode",
    "string",
    hcl = "mode",
    omitempty = true,
    doc = "`host` (if not set), `bridge`, `none` or `cni/<name>`.",
  },
  {
    "Device",
    "string",
    hcl = "device",
    diff_as = "edits",
    doc = "Obsolete; has no effect.",
    omitempty = true,
  },
  {
    "CIDR",
    "string",
    hcl = "cidr",
    diff_as = "edits",
    doc = "Obsolete; has no effect.",
    omitempty = true,
    update = "in-place",
  },
  {
    "IP",
    "string",
    hcl = "ip",
    diff_as = "edits",
    doc = "Obsolete; has no effect.",
    omitempty = true,
    update = "in-place",
  },
  { "DNS", "?DNSConfig", hcl = "dns", omitempty = true },
  { "Ports", "[]Port", only = "file", hcl = "port" },
  {
    "ReservedPorts",
    "[]Port",
    hcl = "reserved_ports",
    omitempty = true,
    unordered = true,
    diff = "Static Port",
  },
  { "DynamicPorts", "[]Port", omitempty = true, unordered = true, diff = "Dynamic Port" },
  {
    "Hostname",
    "string",
    hcl = "hostname",
    omitempty = true,
    doc = "Host name inside the network namespace.",
  },
  {
    "MBits",
    "int",
    hcl = "mbits",
    diff_as = "edits",
    nullable = true,
    omitempty = true,
    doc = "Obsolete; has no effect.",
  },
  { "CNI", "?CNIConfig", hcl = "cni", omitempty = true, diff = "CNIConfig" },
})

record("RequestedDevice", {
  doc = "Hardware such as a GPU. The label is `type`, `vendor/type` or `vendor/type/model`.",
  key = "Name",
  { "Name", "string", label = true },
  { "Count", "uint", hcl = "count", nullable = true, default = 1, doc = "How many." },
  { "Constraints", "[]Constraint", hcl = "constraint", diff = "Constraint" },
  { "Affinities", "[]Affinity", hcl = "affinity", diff = "Affinity" },
})

record("NUMA", {
  doc = "How reserved cores relate to the machine's NUMA nodes.",
  {
    "Affinity",
    "string",
    hcl = "affinity",
    default = "none",
    doc = "Cores of one NUMA node: `none`, `prefer` or `require`.",
  },
  { "Devices", "[]string", hcl = "devices", doc = "Devices that must be on that NUMA node too." },
})

record("Resources", {
  doc = "What a node sets aside for the task.",
  nullable = true,
  { "CPU", "int", hcl = "cpu", default = 100, doc = "Processor time, in MHz." },
  { "Cores", "int", hcl = "cores", default = 0, doc = "Whole cores for this task alone, in place of `cpu`." },
  { "MemoryMB", "int", hcl = "memory", default = 300, doc = "Memory, in MiB." },
  {
    "MemoryMaxMB",
    "int",
    hcl = "memory_max",
    doc = "How far it may exceed that while the node has room; -1 is no limit.",
  },
  { "DiskMB", "int", hcl = "disk", doc = "Obsolete; see `ephemeral_disk`." },
  { "Networks", "[]NetworkResource", hcl = "network", diff = "Network", doc = "Obsolete; use the group's." },
  { "Devices", "[]RequestedDevice", hcl = "device", diff = "Device" },
  { "NUMA", "?NUMA", hcl = "numa" },
  { "SecretsMB", "int", hcl = "secrets", doc = "Size of the `secrets` directory, in MiB." },
  { "IOPS", "int", hcl = "iops", update = "in-place", doc = "Obsolete; has no effect." },
})
