--- Namespaces, which divide jobs, and node pools, which divide nodes.
local schema = require("schema")

schema.record("Namespace", {
  { "Name", "string" },
  { "Description", "string" },
  { "Quota", "string" },
  { "Meta", "map[string]" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})

schema.record("NodePool", {
  { "Name", "string" },
  { "Description", "string" },
  { "Meta", "map[string]" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})
