--- The scheduler's settings, which hold for a whole region.
local schema = require("schema")

schema.record("PreemptionConfig", {
  doc = "Which types of job may evict allocations of a lower priority.",
  { "SystemSchedulerEnabled", "bool" },
  { "SysBatchSchedulerEnabled", "bool" },
  { "BatchSchedulerEnabled", "bool" },
  { "ServiceSchedulerEnabled", "bool" },
})

schema.record("SchedulerConfiguration", {
  { "SchedulerAlgorithm", "string", doc = "binpack or spread." },
  { "PreemptionConfig", "PreemptionConfig" },
  { "MemoryOversubscriptionEnabled", "bool", doc = "Grant memory_max." },
  { "RejectJobRegistration", "bool", doc = "Refuse to register, dispatch or scale jobs." },
  { "PauseEvalBroker", "bool", doc = "Leave evaluations waiting." },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})
