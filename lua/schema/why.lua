--- Why a job is not running, or not healthy.
local schema = require("schema")

schema.record("WhyReason", {
  {
    "Kind",
    "string",
    doc = "Such as dependency, queue, gang, placement, deployment or failed. More may be added.",
  },
  { "Group", "string", doc = "Empty if it is about the whole job." },
  { "Message", "string" },
  { "Details", "[]string" },
})

schema.record("WhyRule", {
  { "Rule", "string", doc = "As placement metrics name it." },
  { "Exhausted", "bool", doc = "The nodes suit, but have no room." },
  { "Nodes", "int", doc = "Each is counted under the first rule that it fails." },
})

schema.record("WhyShortage", {
  { "Resource", "string", doc = "cpu, in MHz; memory or disk, in MiB." },
  { "Asked", "int" },
  { "Free", "int" },
})

schema.record("WhyNode", {
  doc = "How one more copy of a group would fare on a node.",
  { "Group", "string" },
  { "NodeID", "string" },
  { "NodeName", "string" },
  { "Copies", "int", doc = "Of the group, that it has." },
  { "Fits", "bool" },
  { "Problems", "[]string", doc = "In words; the shortages are among them." },
  { "Shortages", "[]WhyShortage" },
  { "Score", "float", doc = "If it fits." },
  { "Scores", "map[float]" },
  { "BestScore", "float", doc = "Of the node that would win." },
})

schema.record("WhyPlacement", {
  doc = "What comes of placing a group's missing copies now, without evicting any.",
  { "Group", "string" },
  { "Wanted", "int" },
  { "Fit", "int" },
  { "Nodes", "int", doc = "That the rules started from." },
  { "Rules", "[]WhyRule" },
  { "Misses", "[]WhyNode", doc = "The nearest first." },
})

schema.record("WhyFailure", {
  doc = "The last time that one of the job's tasks failed.",
  { "AllocID", "string" },
  { "Group", "string" },
  { "Task", "string" },
  { "JobVersion", "uint" },
  { "NodeName", "string" },
  { "Time", "int" },
  { "Message", "string" },
  { "LogType", "string", doc = "stderr, or stdout if that is empty." },
  { "Log", "[]string", doc = "The last lines." },
  { "LogProblem", "string", doc = "Why they could not be read." },
})

schema.record("JobWhy", {
  { "JobID", "string" },
  { "Namespace", "string" },
  { "Fine", "bool", doc = "There is no reason to give." },
  { "Summary", "string" },
  { "Reasons", "[]WhyReason" },
  { "Placements", "[]WhyPlacement" },
  { "Failure", "?WhyFailure" },
  { "Node", "[]WhyNode", doc = "For each group, if a node was asked about." },
  { "Withheld", "[]string", doc = "What the caller may not read: nodes, logs." },
})
