--- What autoscalers read and write.
local schema = require("schema")
require("schema.job")

schema.record("ScalingPolicyListStub", {
  doc = "A scaling policy as lists show it.",
  { "ID", "string" },
  { "Enabled", "bool" },
  { "Type", "string" },
  { "Target", "map[string]" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})

schema.record("RecommendationProposal", {
  { "ID", "string" },
  { "JobID", "string" },
  { "Group", "string" },
  { "Task", "string" },
  { "Resource", "string", doc = "CPU or MemoryMB." },
  { "Value", "int" },
  { "Meta", "map[any]" },
  { "Stats", "map[float]" },
  { "EnforceVersion", "bool", doc = "The job's next version dismisses it." },
})

schema.record("Recommendation", {
  doc = "A proposed size for one resource of a task.",
  { embed = "RecommendationProposal" },
  { "Region", "string" },
  { "Namespace", "string" },
  { "JobVersion", "uint" },
  { "Current", "int" },
  { "SubmitTime", "int" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})
