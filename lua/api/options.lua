--- What every request and every reply carries.
local schema = require("schema")

schema.record("RequestOptions", {
  omitempty = true,
  { "Region", "string", omitempty = true },
  { "Namespace", "string", omitempty = true },
  { "AuthToken", "string", json = "SecretID", omitempty = true },
  { "IdempotencyToken", "string", omitempty = true },
  { "Forwarded", "bool", json = false, doc = "A server has passed it to the leader already." },
  { "CallingNode", "string", json = false, doc = "Under the rule `client`, set by the server that answers." },
  { "MinQueryIndex", "uint", json = false, doc = "A read waits until its index is greater." },
  { "MaxQueryTime", "duration", json = false },
  { "AllowStale", "bool", json = false, doc = "Any server may answer from its own copy." },
  { "Prefix", "string", omitempty = true },
  { "Filter", "string", json = false },
  { "PerPage", "int", json = false },
  { "NextToken", "string", json = false },
  { "Reverse", "bool", json = false },
})

schema.record("ReplyMeta", {
  { "Index", "uint" },
  { "KnownLeader", "bool" },
  { "LastContact", "duration" },
  { "NextToken", "string" },
})

--- The query parameter of each option.
return {
  region = "Region",
  namespace = "Namespace",
  idempotency_token = "IdempotencyToken",
  index = "MinQueryIndex",
  wait = "MaxQueryTime",
  stale = "AllowStale",
  prefix = "Prefix",
  filter = "Filter",
  per_page = "PerPage",
  next_token = "NextToken",
  reverse = "Reverse",
}
