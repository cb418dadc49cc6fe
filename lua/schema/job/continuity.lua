--- Drover's own blocks that keep a service up while its copies move or restart.
local record = require("schema.job.declare").record

record("OverlapStrategy", {
  doc = "Whether a copy's replacement is healthy before it [moves](moves.md). Nomad has no such block.",
  nullable = true,
  {
    "Enabled",
    "bool",
    hcl = "enabled",
    default = true,
    doc = "Every drain overlaps. With false, none does, and no rebalance moves the group.",
  },
})

record("RollingRestartStrategy", {
  doc = "Changes of templates [restart the copies in turn](rolling-restarts.md), by `update`. Nomad has no such block.",
  nullable = true,
  {
    "OnUnhealthy",
    "string",
    hcl = "on_unhealthy",
    default = "pause",
    doc = "When a restarted copy is unhealthy or lost: `pause` keeps its turn taken, and `continue` passes it on.",
  },
  {
    "MaxWait",
    "duration",
    hcl = "max_wait",
    default = 0,
    doc = "A copy restarts out of turn after this long, even with no server in reach. 0 is no limit.",
  },
})
