--- Batch queues, and what holds a job back before it starts.
local schema = require("schema")

schema.record("QueueSettings", {
  { "Description", "string" },
  { "MaxRunning", "int", doc = "How many of its jobs may have started and not ended." },
  { "Paused", "bool", doc = "No job starts." },
})

schema.record("Queue", {
  doc = "A line of batch jobs, which start by priority and then by age.",
  { "Name", "string" },
  { "Namespace", "string" },
  { embed = "QueueSettings" },
  { "Running", "int" },
  { "Waiting", "int" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})

schema.record("DependencyVerdict", {
  { "State", "string", doc = "met, waiting or failed." },
  { "Reason", "string" },
  { "Cause", "string", omitempty = true, doc = "Of a failure: the first one upstream." },
})

schema.record("DependencyStatus", {
  { "Job", "string" },
  { "Condition", "string", doc = "As the job states it." },
  { embed = "DependencyVerdict" },
})

schema.record("JobHold", {
  doc = "Where a job with dependencies or a queue stands, from its submission to its end.",
  { "JobID", "string" },
  { "Namespace", "string" },
  { "State", "string", doc = "dependencies, queued or released." },
  { "Queue", "string" },
  { "Priority", "int" },
  { "Position", "int", omitempty = true, doc = "In its queue, from 1. Events do not have it." },
  { "Dependencies", "[]DependencyStatus", doc = "While it waits for them." },
  { "CreateTime", "int" },
  { "ModifyTime", "int" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})
