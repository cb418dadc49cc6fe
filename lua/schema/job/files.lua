--- Files that are put in a task's directory before it starts.
local record = require("schema.job.declare").record

local SECOND = 1000000000

record("TaskArtifact", {
  doc = "A download, unpacked if it is an archive.",
  key = "RelativeDest",
  nullable = true,
  { "GetterSource", "string", hcl = "source", default = "", doc = "URL to fetch." },
  { "GetterOptions", "map[string]", hcl = "options", doc = "Options for the fetch, such as `checksum`." },
  { "GetterHeaders", "map[string]", hcl = "headers", doc = "HTTP request headers." },
  {
    "GetterMode",
    "string",
    hcl = "mode",
    default = "any",
    doc = "What the source is: `file`, `dir` or `any`.",
  },
  {
    "GetterInsecure",
    "bool",
    hcl = "insecure",
    default = false,
    doc = "Do not verify the server's certificate.",
  },
  {
    "RelativeDest",
    "string",
    hcl = "destination",
    doc = "Path in the task's directory. In `local/`, if not set.",
  },
  { "Chown", "bool", hcl = "chown", nullable = false, doc = "Give the files to the task's user." },
})

record("ChangeScript", {
  doc = "A command to run in the task when the template changes.",
  nullable = true,
  { "Command", "string", hcl = "command", default = "", doc = "Program to run." },
  { "Args", "[]string", hcl = "args", keep_empty = true, doc = "Its arguments." },
  { "Timeout", "duration", hcl = "timeout", default = 5 * SECOND, doc = "How long it may take." },
  { "FailOnError", "bool", hcl = "fail_on_error", default = false, doc = "Kill the task if it fails." },
})

record("WaitConfig", {
  doc = "Lets a burst of changes settle before rendering.",
  { "Min", "?duration", hcl = "min", doc = "Quiet time to wait for." },
  { "Max", "?duration", hcl = "max", doc = "Longest wait." },
})

record("Template", {
  doc = "A file rendered from a template, and again when its inputs change.",
  key = "DestPath",
  nullable = true,
  { "SourcePath", "string", hcl = "source", default = "", doc = "File that holds the template." },
  {
    "DestPath",
    "string",
    hcl = "destination",
    default = "",
    doc = "File to write, in the task's directory.",
  },
  {
    "EmbeddedTmpl",
    "string",
    hcl = "data",
    default = "",
    doc = "The template itself, in place of `source`.",
  },
  {
    "ChangeMode",
    "string",
    hcl = "change_mode",
    default = "restart",
    doc = "On a change: `noop`, `restart`, `signal` or `script`.",
  },
  { "ChangeScript", "?ChangeScript", hcl = "change_script" },
  {
    "ChangeSignal",
    "string",
    hcl = "change_signal",
    default = "",
    doc = "Signal for that mode; `SIGHUP`, if not set.",
  },
  { "Once", "bool", hcl = "once", default = false, doc = "Render one time only." },
  {
    "Splay",
    "duration",
    hcl = "splay",
    default = 5 * SECOND,
    doc = "Longest random wait before acting on a change.",
  },
  { "Perms", "string", hcl = "perms", default = "0644", doc = "Mode of the file, in octal." },
  { "Uid", "?int", hcl = "uid", doc = "Owner of the file." },
  { "Gid", "?int", hcl = "gid", doc = "Group of the file." },
  { "LeftDelim", "string", hcl = "left_delimiter", default = "{{", doc = "Opens an action." },
  { "RightDelim", "string", hcl = "right_delimiter", default = "}}", doc = "Closes an action." },
  {
    "Envvars",
    "bool",
    hcl = "env",
    default = false,
    doc = "Read the result as `KEY=value` lines into the environment.",
  },
  { "VaultGrace", "duration", hcl = "vault_grace", default = 0, doc = "Obsolete; has no effect." },
  { "Wait", "?WaitConfig", hcl = "wait", diff = "Template" },
  {
    "ErrMissingKey",
    "bool",
    hcl = "error_on_missing_key",
    default = false,
    doc = "Fail on a map key that does not exist.",
  },
})

record("DispatchPayloadConfig", {
  doc = "Where the task finds the payload of a dispatch.",
  { "File", "string", hcl = "file", doc = "Path in the `local` directory." },
})
