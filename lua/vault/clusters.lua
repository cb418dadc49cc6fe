--- The Vault clusters that a client is configured with: its connections, and what its node says of them.
local api = require("vault.api")
local async = require("async")
local duration = require("util.duration")
local environment = require("client.environment")
local tables = require("util.tables")
local logger = require("log").named("client.vault")

local clusters = {}

--- A Vault that has been seen is asked this often, in case it has been upgraded.
local SELDOM = 5 * duration.MINUTE
local FIRST_PAUSE, LONGEST_PAUSE = 250 * duration.MILLISECOND, 15 * duration.SECOND

--- Standbys and sealed servers answer too.
local HEALTH =
  "sys/health?standbyok=true&perfstandbyok=true&sealedcode=200&uninitcode=200&drsecondarycode=200"

---@class vault.Cluster
---@field config table its VaultConfig
---@field api vault.Api

--- By name. Look one up for each request, because a reload replaces them.
---@type table<string, vault.Cluster>
clusters.named = {}

--- Notified when settings or certificates have changed, so that what failed is worth another try.
clusters.changed = async.signal()

---@param client client.Client
---@param attributes table<string, string> all that are about Vault
local function publish(client, attributes)
  local current, changed = client.node.Attributes, false
  for name in pairs(tables.merge(current, attributes)) do
    if
      (name:find("^vault%.") or name == "plugins.secrets.vault.version")
      and current[name] ~= attributes[name]
    then
      current[name], changed = attributes[name], true
    end
  end
  if changed then
    client.node_values = environment.node_values(client.node, client.settings.agent.Region)
    client.presence:announce()
  end
end

---@param name string
---@param cluster vault.Cluster
---@return table<string, string>? attributes
local function describe(name, cluster)
  -- Only the root namespace has this route.
  local health, problem = cluster.api:call("GET", HEALTH, { namespace = "root" })
  local version = api.field(health, "string", "version")
  if not version then
    logger:warn("cannot fingerprint Vault", "cluster", name, "error", problem or "its reply has no version")
    return nil
  end
  local prefix = name == "default" and "vault." or ("vault.%s."):format(name)
  return {
    [prefix .. "accessible"] = "true",
    [prefix .. "version"] = version:gsub("^Vault ", ""),
    [prefix .. "cluster_id"] = api.field(health, "string", "cluster_id"),
    [prefix .. "cluster_name"] = api.field(health, "string", "cluster_name"),
    ["plugins.secrets.vault.version"] = "1.0.0",
  }
end

--- Keeps the node's attributes up to date. They outlast an outage, so that it moves no work.
---@param client client.Client
local function fingerprint(client)
  local known, pause = {}, FIRST_PAUSE
  while true do
    local attributes, failed, named = {}, false, clusters.named
    for name, cluster in pairs(named) do
      local found = describe(name, cluster)
      known[name], failed = found or known[name], failed or not found
      attributes = tables.merge(attributes, known[name])
    end
    publish(client, attributes)
    if named == clusters.named then
      clusters.changed:wait(failed and pause or SELDOM)
    end
    pause = failed and math.min(pause * 2, LONGEST_PAUSE) or FIRST_PAUSE
  end
end

--- Opens what a configuration names, and returns the function that puts it to use.
---@param client client.Client
---@param blocks table[] VaultConfigs
---@param replaced table<tls.Material, true> is given what that lets go of
---@return fun()?, string?
function clusters.prepare(client, blocks, replaced)
  local fresh = {}
  for _, config in ipairs(blocks) do
    if config.Enabled then
      local opened, problem = api.new({
        address = config.Addr,
        namespace = config.Namespace,
        tls_ca_cert = config.TLSCaFile,
        tls_ca_path = config.TLSCaPath,
        tls_client_cert = config.TLSCertFile,
        tls_client_key = config.TLSKeyFile,
        tls_server_name = config.TLSServerName,
        tls_skip_verify = config.TLSSkipVerify,
      })
      if not opened then
        return nil, ("vault %q: %s"):format(config.Name, problem)
      elseif opened.material then
        function opened.material.on_change()
          opened:close()
          clusters.changed:notify()
        end
      end
      fresh[config.Name] = { config = config, api = opened }
    end
  end
  for _, cluster in pairs(clusters.named) do
    if cluster.api.material then
      replaced[cluster.api.material] = true
    end
  end
  return function()
    for _, cluster in pairs(clusters.named) do
      cluster.api:close()
    end
    clusters.named = fresh
    clusters.changed:notify()
    if client.settings.allows("fingerprint", "vault") then
      client.loops.vault = client.loops.vault or async.spawn(fingerprint, client)
    end
  end
end

return clusters
