--- What a client keeps on its disk.
local schema = require("schema")
require("schema.allocation")

schema.record("ClientSignedIdentity", {
  doc = "Its times are by this machine's clock, which may differ from the servers'.",
  { "JWT", "string" },
  { "RenewAt", "time", doc = "Unset if it never expires." },
  { "ExpiresAt", "time" },
})

schema.record("ClientVaultToken", {
  { "Token", "string" },
  { "Term", "duration", doc = "How long it was first given for. Unset if it is not renewed." },
})

schema.record("ClientTask", {
  doc = "A task's progress. It is saved whole, so the run number and the outcome always agree.",
  { "State", "TaskState" },
  { "Run", "uint", doc = "The number of the run that is going on, or else of the next one." },
  { "Launched", "bool", doc = "It has started, so its lifecycle hook holds it back no longer." },
  { "Restarting", "bool", doc = "A restart is ending the current run." },
  { "Faulty", "bool", doc = "That restart is for a fault, and counts against the restart policy." },
  { "Killing", "bool", doc = "It is being stopped for good." },
  {
    "OutdatedRun",
    "?uint",
    doc = "A run that is to restart for its templates, when its allocation has a turn.",
  },
  { "NotBefore", "time", doc = "When the restart delay ends." },
  { "WindowStart", "time", doc = "When the restart policy's current interval began." },
  { "Fetched", "uint", doc = "How many of its artifacts are in place." },
  { "Attempts", "uint", doc = "Restarts within that interval." },
  { "Identities", "map[ClientSignedIdentity]", doc = "Those besides the default one, by name." },
  { "Vault", "?ClientVaultToken" },
})

schema.record("ClientTurn", {
  doc = "An allocation's part in a rolling restart, until the servers know that it is done.",
  { "Ticket", "string" },
  { "Status", "string", doc = "waiting, restarting, unhealthy or done." },
  { "Since", "time" },
})

schema.record("ClientAllocState", {
  { "Tasks", "map[ClientTask]" },
  { "DeploymentID", "string", doc = "The deployment that Health was decided for." },
  { "Health", "?AllocDeploymentStatus" },
  { "Network", "?AllocNetworkStatus", doc = "Its own address, if it has one." },
  { "Prepared", "bool", doc = "The allocations that it replaces have ended, and their data is moved." },
  { "CutOff", "bool", doc = "The servers were out of reach for longer than its group allows." },
  { "Collected", "bool", doc = "Its directory has been removed." },
  { "Turn", "?ClientTurn" },
  { "ConsulTokens", "map[ClientConsulToken]", doc = "Of its tasks and services." },
})

schema.record("ClientConsulToken", {
  { "Secret", "string", secret = true },
  { "Cluster", "string" },
  { "Grants", "string", doc = "A digest of what it may do." },
})

schema.record("ClientNetwork", {
  doc = "An allocation's place in a CNI network.",
  { "ID", "string" },
  { "Namespace", "string", doc = "The path of its network namespace." },
  { "Number", "uint", doc = "That namespace's inode." },
  { "Boot", "string", doc = "The ID of the boot in which it was made." },
  { "Path", "string", doc = "CNI_PATH." },
  { "Args", "string", doc = "CNI_ARGS." },
  { "Plugins", "[]string", doc = "Each one's configuration, as JSON." },
  { "Result", "string", doc = "Of the last plugin that succeeded, as JSON." },
  { "Complete", "bool", doc = "All have succeeded." },
})

schema.record("ClientCSITarget", {
  { "Name", "string" },
  { "AccessMode", "string" },
  { "AttachmentMode", "string" },
  { "Published", "bool", doc = "The plugin has said so. Without this it may be, or not." },
})

schema.record("ClientCSIMount", {
  doc = "One allocation's use of one CSI volume. It holds no secret.",
  { "AllocID", "string" },
  { "Namespace", "string" },
  { "VolumeID", "string" },
  { "ExternalID", "string" },
  { "PluginID", "string" },
  { "Mode", "int", doc = "Of its claim." },
  { "Directory", "string", doc = "The plugin's, on the host." },
  { "Staged", "bool", doc = "The plugin stages volumes." },
  { "Targets", "[]ClientCSITarget" },
  { "Boot", "string", doc = "The ID of the boot in which they were published." },
})

schema.record("ClientIdentity", {
  { "ID", "string" },
  { "SecretID", "string" },
  { "JWT", "string", doc = "The last one that the servers signed for the node." },
})

schema.record("ClientMeta", {
  { "Set", "map[string]" },
  { "Unset", "[]string", doc = "Keys of the configuration that are hidden." },
})

schema.record("HostVolumeOrder", {
  doc = "What a server says of a dynamic host volume.",
  { "ID", "string" },
  { "Name", "string" },
  { "NodeID", "string" },
  { "PluginID", "string", doc = "Empty for one that was registered." },
  { "RequestedCapacityMinBytes", "int" },
  { "RequestedCapacityMaxBytes", "int" },
  { "Parameters", "map[string]" },
  { "HostPath", "string" },
  { "CapacityBytes", "int" },
})

schema.record("ClientVolume", { { embed = "HostVolumeOrder" }, { "Namespace", "string" } })
