--- What dashboards are told: totals, and short forms of nodes and events.
local schema = require("schema")
require("schema.allocation")
require("schema.job_status")
require("schema.node")

schema.record("Amounts", {
  { "CPU", "int", doc = "MHz." },
  { "MemoryMB", "int" },
  { "DiskMB", "int" },
})

schema.record("Problem", {
  doc = "Something that an operator should look at.",
  {
    "Kind",
    "string",
    doc = "Of a job: blocked, failed, restarting, deployment or promotion. Of a node: down, disconnected or driver.",
  },
  { "ID", "string", doc = "Of the evaluation, allocation, deployment or node that tells more." },
  { "Namespace", "string" },
  { "Name", "string", doc = "The job's ID, or the node's name." },
  { "Message", "string" },
  { "Count", "int", doc = "Of allocations that wait, have failed or restart." },
  { "Time", "int", doc = "Nanoseconds since the epoch." },
  { "FailedTGAllocs", "map[AllocMetric]", doc = "Why a blocked job's groups do not fit." },
})

schema.record("NodeTotals", {
  { "Total", "int" },
  { "ByStatus", "map[int]" },
  { "ByDatacenter", "map[int]" },
  { "ByPool", "map[int]" },
  { "ByClass", "map[int]" },
  { "Draining", "int" },
  { "Ineligible", "int", doc = "Those that are neither draining nor down." },
  { "Capacity", "Amounts", doc = "Of the nodes that are not down, net of what is reserved." },
  { "Used", "Amounts", doc = "What their allocations hold." },
  { "Problems", "[]Problem", doc = "The latest few." },
})

schema.record("JobTotals", {
  { "Total", "int" },
  { "ByStatus", "map[int]" },
  { "ByType", "map[int]" },
  { "Allocations", "TaskGroupSummary", doc = "The sum of the jobs' summaries." },
  { "Blocked", "int", doc = "Jobs that have allocations waiting for a node." },
  { "Problems", "[]Problem", doc = "The latest few." },
})

schema.record("AllocOutline", {
  { "ID", "string" },
  { "Name", "string" },
  { "Namespace", "string" },
  { "JobID", "string" },
  { "ClientStatus", "string" },
  { "Used", "Amounts" },
})

schema.record("NodeHeading", {
  { "ID", "string" },
  { "Name", "string" },
  { "Address", "string" },
  { "Datacenter", "string" },
  { "NodePool", "string" },
  { "NodeClass", "string" },
  { "Version", "string", doc = "Of drover, or of Nomad on a node that runs that." },
  { "Status", "string" },
  { "Drain", "bool" },
  { "SchedulingEligibility", "string" },
})

schema.record("NodeOutline", {
  doc = "A node with what it has given out.",
  { embed = "NodeHeading" },
  { "Capacity", "Amounts" },
  { "Used", "Amounts" },
  { "Allocations", "int", doc = "How many hold resources." },
  { "Allocs", "[]AllocOutline", doc = "With ?allocs=true: those of them that the caller may read." },
})

schema.record("EventOutline", {
  doc = "The last change to a job, a deployment, an allocation or a node.",
  { "Index", "uint" },
  { "Time", "int", doc = "Nanoseconds since the epoch." },
  { "Topic", "string" },
  { "Type", "string" },
  { "Key", "string" },
  { "Namespace", "string" },
  { "Name", "string", doc = "For a deployment, its job's ID." },
  { "Status", "string", doc = 'Its status then, or "removed".' },
  { "Message", "string" },
})
