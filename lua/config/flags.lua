--- The `agent` command's flags. Each sets one field, and takes its type, help and checks from the schema.
local layout = require("hcl.layout")
local schema = require("schema")
local tables = require("util.tables")

require("schema.config")

local flags = {}

local PATHS = [[
  bind=BindAddr data-dir=DataDir plugin-dir=PluginDir dc=Datacenter region=Region node=NodeName
  log-level=LogLevel log-json=LogJson log-include-location=LogIncludeLocation
  eventlog=Eventlog.Enabled eventlog-level=Eventlog.Level

  server=Server.Enabled bootstrap-expect=Server.BootstrapExpect encrypt=Server.EncryptKey
  join=Server.ServerJoin.StartJoin retry-join=Server.ServerJoin.RetryJoin
  retry-max=Server.ServerJoin.RetryMaxAttempts retry-interval=Server.ServerJoin.RetryInterval
  rejoin=Server.RejoinAfterLeave raft-protocol=Server.RaftProtocol

  client=Client.Enabled servers=Client.Servers state-dir=Client.StateDir alloc-dir=Client.AllocDir
  alloc-mounts-dir=Client.AllocMountsDir node-class=Client.NodeClass node-pool=Client.NodePool meta=Client.Meta
  network-interface=Client.NetworkInterface network-speed=Client.NetworkSpeed
  preferred-address-family=Client.PreferredAddressFamily host-volumes-dir=Client.HostVolumesDir
  host-volume-plugin-dir=Client.HostVolumePluginDir client-intro-token=Client.IntroToken

  acl-enabled=ACL.Enabled acl-replication-token=ACL.ReplicationToken

  consul-address=Consuls.Addr consul-auth=Consuls.Auth consul-auto-advertise=Consuls.AutoAdvertise
  consul-ca-file=Consuls.CAFile consul-cert-file=Consuls.CertFile consul-key-file=Consuls.KeyFile
  consul-checks-use-advertise=Consuls.ChecksUseAdvertise consul-client-auto-join=Consuls.ClientAutoJoin
  consul-client-service-name=Consuls.ClientServiceName consul-client-http-check-name=Consuls.ClientHTTPCheckName
  consul-client-failures-before-critical=Consuls.ClientFailuresBeforeCritical
  consul-client-failures-before-warning=Consuls.ClientFailuresBeforeWarning
  consul-server-service-name=Consuls.ServerServiceName consul-server-http-check-name=Consuls.ServerHTTPCheckName
  consul-server-serf-check-name=Consuls.ServerSerfCheckName consul-server-rpc-check-name=Consuls.ServerRPCCheckName
  consul-server-auto-join=Consuls.ServerAutoJoin
  consul-server-failures-before-critical=Consuls.ServerFailuresBeforeCritical
  consul-server-failures-before-warning=Consuls.ServerFailuresBeforeWarning
  consul-ssl=Consuls.EnableSSL consul-token=Consuls.Token consul-verify-ssl=Consuls.VerifySSL

  vault-enabled=Vaults.Enabled vault-address=Vaults.Addr vault-token=Vaults.Token vault-create-from-role=Vaults.Role
  vault-ca-file=Vaults.TLSCaFile vault-ca-path=Vaults.TLSCaPath vault-cert-file=Vaults.TLSCertFile
  vault-key-file=Vaults.TLSKeyFile vault-tls-skip-verify=Vaults.TLSSkipVerify
  vault-tls-server-name=Vaults.TLSServerName
]]

--- Follows a path down from the top. In a list of blocks it takes the first.
---@param path string
---@param sparse table gains the blocks on the way
---@return schema.Field field, table block
local function follow(path, sparse)
  local record, block = "AgentConfig", sparse
  for name in path:gmatch("(%w+)%.") do
    local parsed = schema.parse(schema.get(record).by_name[name].type)
    block[name] = block[name] or parsed.element and { {} } or {}
    record = assert((parsed.element or parsed).name)
    block = parsed.element and block[name][1] or block[name]
  end
  return schema.get(record).by_name[path:match("%w+$")], block
end

--- As the CLI framework declares flags.
---@type cmd.Flag[]
flags.list = {
  { "config", "list", "A configuration file, or a directory of them. Later ones win.", value = "path" },
  { "dev", "bool", "Be a server and a client on the loopback address, and keep nothing afterwards." },
  {
    "dev-connect",
    "bool",
    "As -dev, but on every address and with the local Consul. Needs root.",
  },
  { "dev-consul", "bool", "As -dev, with the local Consul and the identities that `setup consul` expects." },
  { "dev-vault", "bool", "As -dev, with a Vault at localhost:8200 and a default identity for it." },
  { "vault-allow-unauthenticated", "bool", "", refused = "it is obsolete" },
}
for name, path in PATHS:gmatch("(%S+)=(%S+)") do
  local field = follow(path, {})
  local parsed = layout.plain(schema.parse(field.type))
  table.insert(flags.list, { name, parsed.element and "list" or parsed.kind, field.doc })
end

---@param field schema.Field
---@param given any
---@return any value, string? problem
local function field_value(field, given)
  if field.name == "Meta" then
    local meta = {}
    for _, pair in ipairs(given) do
      local key, value = pair:match("^([^=]+)=(.*)$")
      if not key then
        return nil, "it must be KEY=VALUE"
      end
      meta[key] = value
    end
    return meta
  elseif field.name == "Servers" then
    local servers = {}
    for address in table.concat(given, ","):gmatch("[^,%s]+") do
      servers[#servers + 1] = address
    end
    return servers
  end
  return given, require("hcl.legacy.values").check(field, given)
end

---@param options table as the CLI framework gives them
---@return table? sparse an AgentConfig
---@return string? problem
function flags.to_config(options)
  local sparse = { DevMode = options.dev or options.dev_connect or options.dev_consul or options.dev_vault }
  if options.dev_connect and require("core.sys").uid() ~= 0 then
    return nil, "-dev-connect makes network namespaces, so it needs root"
  end
  sparse.DevConnect, sparse.Consuls = options.dev_connect, options.dev_connect and { {} } or nil
  if options.dev_consul then
    local identity = { Audience = { "consul.io" }, TTL = require("util.duration").HOUR }
    sparse.Consuls = { { ServiceIdentity = identity, TaskIdentity = identity } }
  end
  if options.dev_vault then
    local identity = { Audience = { "vault.io" }, TTL = require("util.duration").HOUR }
    sparse.Vaults = { { Enabled = true, Addr = "http://localhost:8200", DefaultIdentity = identity } }
  end
  for name, path in PATHS:gmatch("(%S+)=(%S+)") do
    local given = options[name:gsub("-", "_")]
    if given ~= nil and not tables.deep_equal(given, {}) then
      local field, block = follow(path, sparse)
      local value, problem = field_value(field, given)
      if problem then
        return nil, ("invalid value for flag -%s: %s"):format(name, problem)
      end
      block[field.name] = value
    end
  end
  return sparse
end

return flags
