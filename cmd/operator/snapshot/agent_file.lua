--- The configuration file of `operator snapshot agent`, and what that command refuses.
local declare = require("schema.config.declare")

local file = {}

file.NO_CONSUL = "it does not use Consul; the servers' own `snapshots` block survives a change of leader"
file.NO_CLOUD = "it saves to a directory only"
file.NO_LOG = "it prints one line for each snapshot"

---@param why string
---@return fun(value: any): string?
local function refused(why)
  return function(value)
    return value and "it is not supported: " .. why or nil
  end
end

-- stylua: ignore start
declare.record("SnapshotAgentFile", {
  strict = true,
  { "Nomad", "SnapshotAgentConnection" },
  { "Snapshot", "SnapshotAgentRule" },
  { "LocalStorage", "SnapshotAgentDirectory" },
  { "Consul", "SnapshotAgentConsul" },
  { "Log", "map[any]" },
  { "AwsStorage", "map[any]", secret = true },
  { "AzureBlobStorage", "map[any]", secret = true },
  { "GoogleStorage", "map[any]" },
})

--- Each field is named as the general option that it stands for.
declare.record("SnapshotAgentConnection", {
  strict = true,
  { "address", "string" },
  { "token", "string", secret = true },
  { "region", "string" },
  { "ca_cert", "string", hcl = "ca_file" },
  { "ca_path", "string" },
  { "client_cert", "string", hcl = "cert_file" },
  { "client_key", "string", hcl = "key_file" },
  { "tls_server_name", "string" },
})

--- And here, as the command's own.
declare.record("SnapshotAgentRule", {
  strict = true,
  { "interval", "duration", min = 0 },
  { "retain", "int", min = 0 },
  { "stale", "bool" },
  { "max_failures", "int", min = 0 },
  { "prefix", "string", check = declare.word },
  { "service", "string", check = refused(file.NO_CONSUL) },
  { "deregister_after", "string", check = refused(file.NO_CONSUL) },
  { "lock_key", "string", check = refused(file.NO_CONSUL) },
})

declare.record("SnapshotAgentDirectory", { strict = true, { "local_path", "string", hcl = "path" } })
declare.record("SnapshotAgentConsul", { strict = true, { "Enabled", "bool" } })
-- stylua: ignore end

---@param cli cmd.Session
---@param path string
---@return table options those that the file sets
function file.read(cli, path)
  local text = require("cmd.lib.input").read(cli, path)
  local read =
    cli:must("Error reading the configuration", require("hcl.legacy").load(text, "SnapshotAgentFile", path))
  for _, block in ipairs({
    { "consul", (read.Consul or {}).Enabled, file.NO_CONSUL },
    { "log", read.Log, file.NO_LOG },
    { "aws_storage", read.AwsStorage, file.NO_CLOUD },
    { "azure_blob_storage", read.AzureBlobStorage, file.NO_CLOUD },
    { "google_storage", read.GoogleStorage, file.NO_CLOUD },
  }) do
    if block[2] then
      cli:fail("The block %s is not supported: %s", block[1], block[3])
    end
  end
  return require("util.tables").merge(read.Nomad, read.Snapshot, read.LocalStorage)
end

return file
