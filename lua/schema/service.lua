--- The catalogue of services with `provider = "nomad"`, and the results of their checks.
local schema = require("schema")

schema.record("ServiceRegistration", {
  doc = "One instance of a service.",
  { "ID", "string" },
  { "ServiceName", "string" },
  { "Namespace", "string" },
  { "NodeID", "string" },
  { "Datacenter", "string" },
  { "JobID", "string" },
  { "AllocID", "string" },
  { "Tags", "[]string" },
  { "Address", "string" },
  { "Port", "int" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})

local HEALTH =
  { "Health", "string", doc = "failure if a check fails, else pending if one has not run, else success." }

schema.record("ServiceInstance", { { embed = "ServiceRegistration" }, HEALTH })

schema.record("ServiceHealth", {
  doc = "How the checks of an instance stand, as its node last said.",
  { "ID", "string" },
  { "ServiceName", "string" },
  { "Namespace", "string" },
  { "JobID", "string" },
  { "AllocID", "string" },
  HEALTH,
  { "ModifyIndex", "uint" },
})

schema.record(
  "ServiceStub",
  { { "ServiceName", "string" }, { "Tags", "[]string", doc = "Of all its instances." } }
)
schema.record("ServiceListStub", { { "Namespace", "string" }, { "Services", "[]ServiceStub" } })

schema.record("CheckResult", {
  { "ID", "string" },
  { "Mode", "string", doc = "healthiness, or readiness for one that deployments ignore." },
  { "Status", "string", doc = "pending, success or failure." },
  { "StatusCode", "int", omitempty = true },
  { "Output", "string" },
  { "Timestamp", "int", doc = "Seconds since the epoch." },
  { "Group", "string", doc = "The allocation's name." },
  { "Task", "string", omitempty = true },
  { "Service", "string" },
  { "Check", "string" },
})
