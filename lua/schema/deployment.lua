--- A deployment: the progress of one version of a service job towards healthy.
local schema = require("schema")

schema.record("DeploymentState", {
  doc = "The progress of one group.",
  { "AutoRevert", "bool" },
  { "AutoPromote", "bool" },
  { "ProgressDeadline", "duration" },
  { "RequireProgressBy", "time" },
  { "Promoted", "bool" },
  { "PlacedCanaries", "[]string" },
  { "DesiredCanaries", "int" },
  { "DesiredTotal", "int" },
  { "PlacedAllocs", "int" },
  { "HealthyAllocs", "int" },
  { "UnhealthyAllocs", "int" },
})

schema.record("Deployment", {
  doc = "The rolling out of one version of a job.",
  { "ID", "string" },
  { "Namespace", "string" },
  { "JobID", "string" },
  { "JobVersion", "uint" },
  { "JobModifyIndex", "uint" },
  { "JobSpecModifyIndex", "uint" },
  { "JobCreateIndex", "uint" },
  { "IsMultiregion", "bool" },
  { "TaskGroups", "map[DeploymentState]" },
  { "Status", "string", doc = "running, paused, successful, failed or cancelled." },
  { "StatusDescription", "string" },
  { "EvalPriority", "int" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
  { "CreateTime", "int" },
  { "ModifyTime", "int" },
})
