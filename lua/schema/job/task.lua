--- The task.
local record = require("schema.job.declare").record
require("schema.job.files")
require("schema.job.service")
require("schema.job.strategy")

record("TaskLifecycleConfig", {
  doc = "Runs the task before or after the group's main tasks.",
  { "Hook", "string", hcl = "hook", required = true, doc = "`prestart`, `poststart` or `poststop`." },
  { "Sidecar", "bool", hcl = "sidecar", doc = "Keep it running for as long as the main tasks run." },
})

record("Action", {
  doc = "A named command that an operator can run in the task.",
  key = "Name",
  renamable = true,
  { "Name", "string", label = true },
  { "Command", "string", hcl = "command", required = true, doc = "Program to run." },
  { "Args", "[]string", hcl = "args", keep_empty = true, doc = "Its arguments." },
})

record("TaskScheduleCron", {
  doc = "The hours of the schedule.",
  { "Start", "string", hcl = "start", doc = "Cron expression for the start." },
  { "End", "string", hcl = "end", doc = "Minute and hour of the stop." },
  { "Timezone", "string", hcl = "timezone", doc = "The node's zone, if not set." },
})

record("TaskSchedule", {
  doc = "Lets the task run only at certain times of day.",
  { "Cron", "?TaskScheduleCron", hcl = "cron" },
})

record("Task", {
  doc = "One program, run by a driver.",
  key = "Name",
  { "Name", "string", label = true, update = "destructive" },
  { "Driver", "string", hcl = "driver", update = "destructive", doc = "What runs it, such as `raw_exec`." },
  { "User", "string", hcl = "user", update = "destructive", doc = "User to run as." },
  { "Lifecycle", "?TaskLifecycleConfig", hcl = "lifecycle", update = "in-place" },
  {
    "Config",
    "map[any]",
    hcl = "config",
    update = "destructive",
    doc = "Settings of the driver, which the node checks.",
  },
  { "Constraints", "[]Constraint", hcl = "constraint", diff = "Constraint", update = "in-place" },
  { "Affinities", "[]Affinity", hcl = "affinity", diff = "Affinity", update = "in-place" },
  {
    "Env",
    "map[string]",
    hcl = "env",
    form = "either",
    update = "destructive",
    doc = "Environment variables.",
  },
  { "Services", "[]Service", hcl = "service", diff = "Service", update = "in-place" },
  { "Resources", "?Resources", hcl = "resources", update = "destructive" },
  { "RestartPolicy", "?RestartPolicy", hcl = "restart", diff_as = "edits", update = "in-place" },
  {
    "Meta",
    "map[string]",
    hcl = "meta",
    form = "either",
    update = "destructive",
    doc = "Free keys and values, over the group's. The task sees `NOMAD_META_<key>`.",
  },
  {
    "KillTimeout",
    "duration",
    hcl = "kill_timeout",
    nullable = true,
    default = 5000000000,
    update = "in-place",
    doc = "Time from `kill_signal` to `SIGKILL`.",
  },
  { "LogConfig", "?LogConfig", hcl = "logs", update = "in-place" },
  { "Artifacts", "[]TaskArtifact", hcl = "artifact", diff = "Artifact", update = "destructive" },
  { "Vault", "?Vault", hcl = "vault", update = "destructive" },
  { "Consul", "?Consul", hcl = "consul", update = "destructive" },
  { "Templates", "[]Template", hcl = "template", diff = "Template", update = "destructive" },
  { "DispatchPayload", "?DispatchPayloadConfig", hcl = "dispatch_payload", update = "in-place" },
  { "VolumeMounts", "[]VolumeMount", hcl = "volume_mount", diff = "VolumeMount", update = "destructive" },
  {
    "CSIPluginConfig",
    "?TaskCSIPluginConfig",
    hcl = "csi_plugin",
    submitted = { omitempty = true },
    update = "destructive",
  },
  {
    "Leader",
    "bool",
    hcl = "leader",
    update = "in-place",
    doc = "When this task ends, the group's other tasks are stopped.",
  },
  {
    "ShutdownDelay",
    "duration",
    hcl = "shutdown_delay",
    update = "in-place",
    doc = "Wait between withdrawing its services and `kill_signal`.",
  },
  {
    "KillSignal",
    "string",
    hcl = "kill_signal",
    update = "in-place",
    doc = "Signal that asks it to stop; `SIGINT` for most drivers.",
  },
  {
    "Kind",
    "string",
    hcl = "kind",
    update = "in-place",
    doc = "Role in a service mesh, such as `connect-proxy:<service>`.",
  },
  { "ScalingPolicies", "[]ScalingPolicy", hcl = "scaling", diff = "Scaling", update = "in-place" },
  { "Secrets", "[]Secret", hcl = "secret", diff = "Secret", update = "destructive" },
  { "Identity", "?WorkloadIdentity", update = "destructive" },
  { "Identities", "[]WorkloadIdentity", hcl = "identity", diff = "Identity", update = "destructive" },
  { "Actions", "[]Action", hcl = "action", diff = "Action", update = "in-place" },
  { "Schedule", "?TaskSchedule", hcl = "schedule", update = "in-place" },
})
