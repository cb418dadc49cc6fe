--- A variable, as its file states it.
require("schema").record("VariableSpec", {
  { "Namespace", "string", hcl = "namespace" },
  { "Path", "string", hcl = "path" },
  { "Items", "map[string]", hcl = "items", secret = true },
})
