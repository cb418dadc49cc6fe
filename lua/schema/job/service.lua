--- Services and their health checks.
local record = require("schema.job.declare").record
require("schema.job.connect")

record("CheckRestart", {
  doc = "Restarts the task when a check keeps failing.",
  { "Limit", "int", hcl = "limit", doc = "Failures in a row that cause a restart; 0 is never." },
  {
    "Grace",
    "duration",
    hcl = "grace",
    nullable = true,
    doc = "Failures this soon after a start do not count; 1s, if not set.",
  },
  { "IgnoreWarnings", "bool", hcl = "ignore_warnings", doc = "A warning is not a failure." },
})

record("ServiceCheck", {
  doc = "A health check.",
  key = "Name",
  { "Name", "string", hcl = "name", doc = "Made from the service's name, if not set." },
  { "Type", "string", hcl = "type", doc = "`http` or `tcp`; with Consul also `grpc` or `script`." },
  { "Command", "string", hcl = "command", doc = "Program of a script check." },
  { "Args", "[]string", hcl = "args", doc = "Its arguments." },
  { "Path", "string", hcl = "path", doc = "Path of an HTTP check." },
  { "Protocol", "string", hcl = "protocol", doc = "`http` (if not set) or `https`." },
  { "PortLabel", "string", hcl = "port", doc = "The service's port, if not set." },
  { "Expose", "bool", hcl = "expose", doc = "Let the check through the service's sidecar proxy." },
  {
    "AddressMode",
    "string",
    hcl = "address_mode",
    doc = "`host` (if not set), `alloc`, `alloc_ipv6` or `driver`.",
  },
  { "Advertise", "string", only = "submitted", hcl = "advertise" },
  { "Interval", "duration", hcl = "interval", doc = "Time between checks; at least 1s." },
  { "Timeout", "duration", hcl = "timeout", doc = "How long one may take; at least 1s." },
  {
    "InitialStatus",
    "string",
    hcl = "initial_status",
    doc = "Until the first result: `passing`, `warning` or `critical`.",
  },
  { "Notes", "string", hcl = "notes", doc = "Free text, up to 255 characters." },
  { "TLSServerName", "string", hcl = "tls_server_name", doc = "Name to expect in the certificate." },
  { "TLSSkipVerify", "bool", hcl = "tls_skip_verify", doc = "Do not verify the certificate." },
  { "Header", "map[[]string]", hcl = "header", doc = "HTTP request headers, each with a list of values." },
  { "Method", "string", hcl = "method", doc = "HTTP method; `GET`, if not set." },
  { "CheckRestart", "?CheckRestart", hcl = "check_restart" },
  { "GRPCService", "string", hcl = "grpc_service", doc = "Service to ask a gRPC server about." },
  { "GRPCUseTLS", "bool", hcl = "grpc_use_tls", doc = "Speak gRPC over TLS." },
  {
    "TaskName",
    "string",
    hcl = "task",
    doc = "Task that runs the script, and that `check_restart` restarts.",
  },
  {
    "SuccessBeforePassing",
    "int",
    hcl = "success_before_passing",
    doc = "Successes in a row before it passes.",
  },
  {
    "FailuresBeforeCritical",
    "int",
    hcl = "failures_before_critical",
    doc = "Failures in a row before it is critical.",
  },
  {
    "FailuresBeforeWarning",
    "int",
    hcl = "failures_before_warning",
    doc = "Failures in a row before it warns.",
  },
  { "Body", "string", hcl = "body", doc = "HTTP request body." },
  { "OnUpdate", "string", hcl = "on_update", doc = "The service's, if not set." },
})

record("ServiceWeights", {
  doc = "Weights of the instance in Consul's DNS SRV answers.",
  { "Passing", "int", hcl = "passing", default = 1, doc = "While its checks pass." },
  { "Warning", "int", hcl = "warning", default = 1, doc = "While one warns." },
})

record("Service", {
  doc = "An entry in a service catalogue, for as long as the task or group runs.",
  key = "Name",
  {
    "Name",
    "string",
    hcl = "name",
    doc = "`<job>-<group>-<task>`, if not set. May use `${JOB}`, `${TASKGROUP}`, `${TASK}` and `${BASE}`.",
  },
  { "Tags", "[]string", hcl = "tags", doc = "Tags of the entry." },
  { "CanaryTags", "[]string", hcl = "canary_tags", doc = "Its tags while it is a canary." },
  { "EnableTagOverride", "bool", hcl = "enable_tag_override", doc = "Let others change the tags in Consul." },
  { "PortLabel", "string", hcl = "port", doc = "Label or number of the port to announce." },
  {
    "AddressMode",
    "string",
    hcl = "address_mode",
    default = "auto",
    doc = "Address to announce: `auto`, `host`, `alloc`, `alloc_ipv6` or `driver`.",
  },
  { "Address", "string", hcl = "address", doc = "Announce this address instead." },
  { "Checks", "[]ServiceCheck", hcl = "check", diff = "Check" },
  {
    "CheckRestart",
    "?CheckRestart",
    only = "submitted",
    hcl = "check_restart",
    doc = "Defaults for every check.",
  },
  { "Connect", "?ConsulConnect", hcl = "connect", diff = "ConsulConnect", update = "destructive" },
  { "Meta", "map[string]", hcl = "meta", doc = "Keys and values of the entry in Consul." },
  { "CanaryMeta", "map[string]", hcl = "canary_meta", doc = "The same, while it is a canary." },
  {
    "TaggedAddresses",
    "map[string]",
    hcl = "tagged_addresses",
    doc = "Further addresses for Consul, by name.",
  },
  { "TaskName", "string", hcl = "task", doc = "Task that provides a group's service." },
  {
    "OnUpdate",
    "string",
    hcl = "on_update",
    default = "require_healthy",
    doc = "How checks count in a deployment: `require_healthy`, `ignore_warnings` or `ignore`.",
  },
  { "Identity", "?WorkloadIdentity", hcl = "identity" },
  { "Weights", "?ServiceWeights", hcl = "weights" },
  { "Provider", "string", hcl = "provider", default = "consul", doc = "The catalogue: `consul` or `nomad`." },
  {
    "Cluster",
    "string",
    hcl = "cluster",
    default = "default",
    doc = "Which of the agent's `consul` blocks to use.",
  },
  { "Kind", "string", hcl = "kind", doc = "Consul's kind of service, such as `api-gateway`." },
  { "Namespace", "string", only = "stored" },
})
