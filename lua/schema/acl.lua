--- Policies, roles and tokens.
local schema = require("schema")
require("schema.acl_rules")

schema.record("ACLStamps", { { "Hash", "bytes" }, { "CreateIndex", "uint" }, { "ModifyIndex", "uint" } })

schema.record("JobACL", {
  doc = "The workloads that a policy is attached to. An empty field matches all.",
  { "Namespace", "string" },
  { "JobID", "string" },
  { "Group", "string" },
  { "Task", "string" },
})

schema.record("ACLPolicyStub", {
  { "Name", "string" },
  { "Description", "string" },
  { "JobACL", "?JobACL" },
  { embed = "ACLStamps" },
})
schema.record("ACLPolicy", { { embed = "ACLPolicyStub" }, { "Rules", "string" } })
schema.record("ExplainedACLPolicy", { { embed = "ACLPolicy" }, { "RulesJSON", "?ACLRules" } })

schema.record("ACLPolicyLink", { { "Name", "string" } })
schema.record("ACLRole", {
  { "ID", "string" },
  { "Name", "string" },
  { "Description", "string" },
  { "Policies", "[]ACLPolicyLink" },
  { embed = "ACLStamps" },
})

schema.record("ACLRoleLink", { { "ID", "string" }, { "Name", "string" } })
schema.record("ACLTokenTerms", {
  { "AccessorID", "string" },
  { "Name", "string" },
  { "Type", "string", doc = "client or management." },
  { "Policies", "[]string" },
  { "Roles", "[]ACLRoleLink" },
  { "Global", "bool", doc = "It is valid in every region." },
  { "ExpirationTime", "time" },
})
schema.record(
  "ACLTokenStub",
  { { embed = "ACLTokenTerms" }, { "CreateTime", "time" }, { embed = "ACLStamps" } }
)
schema.record("ACLToken", {
  { embed = "ACLTokenStub" },
  { "SecretID", "string", secret = true },
  { "ExpirationTTL", "span" },
})

schema.record("OneTimeToken", {
  { "OneTimeSecretID", "string", secret = true },
  { "AccessorID", "string" },
  { "ExpiresAt", "time" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})

schema.record("ACLClaims", {
  { "Namespace", "string" },
  { "JobID", "string" },
  { "AllocationID", "string" },
  { "TaskName", "string" },
  { "ServiceName", "string" },
  { "NodeID", "string" },
  { "NodePool", "string" },
})
schema.record(
  "ACLIdentity",
  { { "ACLToken", "?ACLToken" }, { "Claims", "?ACLClaims" }, { "ClientID", "string" } }
)
