--- A plan: what a scheduler asks the writer to do. It passes between threads, and is never stored.
local schema = require("schema")
require("schema.deployment")
require("schema.evaluation")

schema.record("NodeBrief", {
  doc = "The part of a node that decisions are made from.",
  { "ID", "string" },
  { "Name", "string" },
  { "Status", "string" },
  { "Drain", "bool" },
  { "SchedulingEligibility", "string" },
  { "StatusUpdatedAt", "int" },
  { "ModifyIndex", "uint" },
})

schema.record("PlanAlloc", {
  doc = "An allocation as the scheduler saw it, and what to do with it.",
  { "ID", "string" },
  { "AllocModifyIndex", "uint" },
  { "NodeStatus", "string", doc = "If it is set, this and ClientStatus are relied on too." },
  { "ClientStatus", "string" },
  { "Reason", "string", doc = "Why it is stopped. Of a placement's predecessor, empty if it is not." },
  { "Lost", "bool" },
  { "RetryAt", "int", doc = "When it is to be looked at again." },
  { "Known", "bool", doc = "Its node is in touch again." },
  { "Refused", "bool", doc = "Its move cannot overlap." },
})

schema.record("PlanPlacement", {
  { "Name", "string" },
  { "Canary", "bool" },
  { "Node", "string", doc = "The only one that will do." },
  { "Probe", "bool", doc = "If it fails, it is not queued." },
  { "Previous", "?PlanAlloc" },
  { "Beside", "bool", doc = "That one is moving, and goes on running." },
  { "RescheduleTracker", "?RescheduleTracker" },
})

schema.record("PlanPort", {
  { "label", "string" },
  { "static", "int" },
  { "network", "string" },
  { "ignore_collision", "bool" },
  { "to", "int" },
  { "task", "string", doc = "Set for a port in a task's own, obsolete, network block." },
})

schema.record("PlanUnits", {
  doc = "Cores, or devices of one model.",
  { "task", "string" },
  { "device", "bool" },
  { "count", "int" },
  { "constraints", "[]Constraint" },
  { "affinities", "[]Affinity" },
})

schema.record("PlanAsk", {
  doc = "The part of core.PlaceAsk that follows from the job.",
  { "datacenters", "[]string" },
  { "pool", "string" },
  { "job_constraints", "[]Constraint" },
  { "constraints", "[]Constraint" },
  { "affinities", "[]Affinity" },
  { "spreads", "[]Spread" },
  { "drivers", "[]string" },
  { "cpu", "int" },
  { "memory", "int" },
  { "disk", "int" },
  { "ports", "[]PlanPort" },
  { "units", "[]PlanUnits" },
  { "desired", "int" },
  { "namespace", "string", doc = "Set with volumes." },
  { "volumes", "[]VolumeRequest" },
})

schema.record("PlanScreen", { { "reason", "string" }, { "nodes", "map[int]" }, { "others", "bool" } })

schema.record("PlanRating", {
  doc = "What scripts say of the nodes.",
  { "Screens", "[]PlanScreen", doc = "Those that they reject, as the placer's quotas." },
  { "Bonus", "map[int]", doc = "Their scores, in millionths." },
  { "Seen", "[]string", doc = "If there is a filter, all the nodes that it knew of." },
  { "NodesIndex", "uint", doc = "The last change to the nodes that they knew of." },
})

schema.record("PlanGroup", {
  doc = "What to place and update of one version of one group.",
  { "Name", "string" },
  { "JobVersion", "uint" },
  { "JobIndex", "uint" },
  { "DeploymentID", "string" },
  { "Sticky", "bool", doc = "A replacement prefers its predecessor's node." },
  { "Ask", "PlanAsk" },
  { "Granted", "AllocatedResources" },
  { "Rating", "?PlanRating" },
  { "Place", "[]PlanPlacement" },
  { "Update", "[]PlanAlloc" },
})

schema.record("PlanDeploymentStatus", {
  { "ID", "string" },
  { "Status", "string" },
  { "Description", "string" },
})

schema.record("PlanProgress", {
  doc = "What one slice hands on to the next.",
  { "Residents", "map[map[int]]", doc = "Live allocations by group and node." },
  { "Failed", "map[AllocMetric]" },
  { "Queued", "map[int]" },
  { "Preempted", "[]AllocListStub" },
  { "Preemptions", "map[int]", doc = "By the group that they made room for." },
  { "Indexes", "[]uint", doc = "Of the slices so far." },
  { "DeploymentID", "string" },
})

schema.record("Plan", {
  { "EvalID", "string" },
  { "Superseded", "[]string", doc = "Evaluations of the same job that this one makes needless." },
  { "SnapshotIndex", "uint" },
  { "Now", "int", doc = "The time that the reconciler was given." },
  { "JobID", "string" },
  { "JobType", "string" },
  { "JobPriority", "int" },
  { "JobIndex", "uint", doc = "The JobModifyIndex that it was made for; 0 if the job is gone." },
  { "JobCreateIndex", "uint" },
  { "SeenDeployment", "?PlanDeploymentStatus" },
  { "NewDeployment", "?Deployment" },
  { "DeploymentStatus", "?PlanDeploymentStatus" },
  { "Stop", "[]PlanAlloc" },
  { "Delay", "[]PlanAlloc" },
  { "Contact", "[]PlanAlloc" },
  { "Moves", "[]PlanAlloc", doc = "Those whose moves have not started, and why." },
  { "Groups", "[]PlanGroup" },
  { "Progress", "PlanProgress" },
  { "Waiting", "string", doc = "In the last slice: why a script holds the job back." },
  { "Gated", "bool", doc = "The job has dependencies or a queue." },
  { "Held", "bool", doc = "Waiting is for one of those, so no evaluation is left blocked." },
  { "Gang", "bool", doc = "Nothing is done unless every copy finds a node." },
  { "TriedAt", "uint", doc = "Of a gang that did not fit: the index as of which that holds." },
  { "Annotations", "?PlanAnnotations", doc = "Set in the last slice, which ends the evaluation." },
})

schema.record("PlanOutcome", {
  { "Stale", "bool", doc = "Something that it relied on has changed, and nothing was done." },
  { "Misfits", "[]string", doc = "Allocations whose nodes no longer suit them; nothing was done." },
  { "UndoneAt", "uint", doc = "Of a gang that did not fit: the index that the write would have had." },
  { "Progress", "PlanProgress" },
  { "Annotations", "?PlanAnnotations", doc = "Of a trial that would evict." },
})
