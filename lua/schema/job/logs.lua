--- A task's log files.
local record = require("schema.job.declare").record

record("LogConfig", {
  doc = "Rotation of the task's standard output and standard error.",
  nullable = true,
  { "MaxFiles", "int", hcl = "max_files", default = 10, doc = "Files kept for each stream." },
  { "MaxFileSizeMB", "int", hcl = "max_file_size", default = 10, doc = "MiB in each file." },
  { "Enabled", "bool", only = "submitted", hcl = "enabled", doc = "Obsolete; see `disabled`." },
  {
    "Disabled",
    "bool",
    hcl = "disabled",
    default = false,
    update = "destructive",
    doc = "Discard the output.",
  },
})
