--- An evaluation: one run of the scheduler for one job, and what came of it.
local schema = require("schema")
require("schema.allocation")

schema.record("DesiredUpdates", {
  doc = "How many of a group's allocations a plan treats in each way.",
  { "Ignore", "uint" },
  { "Place", "uint" },
  { "Migrate", "uint" },
  { "Stop", "uint" },
  { "InPlaceUpdate", "uint" },
  { "DestructiveUpdate", "uint" },
  { "Canary", "uint" },
  { "Preemptions", "uint" },
  { "Disconnect", "uint" },
  { "Reconnect", "uint" },
  { "RescheduleNow", "uint" },
  { "RescheduleLater", "uint" },
})

schema.record("PlanAnnotations", {
  { "DesiredTGUpdates", "map[DesiredUpdates]" },
  { "PreemptedAllocs", "[]AllocListStub" },
})

schema.record("EvaluationStub", {
  doc = "An evaluation as another's `RelatedEvals` shows it.",
  { "ID", "string" },
  { "Namespace", "string" },
  { "Priority", "int" },
  { "Type", "string", doc = "The job's type." },
  { "TriggeredBy", "string", doc = "Such as job-register, node-update or alloc-failure." },
  { "JobID", "string" },
  { "NodeID", "string" },
  { "DeploymentID", "string" },
  { "Status", "string", doc = "pending, blocked, complete, failed or canceled." },
  { "StatusDescription", "string" },
  { "WaitUntil", "time" },
  { "NextEval", "string" },
  { "PreviousEval", "string" },
  { "BlockedEval", "string", doc = "Waits for room for what this one could not place." },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
  { "CreateTime", "int" },
  { "ModifyTime", "int" },
})

schema.record("Evaluation", {
  doc = "One run of the scheduler for one job. Zero fields are left out of its JSON.",
  omitempty = true,
  { embed = "EvaluationStub" },
  { "JobModifyIndex", "uint" },
  { "NodeModifyIndex", "uint" },
  { "Wait", "duration" },
  { "RelatedEvals", "[]EvaluationStub" },
  { "FailedTGAllocs", "map[AllocMetric]" },
  { "PlanAnnotations", "?PlanAnnotations" },
  { "ClassEligibility", "map[bool]" },
  { "QuotaLimitReached", "string" },
  { "EscapedComputedClass", "bool" },
  { "AnnotatePlan", "bool" },
  { "QueuedAllocations", "map[int]" },
  { "SnapshotIndex", "uint" },
})
