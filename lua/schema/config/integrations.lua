--- The `consul`, `vault` and `ui` blocks.
local SECOND = require("util.duration").SECOND
local record = require("schema.config.declare").record

-- stylua: ignore start
record("ConsulConfig", {
  { "Name", "string", "What jobs call this cluster.", default = "default" },
  { "Addr", "string", "The local Consul agent.", hcl = "address", default = "localhost:8500" },
  { "GRPCAddr", "string", "Its gRPC port, for Connect.", hcl = "grpc_address" },
  { "Namespace", "string", "The Consul namespace." },
  { "Token", "string", "The agent's token.", secret = true },
  { "Auth", "string", "`user:password` for HTTP.", secret = true },
  { "Timeout", "duration", "Time for a request.", default = 5 * SECOND },
  { "EnableSSL", "?bool", "Use HTTPS.", hcl = "ssl", default = false },
  { "VerifySSL", "?bool", "Check Consul's certificate.", default = true },
  { "ShareSSL", "?bool", "Give these TLS settings to Connect native tasks." },
  { "CAFile", "string", "The authority's certificate." },
  { "GRPCCAFile", "string", "The same for gRPC.", hcl = "grpc_ca_file" },
  { "CertFile", "string", "The certificate to show to Consul." },
  { "KeyFile", "string", "Its key." },
  { "AutoAdvertise", "?bool", "Register the agent as a service.", default = true },
  { "ChecksUseAdvertise", "?bool", "Point its checks at the advertised address.", default = false },
  { "Tags", "[]string", "Its tags.", append = true },
  { "ServerAutoJoin", "?bool", "Servers find each other through Consul.", default = true },
  { "ServerServiceName", "string", "The servers' service.", default = "nomad" },
  { "ServerHTTPCheckName", "string", "Name of their HTTP check.", default = "Nomad Server HTTP Check" },
  { "ServerRPCCheckName", "string", "Name of their RPC check.", default = "Nomad Server RPC Check" },
  { "ServerSerfCheckName", "string", "Name of their gossip check.", default = "Nomad Server Serf Check" },
  { "ServerFailuresBeforeWarning", "int", "Failures in a row that make those checks warn." },
  { "ServerFailuresBeforeCritical", "int", "Failures in a row that make them critical." },
  { "ClientAutoJoin", "?bool", "Clients find servers through Consul.", default = true },
  { "ClientServiceName", "string", "The clients' service.", default = "nomad-client" },
  { "ClientHTTPCheckName", "string", "Name of their check.", default = "Nomad Client HTTP Check" },
  { "ClientFailuresBeforeWarning", "int", "Failures in a row that make it warn." },
  { "ClientFailuresBeforeCritical", "int", "Failures in a row that make it critical." },
  { "ServiceIdentityAuthMethod", "string", "The auth method for services.", hcl = "service_auth_method", default = "nomad-workloads" },
  { "TaskIdentityAuthMethod", "string", "The auth method for tasks.", hcl = "task_auth_method", default = "nomad-workloads" },
  { "ServiceIdentity", "?IdentityConfig", "The identity of a service that has none." },
  { "TaskIdentity", "?IdentityConfig", "The identity of a task that has none." },
  { "Declared", "bool", "A file, a flag or CONSUL_HTTP_ADDR asks for Consul.", hcl = false },
})

record("VaultConfig", {
  { "Name", "string", "What jobs call this cluster.", default = "default" },
  { "Enabled", "?bool", "Let jobs use it." },
  { "Addr", "string", "Its URL.", hcl = "address", default = "https://vault.service.consul:8200" },
  { "Namespace", "string", "The Vault namespace." },
  { "Role", "string", "The role of a job that names none.", hcl = "create_from_role" },
  { "JWTAuthBackendPath", "string", "Where the JWT auth method is mounted.", default = "jwt-nomad" },
  { "Token", "string", "Obsolete: tasks log in with their identities.", secret = true },
  { "TLSCaFile", "string", "The authority's certificate.", hcl = "ca_file" },
  { "TLSCaPath", "string", "A directory of them.", hcl = "ca_path" },
  { "TLSCertFile", "string", "The certificate to show to Vault.", hcl = "cert_file" },
  { "TLSKeyFile", "string", "Its key.", hcl = "key_file" },
  { "TLSServerName", "string", "The name to expect in Vault's certificate." },
  { "TLSSkipVerify", "?bool", "Do not check that certificate." },
  { "DefaultIdentity", "?IdentityConfig", "The identity of a task that has none." },
  { "ConnectionRetryIntv", "duration", hcl = false, default = 30 * SECOND },
})

record("IdentityConfig", {
  { "Audience", "[]string", "Who it is for.", hcl = "aud" },
  { "TTL", "?duration", "Its lifetime." },
  { "Env", "?bool", "Put it in the task's environment." },
  { "File", "?bool", "Write it in the task's secrets directory." },
  { "Filepath", "string", "Write it here instead." },
  { "ExtraClaims", "map[string]", "More claims." },
})

record("UIConfig", {
  { "Enabled", "?bool", "Serve it.", default = true },
  { "ShowCLIHints", "?bool", "Let commands print links to it.", default = true },
  { "ContentSecurityPolicy", "ContentSecurityConfig", "Its Content-Security-Policy header." },
  { "Consul", "UILinkConfig", "Links to Consul." },
  { "Vault", "UILinkConfig", "Links to Vault." },
  { "Label", "UILabelConfig", "A label on every page." },
})

record("ContentSecurityConfig", {
  { "ConnectSrc", "[]string", "`connect-src`.", default = { "'self'" } },
  { "DefaultSrc", "[]string", "`default-src`.", default = { "'none'" } },
  { "FormAction", "[]string", "`form-action`.", default = { "'none'" } },
  { "FrameAncestors", "[]string", "`frame-ancestors`.", default = { "'none'" } },
  { "ImgSrc", "[]string", "`img-src`.", default = { "'self'", "data:", "blob:" } },
  { "ScriptSrc", "[]string", "`script-src`.", default = { "'self'" } },
  { "StyleSrc", "[]string", "`style-src`.", default = { "'self'", "'unsafe-inline'" } },
})

record("UILinkConfig", {
  { "BaseUIURL", "string", "The address of its web interface.", hcl = "ui_url" },
})

record("UILabelConfig", {
  { "Text", "string", "What it says." },
  { "TextColor", "string", "A CSS colour." },
  { "BackgroundColor", "string", "A CSS colour." },
})
-- stylua: ignore end
