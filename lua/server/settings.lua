--- What the server makes of the agent's configuration. Its threads are given this, as JSON.
local duration = require("util.duration")
local size = require("util.size")
local sys = require("core.sys")

local SECOND, MINUTE, HOUR = duration.SECOND, duration.MINUTE, duration.HOUR

---@class server.Settings: jobspec.Settings
---@field region string
---@field authority string? the authoritative region, unless that is this one
---@field acl boolean
---@field token_lifetime { least: integer, most: integer }
---@field issuer string of identities; may be empty
---@field max_priority integer
---@field max_count integer
---@field vaults table<string, config.Vault>
---@field max_source integer bytes
---@field tracked_versions integer
---@field schedulers integer
---@field scheduler table the SchedulerConfiguration of a new cluster
---@field heartbeat { least: integer, grace: integer, failover: integer, rate: number }
---@field autopilot table the AutopilotConfig of a new cluster
---@field search table a SearchConfig
---@field root_keys { rotation: integer, gc_threshold: integer, gc_interval: integer }
---@field events { replay: integer, retention: integer, backlog: integer }? nil if none are recorded
---@field start_timeout integer
---@field gc_interval integer
---@field gc table<string, integer> the age at which each kind is collected

---@param given number|string a number, or a duration's text
---@param default number
---@return any
local function or_default(given, default)
  local value = type(given) == "string" and duration.parse(given) or tonumber(given) or 0
  return value > 0 and value or default
end

---@param blocks table[] ConsulConfigs
---@return table?
local function consul_identities(blocks)
  local found = {}
  for _, block in ipairs(blocks) do
    if block.ServiceIdentity or block.TaskIdentity then
      found[block.Name] = { service = block.ServiceIdentity, task = block.TaskIdentity }
    end
  end
  return next(found) and found
end

---@param config table an AgentConfig
---@return server.Settings
return function(config)
  local server = config.Server
  local retention = assert(size.parse(server.Events.Retention))
  return {
    region = config.Region,
    authority = server.AuthoritativeRegion ~= ""
        and server.AuthoritativeRegion ~= config.Region
        and server.AuthoritativeRegion
      or nil,
    acl = config.ACL.Enabled,
    token_lifetime = {
      least = or_default(config.ACL.TokenMinExpirationTTL, MINUTE),
      most = or_default(config.ACL.TokenMaxExpirationTTL, 24 * HOUR),
    },
    issuer = server.OIDCIssuer,
    default_priority = server.JobDefaultPriority or 50,
    max_priority = server.JobMaxPriority or 100,
    max_count = server.JobMaxCount or 50000,
    consul_identities = consul_identities(config.Consuls),
    vaults = require("config.vaults")(config),
    max_source = assert(size.parse(server.JobMaxSourceSize)),
    tracked_versions = server.JobTrackedVersions,
    schedulers = server.NumSchedulers or sys.cpus(),
    scheduler = server.DefaultSchedulerConfig
      or { SchedulerAlgorithm = "binpack", PreemptionConfig = { SystemSchedulerEnabled = true } },
    heartbeat = {
      least = or_default(server.MinHeartbeatTTL, 10 * SECOND),
      grace = or_default(server.HeartbeatGrace, 10 * SECOND),
      failover = or_default(server.FailoverHeartbeatTTL, 5 * MINUTE),
      rate = or_default(server.MaxHeartbeatsPerSecond, 50),
    },
    autopilot = {
      CleanupDeadServers = config.Autopilot.CleanupDeadServers ~= false,
      LastContactThreshold = config.Autopilot.LastContactThreshold,
      MaxTrailingLogs = config.Autopilot.MaxTrailingLogs,
      MinQuorum = config.Autopilot.MinQuorum,
      ServerStabilizationTime = config.Autopilot.ServerStabilizationTime,
    },
    search = server.Search,
    root_keys = {
      rotation = or_default(server.RootKeyRotationThreshold, 720 * HOUR),
      gc_threshold = or_default(server.RootKeyGCThreshold, HOUR),
      gc_interval = or_default(server.RootKeyGCInterval, 10 * MINUTE),
    },
    events = server.EnableEventBroker and {
      replay = server.EventBufferSize,
      retention = retention,
      backlog = math.max(retention, (assert(size.parse(server.Events.SinkBacklog)))),
    } or nil,
    start_timeout = or_default(server.StartTimeout, 30 * SECOND),
    gc_interval = or_default(server.JobGCInterval, 5 * MINUTE),
    gc = {
      job = or_default(server.JobGCThreshold, 4 * HOUR),
      node = or_default(server.NodeGCThreshold, 24 * HOUR),
      eval = or_default(server.EvalGCThreshold, HOUR),
      csi_plugin = or_default(server.CSIPluginGCThreshold, HOUR),
      token = or_default(server.ACLTokenGCThreshold, HOUR),
      batch_eval = or_default(server.BatchEvalGCThreshold, 24 * HOUR),
      deployment = or_default(server.DeploymentGCThreshold, HOUR),
    },
  }
end
