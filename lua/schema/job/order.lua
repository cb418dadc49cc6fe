--- Drover's own blocks that say when a job may start.
local record = require("schema.job.declare").record

record("JobDependency", {
  doc = "Holds the job back until another in its namespace, named by the label, is ready. See [dependencies](dependencies.md).",
  key = "Job",
  { "Job", "string", label = true },
  {
    "Condition",
    "string",
    hcl = "condition",
    doc = "`healthy`, `complete` or `ended`. If not set, `complete` for a batch or sysbatch job, and else `healthy`.",
  },
})

record("JobQueue", {
  doc = "Has a batch job wait for its turn in a [queue](queues.md).",
  { "Name", "string", hcl = "name", doc = "A queue of the job's namespace." },
})

record("JobGang", {
  doc = "Places all of the job's copies, or none. See [gangs](queues.md#gangs).",
  nullable = true,
  { "Enabled", "bool", hcl = "enabled", default = true, doc = "Whether it does." },
})
