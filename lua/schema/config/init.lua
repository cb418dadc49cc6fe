--- The agent's configuration, with the names and shapes of `GET /v1/agent/self`.
local SECOND = require("util.duration").SECOND
local declare = require("schema.config.declare")

require("schema.config.client")
require("schema.config.integrations")
require("schema.config.security")
require("schema.config.server")
require("schema.config.telemetry")

local duration, record = declare.duration, declare.record

local LEVELS = { trace = true, debug = true, info = true, warn = true, error = true, off = true }

---@param level string
---@return string?
local function check_level(level)
  return not LEVELS[level:lower()] and "it must be trace, debug, info, warn, error or off" or nil
end

---@param forbidden string a class of characters
---@param problem string
---@return fun(text: string): string?
local function without(forbidden, problem)
  return function(text)
    return text:find(forbidden) and problem or nil
  end
end

--- It leaves room for the longest name under it, that of an IPv6 address.
---@param domain string
---@return string?
local function check_domain(domain)
  return (#domain > 100 or not require("dns.wire").name(domain))
      and "it must be a domain name of at most 100 characters"
    or nil
end

-- stylua: ignore start
record("AgentConfig", {
  strict = true,
  misplaced = {
    chroot_env = "client", datadog_tags = "telemetry", enabled_schedulers = "server", meta = "client",
    options = "client", retry_join = "server_join", server_join = "server or client", servers = "client",
    start_join = "server_join", template = "client",
  },
  { "Region", "string", "The agent's region.", default = "global", check = without("%z", "it cannot hold NUL") },
  { "Datacenter", "string", "The agent's datacenter.", default = "dc1", check = without("[%z*]", 'it cannot hold NUL or "*"') },
  { "NodeName", "string", "The agent's name. If not set, the host's.", hcl = "name" },
  { "DataDir", "string", "Where state is kept. Required, except with `-dev`.", check = declare.absolute },
  { "PluginDir", "string", "Where plugins are. If not set, `plugins` in `data_dir`.", check = declare.absolute },
  { "BindAddr", "string", "The IP address to listen on, or a template.", default = "0.0.0.0" },
  { "LogLevel", "string", "`trace`, `debug`, `info`, `warn`, `error` or `off`.", default = "INFO", check = check_level },
  { "LogJson", "bool", "Write each log line as JSON." },
  { "LogIncludeLocation", "bool", "Name the source line in each log line." },
  { "LogFile", "string", "A file to log to as well." },
  { "LogRotateBytes", "int", "Size at which the log file is rotated.", min = 0 },
  { "LogRotateDuration", "string", "Age at which the log file is rotated.", check = duration },
  { "LogRotateMaxFiles", "int", "Old log files to keep; 0 keeps all." },
  { "EnableSyslog", "bool", "Log to syslog as well." },
  { "SyslogFacility", "string", "The facility for syslog.", default = "LOCAL0" },
  { "EnableDebug", "bool", "Serve `/v1/agent/host` while access control is off." },
  { "LeaveOnInt", "bool", "Leave the cluster in good order on SIGINT.", hcl = "leave_on_interrupt" },
  { "LeaveOnTerm", "bool", "Leave the cluster in good order on SIGTERM.", hcl = "leave_on_terminate" },
  { "DisableUpdateCheck", "?bool", "Drover never checks for updates, whatever this says.", default = false },
  { "DisableAnonymousSignature", "bool", "Drover never sends one, whatever this says." },
  { "HTTPAPIResponseHeaders", "map[string]", "Headers for every HTTP reply.", hcl = "http_api_response_headers" },
  { "Ports", "PortsConfig", "Ports to listen on." },
  { "Addresses", "AddressesConfig", "Addresses to listen on, where they are not `bind_addr`." },
  { "AdvertiseAddrs", "AddressesConfig", "Addresses by which others reach this agent, with or without ports.", hcl = "advertise" },
  { "Limits", "LimitsConfig", "Limits on connections." },
  { "RPC", "RPCConfig", "Tuning of the connections between nodes and servers." },
  { "Client", "ClientConfig", "The half of the agent that runs tasks." },
  { "Server", "ServerConfig", "The half of the agent that keeps the cluster's state." },
  { "Plugins", "[]PluginConfig", "Settings of a task driver or another plugin.", hcl = "plugin", key = "Name", merge = true },
  { "ACL", "ACLConfig", "Access control." },
  { "TLSConfig", "TLSConfig", "Encryption of HTTP and RPC.", hcl = "tls" },
  { "KEKProviders", "[]KeyringConfig", "What protects the root keys.", hcl = "keyring", append = true },
  { "Audit", "AuditConfig", "The audit log." },
  { "DNS", "NameServerConfig", "Drover's own: a name server for the catalogue of services.", json = false },
  { "Sentinel", "SentinelConfig", "Imports for Sentinel policies." },
  { "Autopilot", "AutopilotSettings", "Upkeep of the set of servers." },
  { "Telemetry", "TelemetryConfig", "Metrics." },
  { "Consuls", "[]ConsulConfig", "A Consul cluster.", hcl = "consul", key = "Name", merge = true, default = { {} } },
  { "Vaults", "[]VaultConfig", "A Vault cluster.", hcl = "vault", key = "Name", merge = true, default = { {} } },
  { "UI", "UIConfig", "The web interface." },
  { "Eventlog", "EventlogConfig", "The Windows event log." },
  { "Reporting", "ReportingConfig", "Snapshots of the cluster's use, which drover keeps and never sends." },
  { "DevMode", "bool", hcl = false },
  { "Files", "[]string", hcl = false, append = true },
})

record("PortsConfig", {
  strict = true,
  { "HTTP", "int", "The API.", default = 4646, min = 0, max = 65535 },
  { "RPC", "int", "Calls from nodes and other servers.", default = 4647, min = 0, max = 65535 },
  { "Serf", "int", "Gossip between servers.", default = 4648, min = 0, max = 65535 },
})

record("AddressesConfig", {
  strict = true,
  { "HTTP", "string", "The API. It can listen on several, with spaces between them." },
  { "RPC", "string", "Calls from nodes and other servers." },
  { "Serf", "string", "Gossip between servers." },
})

record("NameServerConfig", {
  strict = true,
  { "Enabled", "?bool", "Answer queries." },
  { "Address", "string", "IP addresses to listen on, with spaces between them, or a template.", default = "127.0.0.1" },
  { "Port", "int", "For both UDP and TCP.", default = 4653, min = 1, max = 65535 },
  { "Domain", "string", "What all names end in.", default = "drover", check = check_domain },
  { "TTL", "duration", "How long a resolver may keep an answer, or the lack of one.", min = 0, max = 86400 * SECOND },
  { "MaxStale", "?duration", "How old an answer may be while the servers are out of reach.", default = 3600 * SECOND, min = 0 },
  { "Token", "string", "The ACL token whose rights all queries have.", secret = true },
})

record("LimitsConfig", {
  { "HTTPSHandshakeTimeout", "string", "Time for a TLS handshake on the API.", default = "5s", check = duration },
  { "HTTPMaxConnsPerClient", "?int", "API connections from one address; 0 is no limit.", default = 100, min = 0 },
  { "RPCHandshakeTimeout", "string", "Time for a new RPC connection to say what it is.", default = "5s", check = duration },
  { "RPCMaxConnsPerClient", "?int", "RPC connections from one address; 0 is no limit.", default = 100, min = 0 },
})

record("RPCConfig", {
  { "AcceptBacklog", "int", "Streams that may wait to be accepted.", default = 256, min = 0 },
  { "KeepAliveInterval", "duration", "Time between pings.", default = 30 * SECOND, min = 0 },
  { "ConnectionWriteTimeout", "duration", "Time that a write may be stuck.", default = 10 * SECOND, min = 0 },
  { "MaxStreamWindowSize", "int", "Bytes in flight on one stream.", json = false, default = 262144, min = 0 },
  { "StreamOpenTimeout", "duration", "Time for a new stream to be acknowledged.", default = 75 * SECOND, min = 0 },
  { "StreamCloseTimeout", "duration", "Time that a stream may stay half closed.", default = 300 * SECOND, min = 0 },
})

record("ServerJoinConfig", {
  strict = true,
  { "RetryJoin", "[]string", "Servers to try until one answers." },
  { "RetryInterval", "duration", "Time between tries.", default = 30 * SECOND },
  { "RetryMaxAttempts", "int", "Tries before giving up; 0 is no limit.", hcl = "retry_max" },
  { "StartJoin", "[]string", "Servers to try once, at start. Not for clients." },
})

record("PluginConfig", {
  { "Name", "string", label = true },
  { "Args", "[]string", "Arguments for an external plugin." },
  { "Config", "map[any]", "The plugin's own settings.", whole = true },
})

record("EventlogConfig", {
  { "Enabled", "bool", "Log there as well." },
  { "Level", "string", "The least level to log there.", default = "error" },
})

record("ReportingConfig", {
  { "License", "LicenseReportingConfig", "Reports of licence use." },
  { "ExportInterval", "duration", "Time between snapshots; a day, if not set." },
  { "SnapshotRetentionTime", "duration", "How long they are kept; 400 days, if not set." },
  { "DisableProductUsageReporting", "bool", "Count only servers and nodes.", json = false },
})

record("LicenseReportingConfig", {
  { "Enabled", "?bool", "Send them." },
})
-- stylua: ignore end
