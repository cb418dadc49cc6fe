--- What the servers keep about a job, beside the job itself.
local schema = require("schema")
require("schema.job")

schema.record("TaskGroupSummary", {
  doc = "Allocations by status. Complete, Failed and Lost only ever rise.",
  { "Queued", "int" },
  { "Complete", "int" },
  { "Failed", "int" },
  { "Running", "int" },
  { "Starting", "int" },
  { "Lost", "int" },
  { "Unknown", "int" },
})

schema.record("JobChildrenSummary", { { "Pending", "int" }, { "Running", "int" }, { "Dead", "int" } })

schema.record("JobSummary", {
  { "JobID", "string" },
  { "Namespace", "string" },
  { "Summary", "map[TaskGroupSummary]" },
  { "Children", "JobChildrenSummary" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})

schema.record("JobStubFields", { { "Meta", "bool" } })

schema.record("JobListStub", {
  doc = "A job as lists show it.",
  { "ID", "string" },
  { "ParentID", "string" },
  { "Name", "string" },
  { "Namespace", "string" },
  { "Datacenters", "[]string" },
  { "NodePool", "string" },
  { "Multiregion", "?Multiregion" },
  { "Type", "string" },
  { "Priority", "int" },
  { "Periodic", "bool" },
  { "ParameterizedJob", "bool" },
  { "Stop", "bool" },
  { "Status", "string", doc = "pending, running or dead." },
  { "StatusDescription", "string" },
  { "JobSummary", "?JobSummary" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
  { "JobModifyIndex", "uint" },
  { "SubmitTime", "int" },
  { "Meta", "map[string]", omitempty = true, doc = "With ?meta=true." },
})

schema.record("JobSubmission", {
  doc = "The text that a version of a job was made from.",
  { "Source", "string" },
  { "Format", "string", doc = "hcl2 or json." },
  { "VariableFlags", "map[string]" },
  { "Variables", "string" },
  { "Namespace", "string" },
  { "JobID", "string" },
  { "Version", "uint" },
  { "JobModifyIndex", "uint" },
})

schema.record("ScalingEvent", {
  { "Time", "int" },
  { "Count", "?int" },
  { "PreviousCount", "int" },
  { "Message", "string" },
  { "Error", "bool" },
  { "Meta", "map[any]" },
  { "EvalID", "?string" },
  { "CreateIndex", "uint" },
})

schema.record("TaskGroupScaleStatus", {
  { "Desired", "int" },
  { "Placed", "int" },
  { "Running", "int" },
  { "Healthy", "int" },
  { "Unhealthy", "int" },
  { "Events", "[]ScalingEvent", doc = "The newest first." },
})

schema.record("JobScaleStatus", {
  { "JobID", "string" },
  { "Namespace", "string" },
  { "JobCreateIndex", "uint" },
  { "JobModifyIndex", "uint" },
  { "JobStopped", "bool" },
  { "TaskGroups", "map[TaskGroupScaleStatus]" },
})
