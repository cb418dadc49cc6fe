--- The blocks that make a job a pattern for other jobs: on a timetable, on demand, or in several regions.
local record = require("schema.job.declare").record

record("PeriodicConfig", {
  doc = "Launches a copy of a batch job on a timetable.",
  nullable = true,
  { "Enabled", "bool", hcl = "enabled", default = true, doc = "Whether anything is launched." },
  { "Spec", "string", hcl = "cron", default = "", doc = "Older spelling of `crons`, for one expression." },
  {
    "Specs",
    "[]string",
    hcl = "crons",
    keep_empty = true,
    doc = "Cron expressions. A match of any one launches.",
  },
  { "SpecType", "string", default = "cron" },
  {
    "ProhibitOverlap",
    "bool",
    hcl = "prohibit_overlap",
    default = false,
    doc = "Skip a launch while the last one runs.",
  },
  {
    "TimeZone",
    "string",
    hcl = "time_zone",
    default = "UTC",
    doc = "Zone of the expressions, such as `Asia/Tokyo`.",
  },
})

record("ParameterizedJobConfig", {
  doc = "Launches a copy of a batch job each time that it is dispatched.",
  { "Payload", "string", hcl = "payload", doc = "`optional` (if not set), `required` or `forbidden`." },
  {
    "MetaRequired",
    "[]string",
    hcl = "meta_required",
    keep_empty = true,
    doc = "Meta keys that a dispatch must give.",
  },
  {
    "MetaOptional",
    "[]string",
    hcl = "meta_optional",
    keep_empty = true,
    doc = "Meta keys that a dispatch may give.",
  },
})

record("MultiregionStrategy", {
  doc = "How an update moves through the regions.",
  nullable = true,
  { "MaxParallel", "int", hcl = "max_parallel", default = 0, doc = "Regions updated at a time; 0 is all." },
  { "OnFailure", "string", hcl = "on_failure", default = "", doc = "`fail_all` or `fail_local`." },
})

record("MultiregionRegion", {
  doc = "One region, and what differs there.",
  key = "Name",
  { "Name", "string", label = true },
  {
    "Count",
    "int",
    hcl = "count",
    nullable = true,
    default = 1,
    doc = "Count of the groups whose own count is 0.",
  },
  { "Datacenters", "[]string", hcl = "datacenters", keep_empty = true, doc = "Replaces the job's." },
  { "NodePool", "string", hcl = "node_pool", doc = "Replaces the job's." },
  { "Meta", "map[string]", hcl = "meta", keep_empty = true, doc = "Added to the job's." },
})

record("Multiregion", {
  doc = "Runs the job in several regions.",
  { "Strategy", "?MultiregionStrategy", hcl = "strategy" },
  { "Regions", "[]MultiregionRegion", hcl = "region", keep_empty = true, diff = "Region" },
})
