--- Namespaces, which divide jobs, and node pools, which divide nodes.
local schema = require("schema")

schema.record("Namespace", {
  lenient = true,
  { "Name", "string", hcl = "name", required = true },
  { "Description", "string", hcl = "description" },
  { "Quota", "string", hcl = "quota" },
  { "Capabilities", "?NamespaceCapabilities", hcl = "capabilities" },
  { "NodePoolConfiguration", "?NamespaceChoices", hcl = "node_pool_config" },
  { "VaultConfiguration", "?NamespaceChoices", hcl = "vault" },
  { "ConsulConfiguration", "?NamespaceChoices", hcl = "consul" },
  { "Meta", "map[string]", hcl = "meta" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})

schema.record("NamespaceCapabilities", {
  lenient = true,
  { "EnabledTaskDrivers", "[]string", hcl = "enabled_task_drivers" },
  { "DisabledTaskDrivers", "[]string", hcl = "disabled_task_drivers" },
  { "EnabledNetworkModes", "[]string", hcl = "enabled_network_modes" },
  { "DisabledNetworkModes", "[]string", hcl = "disabled_network_modes" },
})

--- The node pools, or the Vault or Consul clusters, that a namespace's jobs may use.
schema.record("NamespaceChoices", {
  lenient = true,
  { "Default", "string", hcl = "default" },
  { "Allowed", "[]string", hcl = "allowed" },
  { "Denied", "[]string", hcl = "denied" },
})

schema.record("NodePool", {
  { "Name", "string", label = true },
  { "Description", "string", hcl = "description" },
  { "Meta", "map[string]", hcl = "meta" },
  { "NodeIdentityTTL", "duration", hcl = "node_identity_ttl" },
  { "SchedulerConfiguration", "?NodePoolSchedulerConfiguration", hcl = "scheduler_config" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})

schema.record("NodePoolSchedulerConfiguration", {
  { "SchedulerAlgorithm", "string", hcl = "scheduler_algorithm" },
  { "MemoryOversubscriptionEnabled", "?bool", hcl = "memory_oversubscription_enabled" },
})

schema.record("NodePoolFile", {
  { "NodePool", "?NodePool", hcl = "node_pool", required = true },
})
