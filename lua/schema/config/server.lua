--- The `server` and `autopilot` blocks.
local SECOND = require("util.duration").SECOND
local declare = require("schema.config.declare")

local duration, record = declare.duration, declare.record

---@param key string
---@return string?
local function check_gossip_key(key)
  local bytes = require("schema").type("bytes"):from_json(require("json").encode(key))
  local fits = bytes and (#bytes == 16 or #bytes == 24 or #bytes == 32)
  return not fits and "it must be 16, 24 or 32 bytes in base64" or nil
end

-- stylua: ignore start
record("ServerConfig", {
  strict = true,
  { "Enabled", "bool", "Keep the cluster's state, and schedule." },
  { "BootstrapExpect", "int", "Servers to wait for before the first election.", min = 0 },
  { "DataDir", "string", "Where the server keeps its state. If not set, `server` in the agent's `data_dir`." },
  { "AuthoritativeRegion", "string", "The region from which policies and namespaces are copied." },
  { "EncryptKey", "string", "The key for gossip.", hcl = "encrypt", json = false, secret = true, check = check_gossip_key },
  { "ServerJoin", "ServerJoinConfig", "Other servers to join." },
  { "RetryJoin", "[]string", "The older place of `server_join.retry_join`.", append = true },
  { "RetryInterval", "duration", "The older place of `server_join.retry_interval`." },
  { "RetryMaxAttempts", "int", "The older place of `server_join.retry_max`.", hcl = "retry_max" },
  { "StartJoin", "[]string", "The older place of `server_join.start_join`.", append = true },
  { "RejoinAfterLeave", "bool", "Join the cluster again at start, even after leaving it." },
  { "NumSchedulers", "?int", "Scheduler threads, from 0 to the number of CPUs. If not set, one for each CPU." },
  { "NumAPILoops", "?int", "Drover's own: the most threads that answer HTTP. If not set, one for each CPU.", hcl = "num_api_loops", min = 1, json = false },
  { "EnabledSchedulers", "[]string", "The job types that this server schedules. If not set, all.", append = true },
  { "DefaultSchedulerConfig", "?DefaultSchedulerConfig", "The scheduler's settings in a new cluster." },
  { "PlanRejectionTracker", "PlanRejectionConfig", "Makes a node ineligible if its plans keep failing." },
  { "HeartbeatGrace", "duration", "How late a heartbeat may be. If not set, 10s." },
  { "MinHeartbeatTTL", "duration", "The least time between a node's heartbeats. If not set, 10s." },
  { "FailoverHeartbeatTTL", "duration", "Time that nodes get to find a new leader. If not set, 5m." },
  { "MaxHeartbeatsPerSecond", "float", "The rate at which heartbeats are spread out. If not set, 50." },
  { "JobDefaultPriority", "?int", "The priority of a job that gives none. If not set, 50.", min = 50, max = 32766 },
  { "JobMaxPriority", "?int", "The highest priority. If not set, 100.", min = 100, max = 32766 },
  { "JobMaxCount", "?int", "The most allocations in a job; 0 is no limit. If not set, 50000.", min = 0 },
  { "JobMaxSourceSize", "?string", "The largest job file that is kept with its job.", default = "1M", check = declare.size },
  { "JobTrackedVersions", "?int", "Versions of a job to keep.", default = 6, min = 1 },
  { "JobGCInterval", "string", "Time between collections of jobs.", check = duration },
  { "JobGCThreshold", "string", "Age at which a finished job is collected.", check = duration },
  { "NodeGCThreshold", "string", "The same for a node that is down.", check = duration },
  { "EvalGCThreshold", "string", "The same for an evaluation.", check = duration },
  { "BatchEvalGCThreshold", "string", "The same for a batch job's evaluation.", check = duration },
  { "DeploymentGCThreshold", "string", "The same for a deployment.", check = duration },
  { "ACLTokenGCThreshold", "string", "The same for an expired token.", check = duration },
  { "CSIPluginGCThreshold", "string", "The same for an unused CSI plugin.", check = duration },
  { "CSIVolumeClaimGCThreshold", "string", "The same for a claim on a CSI volume.", check = duration },
  { "CSIVolumeClaimGCInterval", "string", "Time between collections of such claims.", check = duration },
  { "RootKeyGCThreshold", "string", "Age at which a retired root key is collected.", check = duration },
  { "RootKeyGCInterval", "string", "Time between collections of root keys.", check = duration },
  { "RootKeyRotationThreshold", "string", "Age at which the root key is replaced.", check = duration },
  { "DeploymentQueryRateLimit", "float", "Reads a second for watching deployments.", hcl = "deploy_query_rate_limit" },
  { "EnableEventBroker", "?bool", "Record events, for streams and sinks.", default = true },
  { "EventBufferSize", "?int", "How many past writes a stream that names no index starts with.", default = 100, min = 0 },
  { "Events", "EventsConfig", "Drover's own: how many events are kept, and where sinks write.", json = false },
  { "Snapshots", "SnapshotsConfig", "Drover's own: snapshots that the leader takes on a schedule.", json = false },
  { "Search", "SearchConfig", "Limits on fuzzy search." },
  { "OIDCIssuer", "string", "The issuer's URL in workload identities." },
  { "ClientIntroduction", "ClientIntroductionConfig", "Tokens that new nodes must show." },
  { "RaftProtocol", "int", "Nomad's Raft version.", default = 3 },
  { "RaftMultiplier", "?int", "Stretches Raft's timeouts.", min = 1, max = 10 },
  { "RaftSnapshotThreshold", "?int", "The least growth of the log between snapshots, in entries of 2 KiB. If not set, 8192.", min = 1, max = 1 << 32 },
  { "RaftSnapshotInterval", "?string", "Time between checks for that.", check = duration },
  { "RaftTrailingLogs", "?int", "Entries to keep after a snapshot. If not set, 8192.", min = 1 },
  { "RaftBoltConfig", "?RaftBoltConfig", "Tuning of Nomad's log store.", hcl = "raft_boltdb" },
  { "NonVotingServer", "bool", "Follow the log without voting." },
  { "RedundancyZone", "string", "The server's zone, for autopilot." },
  { "UpgradeVersion", "string", "The version that autopilot takes this server for." },
  { "StartTimeout", "string", "Time for the server to start.", check = duration },
  { "LicensePath", "string", "Nomad's licence file." },
  { "ProtocolVersion", "int", "Obsolete.", json = false },
  { "LogFile", "string", "A file for the server's own log." },
})

record("DefaultSchedulerConfig", {
  { "SchedulerAlgorithm", "string", "Fill nodes, or level them.", default = "binpack", choices = { "binpack", "spread" } },
  { "MemoryOversubscriptionEnabled", "bool", "Honour `memory_max`." },
  { "RejectJobRegistration", "bool", "Refuse new jobs." },
  { "PauseEvalBroker", "bool", "Schedule nothing." },
  { "PreemptionConfig", "DefaultPreemptionConfig", "Which job types may evict those of lower priority." },
})

record("DefaultPreemptionConfig", {
  { "ServiceSchedulerEnabled", "bool", "Service jobs." },
  { "BatchSchedulerEnabled", "bool", "Batch jobs." },
  { "SystemSchedulerEnabled", "bool", "System jobs." },
  { "SysBatchSchedulerEnabled", "bool", "System batch jobs.", hcl = "sysbatch_scheduler_enabled" },
})

record("PlanRejectionConfig", {
  strict = true,
  { "Enabled", "?bool", "Count failed plans.", default = false },
  { "NodeThreshold", "int", "How many are too many.", default = 100 },
  { "NodeWindow", "duration", "Over how long they are counted.", default = 300 * SECOND },
})

record("SnapshotsConfig", {
  strict = true,
  { "Enabled", "?bool", "Take them while this server leads." },
  { "Interval", "duration", "Time between them.", default = 3600 * SECOND, min = SECOND },
  { "Retain", "?int", "How many to keep in the directory; 0 keeps all.", default = 30, min = 0 },
  { "Path", "string", "The directory. If not set, `backups` in the server's data directory.", check = declare.absolute },
  { "Prefix", "string", "What their names start with.", default = "drover", check = declare.word },
})

record("EventsConfig", {
  strict = true,
  { "Retention", "?string", "Stored size of the latest events, which are kept for streams.", default = "16MiB", check = declare.size },
  { "SinkBacklog", "?string", "The most that is kept for a sink that is behind.", default = "256MiB", check = declare.size },
  { "SinkDir", "string", "Where file sinks write. If not set, `sinks` in the server's data directory.", check = declare.absolute },
})

record("SearchConfig", {
  { "FuzzyEnabled", "?bool", "Serve it.", default = true },
  { "LimitQuery", "int", "Objects to search.", default = 20 },
  { "LimitResults", "int", "Results to return.", default = 100 },
  { "MinTermLength", "int", "The shortest term.", default = 2 },
})

record("ClientIntroductionConfig", {
  strict = true,
  { "Enforcement", "string", "For a node without one; `warn` if not set.", choices = { "none", "warn", "strict" } },
  { "DefaultIdentityTTL", "duration", "A token's usual lifetime. If not set, 5m." },
  { "MaxIdentityTTL", "duration", "Its longest. If not set, 30m." },
})

record("RaftBoltConfig", {
  { "NoFreelistSync", "bool", "Do not write the list of free pages." },
})

record("AutopilotSettings", {
  strict = true,
  { "CleanupDeadServers", "?bool", "Remove dead servers when new ones join." },
  { "LastContactThreshold", "duration", "Silence after which a server is unhealthy.", default = SECOND // 5 },
  { "MaxTrailingLogs", "int", "Entries by which a healthy server may lag.", default = 250, min = 0 },
  { "MinQuorum", "int", "Servers below which none is removed.", min = 0 },
  { "ServerStabilizationTime", "duration", "Time that a server must be healthy before it votes.", default = 10 * SECOND },
  { "EnableRedundancyZones", "?bool", "Keep one voter in each zone." },
  { "DisableUpgradeMigration", "?bool", "Do not move votes to newer servers." },
  { "EnableCustomUpgrades", "?bool", "Go by `upgrade_version`." },
})
-- stylua: ignore end
