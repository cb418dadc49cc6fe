--- Changes that go one copy at a time: moves with no dip, and turns in a rolling restart.
local schema = require("schema")

schema.record("Move", {
  doc = "The replacing of an allocation by one on another node, which is healthy before the old one stops.",
  { "AllocID", "string", doc = "The one that is to leave." },
  { "Namespace", "string" },
  { "JobID", "string" },
  { "TaskGroup", "string" },
  { "Name", "string", doc = "Of both allocations." },
  { "Cause", "string", doc = "drain, job-rebalance or node-rebalance." },
  { "FromNodeID", "string" },
  { "FromNodeName", "string" },
  { "ToNodeID", "string", doc = "A rebalance chooses it beforehand. In a drain, that of the last attempt." },
  { "ToNodeName", "string" },
  { "ReplacementID", "string", doc = "Set while it is starting, and once it is complete." },
  { "Status", "string", doc = "planned, waiting or starting; then complete, failed, canceled or refused." },
  { "StatusDescription", "string", doc = "What it waits for, or why it ended." },
  { "Failures", "uint", doc = "Replacements that did not become healthy." },
  { "RetryAt", "int", doc = "No replacement is started before then. Nanoseconds since the epoch." },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
  { "CreateTime", "int" },
  { "ModifyTime", "int" },
})

schema.record("RebalanceObstacle", {
  doc = "Why a rebalance leaves a group or a node as it is.",
  { "Namespace", "string" },
  { "JobID", "string" },
  { "TaskGroup", "string" },
  { "NodeID", "string", doc = "Set if it keeps this node from being freed." },
  { "NodeName", "string" },
  { "Reason", "string" },
})

schema.record("Rebalance", {
  doc = "What a rebalance has begun, or in a dry run would begin.",
  { "Moves", "[]Move" },
  { "Obstacles", "[]RebalanceObstacle" },
  { "Truncated", "bool", doc = "It stopped at a limit, so another run may find more." },
})

schema.record("RestartTurn", {
  doc = "An allocation's place in its group's rolling restart.",
  { "AllocID", "string" },
  { "Namespace", "string" },
  { "JobID", "string" },
  { "TaskGroup", "string" },
  { "Name", "string", doc = "Of the allocation." },
  { "NodeID", "string" },
  {
    "Status",
    "string",
    doc = "waiting, restarting, unhealthy, or lost if the allocation has failed or is out of touch.",
  },
  { "StatusDescription", "string" },
  { "Holding", "bool", doc = "It counts against `max_parallel`." },
  { "Ticket", "string", doc = "The node's name for this turn." },
  { "ReportBy", "int", doc = "One that is restarting is unhealthy if its node has said nothing by then." },
  { "CreateIndex", "uint", doc = "Turns are given in this order." },
  { "ModifyIndex", "uint" },
  { "CreateTime", "int" },
  { "ModifyTime", "int" },
})
