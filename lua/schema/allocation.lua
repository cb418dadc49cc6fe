--- An allocation: one copy of a task group, placed on a node.
local schema = require("schema")
require("schema.job")
require("schema.task_state")

schema.record("AllocatedCpuResources", {
  { "CpuShares", "int", doc = "MHz." },
  { "ReservedCores", "[]uint" },
})

schema.record("AllocatedMemoryResources", {
  { "MemoryMB", "int" },
  { "MemoryMaxMB", "int" },
})

schema.record("AllocatedDeviceResource", {
  { "Vendor", "string" },
  { "Type", "string" },
  { "Name", "string" },
  { "DeviceIDs", "[]string" },
})

schema.record("AllocatedTaskResources", {
  { "Cpu", "AllocatedCpuResources" },
  { "Memory", "AllocatedMemoryResources" },
  { "Networks", "[]NetworkResource" },
  { "Devices", "[]AllocatedDeviceResource" },
})

schema.record("AllocatedPortMapping", {
  { "Label", "string", omitempty = true },
  { "Value", "int", omitempty = true, doc = "The port on the host." },
  { "To", "int", omitempty = true, doc = "The port inside the task's network, if it differs." },
  { "HostIP", "string", omitempty = true },
  { "IgnoreCollision", "bool", omitempty = true },
})

schema.record("AllocatedSharedResources", {
  { "Networks", "[]NetworkResource" },
  { "DiskMB", "int" },
  { "Ports", "[]AllocatedPortMapping" },
})

schema.record("AllocatedResources", {
  doc = "What an allocation holds on its node.",
  { "Tasks", "map[AllocatedTaskResources]" },
  { "TaskLifecycles", "map[?TaskLifecycleConfig]", doc = "Null for a main task." },
  { "Shared", "AllocatedSharedResources" },
})

schema.record("NodeScoreMeta", {
  { "NodeID", "string" },
  { "Scores", "map[float]" },
  { "NormScore", "float" },
})

schema.record("AllocMetric", {
  doc = "How a placement went, or why it failed.",
  { "NodesEvaluated", "int" },
  { "NodesFiltered", "int" },
  { "NodesInPool", "int" },
  { "NodePool", "string" },
  { "NodesAvailable", "map[int]", doc = "By datacenter." },
  { "ClassFiltered", "map[int]" },
  { "ConstraintFiltered", "map[int]" },
  { "NodesExhausted", "int" },
  { "ClassExhausted", "map[int]" },
  { "DimensionExhausted", "map[int]" },
  { "QuotaExhausted", "[]string" },
  { "ResourcesExhausted", "map[Resources]", doc = "By task." },
  { "Scores", "map[float]" },
  { "ScoreMetaData", "[]NodeScoreMeta" },
  { "AllocationTime", "duration" },
  { "CoalescedFailures", "int", doc = "Further copies that failed for the same reason." },
})

schema.record("AllocDeploymentStatus", {
  { "Healthy", "?bool", doc = "Null until it is decided." },
  { "Timestamp", "time" },
  { "Canary", "bool" },
  { "ModifyIndex", "uint" },
})

schema.record("RescheduleEvent", {
  { "RescheduleTime", "int", doc = "Nanoseconds since the epoch." },
  { "PrevAllocID", "string" },
  { "PrevNodeID", "string" },
  { "Delay", "duration" },
})

schema.record("RescheduleTracker", {
  doc = "The failures that led to this allocation.",
  { "Events", "[]RescheduleEvent" },
  { "LastReschedule", "string" },
})

schema.record("DesiredTransition", {
  doc = "What the servers have been asked to do with an allocation.",
  { "Migrate", "?bool" },
  { "Reschedule", "?bool" },
  { "ForceReschedule", "?bool" },
  { "NoShutdownDelay", "?bool" },
  { "MigrateDisablePlacement", "?bool" },
})

schema.record("AllocNetworkStatus", {
  { "InterfaceName", "string" },
  { "Address", "string" },
  { "AddressIPv6", "string" },
  { "DNS", "?DNSConfig" },
})

schema.record("AllocState", {
  doc = "A change that the servers made, such as marking the allocation unknown.",
  { "Field", "uint" },
  { "Value", "string" },
  { "Time", "time" },
})

schema.record("Allocation", {
  omitempty = true,
  doc = "One copy of a task group on one node. Zero fields are left out of its JSON.",
  { "ID", "string" },
  { "Namespace", "string" },
  { "EvalID", "string" },
  { "Name", "string", doc = "job.group[index]" },
  { "NodeID", "string" },
  { "NodeName", "string" },
  { "JobID", "string" },
  { "Job", "?Job" },
  { "TaskGroup", "string" },
  { "Resources", "?Resources", doc = "The sum of AllocatedResources, in its older form." },
  { "SharedResources", "?Resources" },
  { "TaskResources", "map[Resources]" },
  { "AllocatedResources", "?AllocatedResources" },
  { "Metrics", "?AllocMetric" },
  { "DesiredStatus", "string", doc = "run, stop or evict." },
  { "DesiredDescription", "string" },
  { "DesiredTransition", "DesiredTransition" },
  { "ClientStatus", "string", doc = "pending, running, complete, failed, lost or unknown." },
  { "ClientDescription", "string" },
  { "TaskStates", "map[TaskState]" },
  { "AllocStates", "[]AllocState" },
  { "PreviousAllocation", "string" },
  { "NextAllocation", "string" },
  { "DeploymentID", "string" },
  { "DeploymentStatus", "?AllocDeploymentStatus" },
  { "RescheduleTracker", "?RescheduleTracker" },
  { "NetworkStatus", "?AllocNetworkStatus" },
  { "FollowupEvalID", "string" },
  { "PreemptedAllocations", "[]string" },
  { "PreemptedByAllocation", "string" },
  { "SignedIdentities", "map[string]", json = false, doc = "Each task's default workload JWT." },
  { "SigningKeyID", "string" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
  { "AllocModifyIndex", "uint", doc = "Rises only when the client has something to fetch." },
  { "CreateTime", "int", doc = "Nanoseconds since the epoch." },
  { "ModifyTime", "int", doc = "Nanoseconds since the epoch." },
})

schema.record("AllocListStub", {
  doc = "An allocation as lists show it.",
  { "ID", "string" },
  { "EvalID", "string" },
  { "Name", "string" },
  { "Namespace", "string" },
  { "NodeID", "string" },
  { "NodeName", "string" },
  { "JobID", "string" },
  { "JobType", "string" },
  { "JobVersion", "uint" },
  { "TaskGroup", "string" },
  { "AllocatedResources", "?AllocatedResources", omitempty = true, doc = "With ?resources=true." },
  { "DesiredStatus", "string" },
  { "DesiredDescription", "string" },
  { "ClientStatus", "string" },
  { "ClientDescription", "string" },
  { "DesiredTransition", "DesiredTransition" },
  { "TaskStates", "map[TaskState]" },
  { "DeploymentStatus", "?AllocDeploymentStatus" },
  { "FollowupEvalID", "string" },
  { "NextAllocation", "string" },
  { "RescheduleTracker", "?RescheduleTracker" },
  { "PreemptedAllocations", "[]string" },
  { "PreemptedByAllocation", "string" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
  { "CreateTime", "int" },
  { "ModifyTime", "int" },
})
