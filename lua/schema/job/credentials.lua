--- How a task proves who it is, and what it gets for that.
local record = require("schema.job.declare").record

record("WorkloadIdentity", {
  doc = "A signed token that names the workload. The one without a name is the task's default identity.",
  key = "Name",
  { "Name", "string", hcl = "name", doc = "Unique in the task." },
  { "Audience", "[]string", hcl = "aud", keep_empty = true, doc = "Who should accept it." },
  {
    "ChangeMode",
    "string",
    hcl = "change_mode",
    doc = "When it is renewed: `noop` (if not set), `restart` or `signal`.",
  },
  { "ChangeSignal", "string", hcl = "change_signal", doc = "Signal for that mode." },
  { "Env", "bool", hcl = "env", doc = "Put it in `NOMAD_TOKEN`, or `NOMAD_TOKEN_<name>`." },
  { "File", "bool", hcl = "file", doc = "Write it to the `secrets` directory." },
  { "Filepath", "string", hcl = "filepath", doc = "Write it here instead, in the task's directory." },
  { "ServiceName", "string", hcl = "service_name", doc = "Service that it stands for; set by the servers." },
  { "TTL", "duration", hcl = "ttl", doc = "How long it is valid. For ever, if not set." },
})

record("Vault", {
  doc = "Gives the task a Vault token.",
  nullable = true,
  { "Policies", "[]string", only = "submitted", hcl = "policies", doc = "Obsolete; the role decides." },
  { "Role", "string", hcl = "role", nullable = false, doc = "Role to log in as." },
  { "Namespace", "string", hcl = "namespace", default = "", doc = "Vault namespace." },
  {
    "Cluster",
    "string",
    hcl = "cluster",
    nullable = false,
    default = "default",
    doc = "Which of the agent's `vault` blocks to use.",
  },
  { "Env", "bool", hcl = "env", default = true, doc = "Put the token in `VAULT_TOKEN`." },
  {
    "DisableFile",
    "bool",
    hcl = "disable_file",
    default = false,
    doc = "Do not write it to `secrets/vault_token`.",
  },
  {
    "ChangeMode",
    "string",
    hcl = "change_mode",
    default = "restart",
    doc = "When it changes: `noop`, `restart` or `signal`.",
  },
  { "ChangeSignal", "string", hcl = "change_signal", default = "SIGHUP", doc = "Signal for that mode." },
  {
    "AllowTokenExpiration",
    "bool",
    hcl = "allow_token_expiration",
    default = false,
    doc = "Do not renew it.",
  },
})

record("Consul", {
  doc = "Which Consul the services and templates use.",
  { "Namespace", "string", hcl = "namespace", doc = "Consul namespace." },
  {
    "Cluster",
    "string",
    hcl = "cluster",
    default = "default",
    doc = "Which of the agent's `consul` blocks to use.",
  },
  { "Partition", "string", hcl = "partition", doc = "Run only on nodes of this admin partition." },
})

record("Secret", {
  doc = "A secret that the task can use as `${secret.<label>.<key>}`.",
  key = "Name",
  { "Name", "string", label = true },
  { "Provider", "string", hcl = "provider", doc = "`nomad`, `vault`, or the name of a plugin." },
  { "Path", "string", hcl = "path", doc = "Where the provider keeps it." },
  { "Config", "map[any]", hcl = "config", diff_as = "leaves", doc = "Settings for `nomad` and `vault`." },
  { "Env", "map[string]", hcl = "env", doc = "Environment of a plugin." },
})
