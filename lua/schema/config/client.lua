--- The `client` block.
local MINUTE = require("util.duration").MINUTE
local declare = require("schema.config.declare")

local absolute, duration, record, size = declare.absolute, declare.duration, declare.record, declare.size

---@param name string
---@return string?
local function check_pool(name)
  if name == "all" then
    return 'no node can join the node pool "all"'
  end
  return (#name > 128 or name:find("[^%w_-]")) and 'it must be at most 128 letters, digits, "-" and "_"'
    or nil
end

-- stylua: ignore start
record("ClientConfig", {
  strict = true,
  { "Enabled", "bool", "Run tasks on this machine." },
  { "Servers", "[]string", "RPC addresses of servers.", append = true },
  { "ServerJoin", "ServerJoinConfig", "Another way to name servers." },
  { "StateDir", "string", "Where the client keeps its state. If not set, `client` in `data_dir`.", check = absolute },
  { "AllocDir", "string", "Where allocations live. If not set, `alloc` in `data_dir`.", check = absolute },
  { "AllocMountsDir", "string", "Where task directories are mounted for drivers that unveil paths.", check = absolute },
  { "NodeClass", "string", "A label by which jobs can pick nodes." },
  { "NodePool", "string", "The node pool to join.", default = "default", check = check_pool },
  { "Meta", "map[string]", "What jobs see as `${meta.KEY}`." },
  { "Options", "map[string]", "Lists of allowed drivers, users, variables and fingerprints, and older driver settings." },
  { "NodeMaxAllocs", "int", "The most allocations to run at once; 0 is no limit.", min = 0 },
  { "CpuCompute", "int", "MHz of CPU, in place of what is detected.", hcl = "cpu_total_compute" },
  { "CpuDisableDmidecode", "bool", "Do not run dmidecode to find the CPU's speed." },
  { "MemoryMB", "int", "MiB of memory, in place of what is detected.", hcl = "memory_total_mb" },
  { "DiskTotalMB", "int", "MiB of disk, in place of what is detected." },
  { "DiskFreeMB", "int", "Obsolete: use `reserved.disk`." },
  { "ReservableCores", "string", "Cores that tasks may reserve, such as `0-3,8`.", check = declare.ranges },
  { "Reserved", "ReservedConfig", "What is kept back for the system." },
  { "NetworkInterface", "string", "The interface whose addresses tasks get, or a template. If not set, that of the default route." },
  { "NetworkSpeed", "int", "Its speed in Mbit/s, in place of what is detected." },
  { "PreferredAddressFamily", "string", "The kind of address to prefer.", choices = { "ipv4", "ipv6" } },
  { "MinDynamicPort", "int", "The lowest dynamic port.", default = 20000, min = 0, max = 65535 },
  { "MaxDynamicPort", "int", "The highest dynamic port.", default = 32000, min = 0, max = 65535 },
  { "ClientMinPort", "int", "The lowest port for plugins on Windows.", default = 14000 },
  { "ClientMaxPort", "int", "The highest port for plugins on Windows.", default = 14512 },
  { "HostNetworks", "[]HostNetworkConfig", "A named set of addresses on which jobs can ask for ports.", hcl = "host_network", append = true },
  { "BindWildcardDefaultHostNetwork", "?bool", "Without a `host_network`, map ports on every address.", default = true },
  { "MaxKillTimeout", "string", "The longest `kill_timeout` that a task gets.", default = "30s", check = duration },
  { "DisableRemoteExec", "bool", "Refuse `alloc exec`." },
  { "NoHostUUID", "?bool", "Make up the node's ID, and do not take it from the machine.", default = true },
  { "GCInterval", "duration", "Time between collections of finished allocations.", default = MINUTE },
  { "GCDiskUsageThreshold", "float", "Percentage of the disk above which they are collected.", default = 80 },
  { "GCInodeUsageThreshold", "float", "The same for inodes.", default = 70 },
  { "GCMaxAllocs", "int", "Number of allocations above which finished ones are collected.", default = 50 },
  { "GCParallelDestroys", "int", "How many are removed at once.", default = 2 },
  { "GCVolumesOnNodeGC", "bool", "Forget the node's dynamic volumes when the node is collected." },
  { "Drain", "?DrainOnShutdownConfig", "Drain the node when the agent leaves.", hcl = "drain_on_shutdown" },
  { "ChrootEnv", "map[string]", "Host paths that the `exec` and `java` drivers show to tasks, and where." },
  { "CgroupParent", "string", "The cgroup under which tasks run." },
  { "Users", "UsersConfig", "IDs for dynamic workload users." },
  { "CNIPath", "string", "Directories of CNI plugins.", default = "/opt/cni/bin:/usr/libexec/cni" },
  { "CNIConfigDir", "string", "Directory of CNI networks.", default = "/opt/cni/config" },
  { "BridgeNetworkName", "string", "Name of the bridge." },
  { "BridgeNetworkSubnet", "string", "Its IPv4 network.", check = declare.network },
  { "BridgeNetworkSubnetIPv6", "string", "Its IPv6 network.", hcl = "bridge_network_subnet_ipv6", check = declare.network },
  { "BridgeNetworkHairpinMode", "bool", "Let an allocation reach itself through the host's ports." },
  { "HostVolumes", "[]HostVolumeConfig", "A host path that jobs can mount.", hcl = "host_volume", key = "Name" },
  { "HostVolumesDir", "string", "Where dynamic host volumes are made.", check = absolute },
  { "HostVolumePluginDir", "string", "Where their plugins are.", check = absolute },
  { "CommonPluginDir", "string", "Where plugins for secrets are." },
  { "NomadServiceDiscovery", "?bool", "Register services with the servers.", default = true },
  { "Fingerprinters", "[]FingerprintConfig", "Retries of a cloud fingerprint.", hcl = "fingerprint", key = "Name", merge = true },
  { "Artifact", "ArtifactConfig", "Limits on downloads." },
  { "TemplateConfig", "TemplateConfig", "Limits and timings of templates.", hcl = "template" },
  { "LogFile", "string", "A file for the client's own log." },
  { "IntroToken", "string", "The token with which a new node introduces itself.", hcl = false, secret = true },
})

record("ReservedConfig", {
  strict = true,
  { "CPU", "int", "MHz." },
  { "Cores", "string", "Cores, such as `0-1`.", check = declare.ranges },
  { "MemoryMB", "int", "MiB of memory.", hcl = "memory" },
  { "DiskMB", "int", "MiB of disk.", hcl = "disk" },
  { "ReservedPorts", "string", "Ports, such as `22,8500-8600`.", check = declare.ports },
})

record("HostNetworkConfig", {
  { "Name", "string", label = true },
  { "CIDR", "string", "Take the addresses in this network." },
  { "Interface", "string", "Take the addresses of this interface; may be a template." },
  { "ReservedPorts", "string", "Ports that are kept back on them.", check = declare.ports },
})

record("HostVolumeConfig", {
  { "Name", "string", label = true },
  { "Path", "string", "The path on the host.", required = true },
  { "ReadOnly", "bool", "Never mount it for writing." },
  { "ID", "string", hcl = false },
})

record("DrainOnShutdownConfig", {
  { "Deadline", "?string", "Time after which what is left is stopped.", check = duration },
  { "Force", "?bool", "Stop everything at once." },
  { "IgnoreSystemJobs", "?bool", "Leave system jobs running." },
})

record("UsersConfig", {
  { "MinDynamicUser", "?int", "The lowest ID.", hcl = "dynamic_user_min", default = 80000, min = -1 },
  { "MaxDynamicUser", "?int", "The highest ID.", hcl = "dynamic_user_max", default = 89999, min = -1 },
})

record("FingerprintConfig", {
  { "Name", "string", label = true },
  { "RetryAttempts", "int", "Tries after the first; -1 is no limit.", min = -1 },
  { "RetryInterval", "duration", "Time between them.", min = 0 },
  { "ExitOnFailure", "?bool", "Stop the agent if all fail." },
})

record("ArtifactConfig", {
  { "HTTPReadTimeout", "?string", "Time for an HTTP download.", default = "30m", check = duration },
  { "HTTPMaxSize", "?string", "Size of an HTTP download.", default = "100GB", check = size },
  { "GCSTimeout", "?string", "Time for a download from Google Cloud Storage.", default = "30m", check = duration },
  { "GitTimeout", "?string", "Time for Git.", default = "30m", check = duration },
  { "HgTimeout", "?string", "Time for Mercurial.", default = "30m", check = duration },
  { "S3Timeout", "?string", "Time for a download from S3.", hcl = "s3_timeout", default = "30m", check = duration },
  { "DecompressionSizeLimit", "?string", "Size of an unpacked archive.", default = "100GB", check = size },
  { "DecompressionFileCountLimit", "?int", "Files in an archive.", default = 4096, min = 0 },
  { "DisableArtifactInspection", "?bool", "Do not look for links that lead out of a download.", default = false },
  { "DisableFilesystemIsolation", "?bool", "Do not confine the downloader.", default = false },
  { "FilesystemIsolationExtraPaths", "[]string", "More paths that it may use." },
  { "SetEnvironmentVariables", "?string", "Variables that it inherits, with commas between them.", default = "" },
})

record("TemplateConfig", {
  { "FunctionDenylist", "[]string", "Functions that templates cannot call.", default = { "executeTemplate", "plugin", "writeToFile" } },
  { "FunctionBlacklist", "[]string", "The older name of `function_denylist`." },
  { "DisableSandbox", "bool", "Let templates read any file.", hcl = "disable_file_sandbox" },
  { "MaxStale", "?duration", "How old an answer may be.", default = 87600 * 60 * MINUTE },
  { "BlockQueryWaitTime", "?duration", "Length of a blocking query.", hcl = "block_query_wait", default = 5 * MINUTE },
  { "Wait", "?TemplateWaitConfig", "Quiet time before rendering.", default = { Min = MINUTE // 12, Max = 4 * MINUTE } },
  { "WaitBounds", "?TemplateWaitConfig", "Bounds on a job's own `wait`." },
  { "ConsulRetry", "TemplateRetryConfig", "Retries of Consul." },
  { "VaultRetry", "TemplateRetryConfig", "Retries of Vault." },
  { "NomadRetry", "TemplateRetryConfig", "Retries of the servers." },
})

record("TemplateWaitConfig", {
  { "Min", "?duration", "The least." },
  { "Max", "?duration", "The most." },
})

record("TemplateRetryConfig", {
  { "Attempts", "?int", "Tries; 0 is no limit.", default = 12 },
  { "Backoff", "?duration", "The first pause, which doubles.", default = MINUTE // 240 },
  { "MaxBackoff", "?duration", "The longest pause.", default = MINUTE },
})
-- stylua: ignore end
