--- The blocks that say what happens when a job changes, a task fails, or a node goes away.
local record = require("schema.job.declare").record

local SECOND = 1000000000
local MINUTE = 60 * SECOND
local HOUR = 60 * MINUTE

record("UpdateStrategy", {
  doc = "How a new version replaces the running allocations of a service or system job.",
  nullable = true,
  {
    "Stagger",
    "duration",
    hcl = "stagger",
    diff_as = "edits",
    default = 30 * SECOND,
    doc = "Pause between the batches of a system job.",
  },
  {
    "MaxParallel",
    "int",
    hcl = "max_parallel",
    default = 1,
    doc = "Allocations replaced at a time. 0 replaces all, with no deployment.",
  },
  {
    "HealthCheck",
    "string",
    hcl = "health_check",
    default = "checks",
    doc = "What healthy means: `checks`, `task_states` or `manual`.",
  },
  {
    "MinHealthyTime",
    "duration",
    hcl = "min_healthy_time",
    default = 10 * SECOND,
    doc = "How long an allocation must stay healthy to count.",
  },
  {
    "HealthyDeadline",
    "duration",
    hcl = "healthy_deadline",
    default = 5 * MINUTE,
    doc = "An allocation not healthy by then is unhealthy.",
  },
  {
    "ProgressDeadline",
    "duration",
    hcl = "progress_deadline",
    default = 10 * MINUTE,
    doc = "The deployment fails if none becomes healthy for this long. With 0, at the first unhealthy one.",
  },
  {
    "Canary",
    "int",
    hcl = "canary",
    default = 0,
    doc = "New allocations to try beside the old ones, until promoted.",
  },
  {
    "AutoRevert",
    "bool",
    hcl = "auto_revert",
    default = false,
    doc = "On failure, go back to the last stable version.",
  },
  {
    "AutoPromote",
    "bool",
    hcl = "auto_promote",
    default = false,
    doc = "Promote once all canaries are healthy.",
  },
})

record("MigrateStrategy", {
  doc = "How the allocations of a service job leave a draining node.",
  nullable = true,
  { "MaxParallel", "int", hcl = "max_parallel", default = 1, doc = "Allocations moved at a time." },
  {
    "HealthCheck",
    "string",
    hcl = "health_check",
    default = "checks",
    doc = "What healthy means: `checks` or `task_states`.",
  },
  {
    "MinHealthyTime",
    "duration",
    hcl = "min_healthy_time",
    default = 10 * SECOND,
    doc = "How long a replacement must stay healthy to count.",
  },
  {
    "HealthyDeadline",
    "duration",
    hcl = "healthy_deadline",
    default = 5 * MINUTE,
    doc = "A replacement not healthy by then is unhealthy.",
  },
})

record("RestartPolicy", {
  doc = "How a task that ends is started again on the same node.",
  nullable = true,
  {
    "Interval",
    "duration",
    hcl = "interval",
    defaults = { service = 30 * MINUTE, batch = 24 * HOUR },
    doc = "Period over which restarts are counted.",
  },
  {
    "Attempts",
    "int",
    hcl = "attempts",
    defaults = { service = 2, batch = 3 },
    doc = "Restarts allowed in that period.",
  },
  {
    "Delay",
    "duration",
    hcl = "delay",
    default = 15 * SECOND,
    doc = "Wait before a restart, plus up to a quarter at random.",
  },
  {
    "Mode",
    "string",
    hcl = "mode",
    default = "fail",
    doc = "When they are used up: `fail`, or `delay` until the next period.",
  },
  {
    "RenderTemplates",
    "bool",
    hcl = "render_templates",
    default = false,
    update = "destructive",
    doc = "Render the templates again at each restart.",
  },
})

record("ReschedulePolicy", {
  doc = "How a failed allocation of a service or batch job is replaced, on another node if there is one.",
  nullable = true,
  {
    "Attempts",
    "int",
    hcl = "attempts",
    defaults = { service = 0, batch = 1 },
    doc = "Replacements allowed in `interval`.",
  },
  {
    "Interval",
    "duration",
    hcl = "interval",
    defaults = { service = 0, batch = 24 * HOUR },
    doc = "Sliding period over which they are counted.",
  },
  {
    "Delay",
    "duration",
    hcl = "delay",
    defaults = { service = 30 * SECOND, batch = 5 * SECOND },
    doc = "Wait before the first; at least 5s.",
  },
  {
    "DelayFunction",
    "string",
    hcl = "delay_function",
    defaults = { service = "exponential", batch = "constant" },
    doc = "How the wait grows: `constant`, `exponential` or `fibonacci`.",
  },
  {
    "MaxDelay",
    "duration",
    hcl = "max_delay",
    defaults = { service = HOUR, batch = 0 },
    doc = "Where it stops growing.",
  },
  {
    "Unlimited",
    "bool",
    hcl = "unlimited",
    defaults = { service = true, batch = false },
    doc = "Never give up.",
  },
})

record("DisconnectStrategy", {
  doc = "What happens to allocations whose node loses contact with the servers.",
  nullable = true,
  {
    "LostAfter",
    "duration",
    hcl = "lost_after",
    doc = "How long they count as unknown before they are lost.",
  },
  {
    "StopOnClientAfter",
    "?duration",
    hcl = "stop_on_client_after",
    doc = "The node stops them itself after this long.",
  },
  { "Replace", "?bool", hcl = "replace", default = true, doc = "Start replacements meanwhile." },
  {
    "Reconcile",
    "string",
    hcl = "reconcile",
    default = "best_score",
    doc = "Which stays when the node is back: `keep_original`, `keep_replacement`, `best_score` or `longest_running`.",
  },
})

record("ScalingPolicy", {
  doc = "Bounds and rules for an autoscaler.",
  key = "Type",
  { "Resource", "string", only = "file", label = true },
  { "Min", "int", hcl = "min", nullable = true, doc = "Lower bound. For a group, its count if not set." },
  { "Max", "int", hcl = "max", nullable = true, doc = "Upper bound. A group must have one." },
  { "Policy", "map[any]", hcl = "policy", keep_empty = true, doc = "Passed to the autoscaler as it is." },
  {
    "Enabled",
    "bool",
    hcl = "enabled",
    nullable = true,
    doc = "Whether the autoscaler should act. True, if not set.",
  },
  {
    "Type",
    "string",
    hcl = "type",
    diff_as = "edits",
    doc = "`horizontal` for a group. For a task it follows from the label, `cpu` or `mem`.",
  },
  { "ID", "string", update = "none" },
  { "Namespace", "string", only = "submitted" },
  { "Target", "map[string]", update = "none" },
  { "CreateIndex", "uint", update = "none" },
  { "ModifyIndex", "uint", update = "none" },
})
