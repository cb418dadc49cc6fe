--- A variable, as its file states it. `var get -out=hcl` writes the indexes and times too.
require("schema").record("VariableSpec", {
  { "Namespace", "string", hcl = "namespace" },
  { "Path", "string", hcl = "path" },
  { "Items", "map[string]", hcl = "items", secret = true },
  { "CreateIndex", "uint", hcl = "create_index" },
  { "ModifyIndex", "uint", hcl = "modify_index" },
  { "CreateTime", "int", hcl = "create_time" },
  { "ModifyTime", "int", hcl = "modify_time" },
})
