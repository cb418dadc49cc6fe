--- What a node's attributes say of the Consul agents beside it. They stay as they are while one is away.
local async = require("async")
local consul = require("consul")
local duration = require("util.duration")
local net = require("net")
local tables = require("util.tables")
local logger = require("log").named("consul")

local fingerprint = {}

local FIRST_PATIENCE, INTERVAL = duration.SECOND, duration.MINUTE

--- The attributes that each cluster has given, so that those which it no longer gives can be taken back.
---@type table<consul.Cluster, table<string, string>>
local given = {}

--- Where a task in a network of its own can reach Consul's name server.
---@param agent table the reply of /v1/agent/self
---@param node table
---@return string?
local function name_server(agent, node)
  local addresses = (agent.DebugConfig or {}).DNSAddrs
  local host = net.split(((addresses or {})[1] or ""):gsub("^%a+://", ""), 0)
  if host == "0.0.0.0" or host == "::" then
    return node.Attributes["unique.network.ip-address"]
  end
  return host and host ~= "::1" and not host:find("^127%.") and host ~= "" and host or nil
end

---@param agent table the reply of /v1/agent/self
---@param cluster consul.Cluster
---@return table<string, any>
local function facts_of(agent, cluster)
  local config, details = agent.Config, agent.DebugConfig or {}
  local enterprise = config.Version:find("+ent", 1, true) ~= nil
  return {
    version = config.Version,
    revision = config.Revision,
    datacenter = config.Datacenter,
    server = config.Server,
    sku = enterprise and "ent" or "oss",
    segment = ((agent.Member or {}).Tags or {}).segment,
    partition = enterprise and (config.Partition or "default") or nil,
    connect = details.ConnectEnabled,
    grpc = cluster.access.tls and details.GRPCTLSPort or details.GRPCPort,
    ["ft.namespaces"] = enterprise,
    ["dns.port"] = details.DNSPort,
  }
end

---@param node table
---@param cluster consul.Cluster
---@return string? problem
---@return boolean? changed
local function describe(node, cluster)
  local reply, problem = cluster:call("GET", "agent/self", {
    shape = function(agent)
      name_server(agent, node)
      return facts_of(agent, cluster) and agent.Config.NodeName .. agent.Config.Datacenter
    end,
  })
  if not reply then
    return problem
  end
  local prefix, config =
    cluster.name == "default" and "consul" or "consul." .. cluster.name, reply.value.Config
  local old, new = given[cluster], { ["unique." .. prefix .. ".name"] = config.NodeName }
  new["unique." .. prefix .. ".dns.addr"] = name_server(reply.value, node)
  for name, value in pairs(facts_of(reply.value, cluster)) do
    new[prefix .. "." .. name] = value ~= "" and tostring(value) or nil
  end
  for name in pairs(tables.merge(old, new)) do
    node.Attributes[name] = new[name]
  end
  given[cluster], node.Links =
    new, tables.merge(node.Links, { [prefix] = config.Datacenter .. "." .. config.NodeName })
  return nil, not tables.deep_equal(old, new)
end

--- The first look, before the node registers. It does not hold the start up for long.
---@param node table
---@param config table the AgentConfig
function fingerprint.first(node, config)
  async.all(tables.map(config.Consuls, function(block)
    return function()
      local cluster = consul.cluster(config, block.Name)
      async.timeout(FIRST_PATIENCE, function()
        return cluster and describe(node, cluster)
      end)
    end
  end))
end

--- Looks until it finds Consul, and from then on now and then, for a new version.
---@param client client.Client
---@param cluster consul.Cluster
function fingerprint.follow(client, cluster)
  local failures = 0
  while true do
    if given[cluster] and failures == 0 then
      cluster.reloaded:wait(INTERVAL)
    end
    local problem, changed = describe(client.node, cluster)
    failures = problem and failures + 1 or 0
    if problem then
      logger[failures == 1 and "warn" or "debug"](logger, "cannot fingerprint Consul", "error", problem)
      cluster:back_off(failures)
    elseif changed then
      logger:info("fingerprinted Consul", "cluster", cluster.name)
      client.node_values =
        require("client.environment").node_values(client.node, client.settings.agent.Region)
      client.presence:announce()
    end
  end
end

return fingerprint
