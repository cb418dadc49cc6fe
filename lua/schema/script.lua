--- Cluster scripts.
local schema = require("schema")

schema.record("ScriptTerms", {
  doc = "How an operator has a script run.",
  { "Config", "map[any]", doc = "Its settings. A value of any type may be given as text." },
  {
    "Namespaces",
    "[]string",
    doc = "Those that it sees and acts in, where * matches anything; none for all.",
  },
  { "Grants", "[]string", doc = "The methods and HTTP origins that it may call." },
  { "WarnOnly", "bool", doc = "It says what it would do, and nothing takes effect." },
  { "FailOpen", "bool", doc = "A job is accepted when validate_job fails." },
  { "TimeLimit", "duration", doc = "Processor time for each call; 0 for each hook's own." },
  { "MemoryMB", "int", doc = "0 for the default." },
})

schema.record("ScriptStub", {
  doc = "A script without its text.",
  { "Name", "string" },
  { "Version", "uint" },
  { "Summary", "string" },
  { "API", "int" },
  { "Hooks", "[]string" },
  { "Topics", "[]string" },
  { "Every", "duration" },
  { embed = "ScriptTerms" },
  { "SubmitTime", "int" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})

schema.record("ScriptVersion", { { embed = "ScriptStub" }, { "Source", "string" } })

schema.record("Script", {
  doc = "A script as it is stored. No reply has this form.",
  { embed = "ScriptVersion" },
  {
    "Exact",
    "map[any]",
    secret = true,
    json = false,
    doc = "The settings that Config redacts or spells out.",
  },
})

schema.record("ScriptLine", {
  doc = "Something that a script has logged, or one of its failures.",
  { "Number", "uint", doc = "Of the line, among all that the script has had." },
  { "Time", "int" },
  { "Version", "uint" },
  { "Hook", "string" },
  { "Failure", "string", doc = "For a failure, its kind: error, time, memory or result." },
  { "Text", "string" },
})

local FAILURES = { "Failures", "uint", doc = "Of the current version." }
local LAST_FAILURE = { "LastFailure", "?ScriptLine" }

schema.record("ScriptHealth", { { "Name", "string" }, FAILURES, LAST_FAILURE, { "ModifyIndex", "uint" } })
schema.record("ScriptListStub", { { embed = "ScriptStub" }, FAILURES })
schema.record("ScriptInfo", { { embed = "ScriptVersion" }, FAILURES, LAST_FAILURE })

schema.record("ScriptCandidate", {
  doc = "The part of a node that filters and scores see.",
  { "ID", "string" },
  { "Name", "string" },
  { "Datacenter", "string" },
  { "NodeClass", "string" },
  { "NodePool", "string" },
  { "Attributes", "map[string]" },
  { "Meta", "map[string]" },
})
