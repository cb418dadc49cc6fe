--- The `acl`, `tls`, `keyring`, `audit` and `sentinel` blocks.
local SECOND = require("util.duration").SECOND
local record = require("schema.config.declare").record

---@param mode string
---@return string?
local function check_mode(mode)
  return not mode:find("^0?[1-7][0-7][0-7]$") and 'it must be permissions in octal, such as "0600"' or nil
end

-- stylua: ignore start
record("ACLConfig", {
  strict = true,
  { "Enabled", "bool", "Require tokens." },
  { "TokenTTL", "duration", "How long a client remembers a token.", default = 30 * SECOND },
  { "PolicyTTL", "duration", "The same for a policy.", default = 30 * SECOND },
  { "RoleTTL", "duration", "The same for a role.", default = 30 * SECOND },
  { "TokenMinExpirationTTL", "duration", "The shortest lifetime of a token that expires." },
  { "TokenMaxExpirationTTL", "duration", "The longest." },
  { "ReplicationToken", "string", "The token for copying from the authoritative region.", secret = true },
})

record("TLSConfig", {
  strict = true,
  { "EnableHTTP", "bool", "Use TLS for the API.", hcl = "http" },
  { "EnableRPC", "bool", "Use mutual TLS for RPC.", hcl = "rpc" },
  { "CAFile", "string", "The authority's certificate." },
  { "CertFile", "string", "The agent's certificate." },
  { "KeyFile", "string", "The agent's key." },
  { "VerifyHTTPSClient", "bool", "Require a certificate from the API's callers." },
  { "VerifyServerHostname", "bool", "Require the role and region in a peer's certificate." },
  { "RPCUpgradeMode", "bool", "Accept RPC without TLS too, while a cluster changes over." },
  { "TLSCipherSuites", "string", "Cipher suites, with commas between them." },
  { "TLSMinVersion", "string", "The oldest version to accept.", choices = { "tls10", "tls11", "tls12", "tls13" } },
})

record("KeyringConfig", {
  rest = "Config",
  { "Provider", "string", label = true },
  { "Name", "string", "Tells apart blocks of one provider. Any other name in the block is a setting of the provider." },
  { "Active", "bool", "Wrap new keys with this one." },
  { "Config", "map[any]", hcl = false, json = false, secret = true },
})

record("AuditConfig", {
  strict = true,
  { "Enabled", "?bool", "Record each request." },
  { "Sinks", "[]AuditSinkConfig", "Where records go.", hcl = "sink", key = "Name" },
  { "Filters", "[]AuditFilterConfig", "Requests to leave out.", hcl = "filter", key = "Name" },
})

record("AuditSinkConfig", {
  { "Name", "string", label = true },
  { "Type", "string", "`file`.", choices = { "file" } },
  { "DeliveryGuarantee", "string", "`enforced` fails a request that cannot be recorded; `best-effort` does not. `enforced`, if not set.", choices = { "enforced", "best-effort" } },
  { "Format", "string", "`json`.", choices = { "json" } },
  { "Path", "string", "The file. If not set, `audit/audit.log` in `data_dir`." },
  { "Mode", "string", "Its permissions, in octal; `0600`, if not set.", check = check_mode },
  { "RotateBytes", "int", "Size at which it is rotated; 0 is no limit.", min = 0 },
  { "RotateDuration", "duration", "Age at which it is rotated; a day, if not set.", min = 0 },
  { "RotateMaxFiles", "int", "Old files to keep; 0 keeps all.", min = 0 },
})

record("AuditFilterConfig", {
  { "Name", "string", label = true },
  { "Type", "string", "`HTTPEvent`.", choices = { "HTTPEvent" } },
  { "Endpoints", "[]string", "Paths, which may hold `*`." },
  { "Stages", "[]string", "`OperationReceived`, `OperationComplete` or `*`." },
  { "Operations", "[]string", "HTTP methods, or `*`." },
})

record("SentinelConfig", {
  { "Imports", "[]SentinelImportConfig", "A plugin that policies can import.", hcl = "import", append = true },
  { "AdditionalEnabledModules", "[]string", "More standard modules to allow.", append = true },
})

record("SentinelImportConfig", {
  { "Name", "string", label = true },
  { "Path", "string", "The program." },
  { "Args", "[]string", "Its arguments." },
})
-- stylua: ignore end
