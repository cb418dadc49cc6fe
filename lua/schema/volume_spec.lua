--- A CSI volume or a dynamic host volume, as its file states it. Fields have the API's names.
local schema = require("schema")
local shorthand = require("jobspec.shorthand")
local size = require("util.size")

---@param text string
---@return string?
local function check_size(text)
  return select(2, size.parse(text))
end

-- stylua: ignore start
schema.record("VolumeSpec", {
  lenient = true,
  { "Type", "string", hcl = "type", required = true, choices = { "csi", "host" } },
  { "ID", "string", hcl = "id" },
  { "Name", "string", hcl = "name" },
  { "Namespace", "string", hcl = "namespace" },
  { "PluginID", "string", hcl = "plugin_id" },
  { "Parameters", "map[string]", hcl = "parameters" },
  { "RequestedCapabilities", "[]VolumeCapabilitySpec", hcl = "capability" },
  { "RequestedCapacityMin", "int" },
  { "RequestedCapacityMax", "int" },
  { "Capacity", "int" },

  { "ExternalID", "string", hcl = "external_id" },
  { "CloneID", "string", hcl = "clone_id" },
  { "SnapshotID", "string", hcl = "snapshot_id" },
  { "Context", "map[string]", hcl = "context" },
  { "Secrets", "map[string]", hcl = "secrets", secret = true },
  { "MountOptions", "?VolumeMountOptionsSpec", hcl = "mount_options" },
  { "RequestedTopologies", "?TopologyRequestSpec", hcl = "topology_request" },

  { "NodeID", "string", hcl = "node_id" },
  { "NodePool", "string", hcl = "node_pool" },
  { "HostPath", "string", hcl = "host_path" },
  { "Constraints", "[]VolumeConstraintSpec", hcl = "constraint" },

  hcl_fields = {
    { "RequestedCapacityMinText", "string", hcl = "capacity_min", check = check_size },
    { "RequestedCapacityMaxText", "string", hcl = "capacity_max", check = check_size },
    { "CapacityText", "string", hcl = "capacity", check = check_size },
  },
  hcl_finish = function(volume)
    for _, name in ipairs({ "RequestedCapacityMin", "RequestedCapacityMax", "Capacity" }) do
      volume[name], volume[name .. "Text"] = size.parse(volume[name .. "Text"] or ""), nil
    end
  end,
})
-- stylua: ignore end

schema.record("VolumeCapabilitySpec", {
  { "AccessMode", "string", hcl = "access_mode" },
  { "AttachmentMode", "string", hcl = "attachment_mode" },
})

schema.record("VolumeMountOptionsSpec", {
  { "FSType", "string", hcl = "fs_type" },
  { "MountFlags", "[]string", hcl = "mount_flags", secret = true },
})

schema.record("TopologyRequestSpec", {
  { "Required", "?TopologyListSpec", hcl = "required" },
  { "Preferred", "?TopologyListSpec", hcl = "preferred" },
})

schema.record("TopologyListSpec", {
  { "Topologies", "[]TopologySpec", hcl = "topology" },
})

schema.record("TopologySpec", {
  { "Segments", "map[string]", hcl = "segments" },
})

schema.record("VolumeConstraintSpec", {
  { "LTarget", "string", hcl = "attribute" },
  { "Operand", "string", hcl = "operator", default = "=" },
  { "RTarget", "string", hcl = "value" },
  hcl_fields = {
    { "Version", "string", hcl = "version" },
    { "Semver", "string", hcl = "semver" },
    { "Regexp", "string", hcl = "regexp" },
    { "SetContains", "string", hcl = "set_contains" },
    { "DistinctHosts", "bool", hcl = "distinct_hosts" },
    { "DistinctProperty", "string", hcl = "distinct_property" },
  },
  hcl_finish = shorthand.ConstraintSpec,
})
