--- Disks and volumes.
local record = require("schema.job.declare").record

record("EphemeralDisk", {
  doc = "The allocation's own directory, which holds its logs too.",
  nullable = true,
  {
    "Sticky",
    "bool",
    hcl = "sticky",
    default = false,
    doc = "Prefer the same node for a replacement, and keep the data there.",
  },
  { "Migrate", "bool", hcl = "migrate", default = false, doc = "Also copy the data to another node." },
  { "SizeMB", "int", hcl = "size", default = 300, doc = "MiB counted in placement. It is not a limit." },
})

record("CSIMountOptions", {
  doc = "How the file system of a CSI volume is mounted.",
  { "FSType", "string", hcl = "fs_type", doc = "Such as `ext4`." },
  { "MountFlags", "[]string", hcl = "mount_flags", keep_empty = true, doc = "Such as `noatime`." },
})

record("VolumeRequest", {
  doc = "A volume that the group's tasks can mount.",
  key = "Name",
  { "Name", "string", label = true },
  { "Type", "string", hcl = "type", doc = "`host` or `csi`." },
  { "Source", "string", hcl = "source", doc = "Name of the host volume, or ID of the CSI volume." },
  { "ReadOnly", "bool", hcl = "read_only", doc = "No task writes to it." },
  { "Sticky", "bool", hcl = "sticky", doc = "A replacement gets the same dynamic host volume." },
  {
    "AccessMode",
    "string",
    hcl = "access_mode",
    doc = "Who may use it at once, such as `single-node-writer`.",
  },
  { "AttachmentMode", "string", hcl = "attachment_mode", doc = "`file-system` or `block-device`." },
  { "MountOptions", "?CSIMountOptions", hcl = "mount_options" },
  {
    "PerAlloc",
    "bool",
    hcl = "per_alloc",
    doc = "Add the allocation's index to the source, as in `data[0]`.",
  },
})

record("VolumeMount", {
  doc = "Where a task sees one of the group's volumes.",
  key = "Volume",
  nullable = true,
  { "Volume", "string", hcl = "volume", doc = "Label of the `volume` block." },
  { "Destination", "string", hcl = "destination", doc = "Path inside the task." },
  { "ReadOnly", "bool", hcl = "read_only", default = false, doc = "This task does not write to it." },
  {
    "PropagationMode",
    "string",
    hcl = "propagation_mode",
    default = "private",
    doc = "For mounts beneath it: `private`, `host-to-task` or `bidirectional`.",
  },
  { "SELinuxLabel", "string", hcl = "selinux_label", default = "", doc = "`z` (shared) or `Z` (private)." },
})

record("TaskCSIPluginConfig", {
  doc = "Marks the task as a CSI plugin.",
  { "ID", "string", hcl = "id", doc = "Name by which volumes refer to the plugin." },
  { "Type", "string", hcl = "type", doc = "`node`, `controller` or `monolith`." },
  {
    "MountDir",
    "string",
    hcl = "mount_dir",
    default = "/csi",
    doc = "Directory of its socket, inside the task.",
  },
  {
    "StagePublishBaseDir",
    "string",
    hcl = "stage_publish_base_dir",
    default = "/local/csi",
    doc = "Where it mounts volumes, inside the task.",
  },
  {
    "HealthTimeout",
    "duration",
    hcl = "health_timeout",
    default = 30000000000,
    doc = "It is restarted if not healthy by then.",
  },
})
