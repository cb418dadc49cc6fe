--- Reads the small kinds of file, each in the dialect that Nomad reads it in.
local kinds = {}

--- By kind: the module that declares its record, and the record.
local LEGACY = {
  acl_policy = { "schema.acl_rules", "ACLRules" },
  namespace = { "schema.namespace", "Namespace" },
  quota = { "schema.quota", "QuotaSpec" },
  variable = { "schema.variable_spec", "VariableSpec" },
  volume = { "schema.volume_spec", "VolumeSpec" },
}

---@param kind "acl_policy"|"namespace"|"node_pool"|"quota"|"variable"|"volume"
---@param text string
---@param filename string  for errors
---@return table? value  sparse
---@return string? errors
---@return string[] warnings
function kinds.parse(kind, text, filename)
  if kind == "node_pool" then
    require("schema.namespace")
    local file, errors = require("hcl").load_constant(text, "NodePoolFile", { filename = filename })
    return file and file.NodePool, errors, {}
  end
  require(LEGACY[kind][1])
  return require("hcl.legacy").load(text, LEGACY[kind][2], filename)
end

return kinds
