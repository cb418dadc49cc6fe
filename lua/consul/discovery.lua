--- Finds servers in Consul's catalogue, for a server that has no leader and a client that has no server.
local duration = require("util.duration")
local json = require("json")
local net = require("net")
local tables = require("util.tables")
local logger = require("log").named("consul")

local discovery = {}

local MOST_DATACENTERS, INTERVAL = 25, 2 * duration.SECOND

---@param instance table
---@return string
local function address_of(instance)
  return net.join(
    instance.ServiceAddress ~= "" and instance.ServiceAddress or instance.Address,
    instance.ServicePort
  )
end

--- Tries the servers of each datacenter in turn. Consul lists the nearest first.
---@param cluster consul.Cluster
---@param tag "rpc"|"serf"
---@param try join.Try
---@return string? problem
local function search(cluster, tag, try)
  local name = cluster.settings.ServerServiceName
  local datacenters, problem = cluster:call("GET", "catalog/datacenters", {
    shape = function(names)
      return json.is_array(names) and table.concat(names)
    end,
  })
  for _, datacenter in ipairs(table.move(datacenters and datacenters.value or {}, 1, MOST_DATACENTERS, 1, {})) do
    local reply, failure = cluster:call("GET", "catalog/service/" .. name, {
      query = { dc = datacenter, tag = tag, stale = "", near = "_agent" },
      shape = function(instances)
        return json.is_array(instances) and tables.map(instances, address_of)
      end,
    })
    local joined = false
    if reply and reply.value[1] then
      joined, failure = try(tables.map(reply.value, address_of))
    end
    if joined then
      return nil
    end
    problem = problem or failure
  end
  return problem or ("Consul lists no service %q with the tag %q"):format(name, tag)
end

---@param cluster consul.Cluster
---@param tag "rpc"|"serf"
---@param is_lost fun(): boolean
---@param try join.Try
local function keep_searching(cluster, tag, is_lost, try)
  local failures, said = 0, nil
  while true do
    local problem = is_lost() and search(cluster, tag, try) or nil
    if problem and problem ~= said then
      logger:warn("cannot find servers through Consul yet", "error", problem)
    end
    failures, said = problem and failures + 1 or 0, problem
    cluster.reloaded:wait(problem and cluster.pause(failures) or INTERVAL)
  end
end

---@param cluster consul.Cluster
---@param server server.Server
function discovery.for_server(cluster, server)
  keep_searching(cluster, "serf", function()
    return not server:contact()
  end, function(addresses)
    local _, problem, met_another = server.gossip:join(addresses)
    return met_another == true, problem or "only this server was found"
  end)
end

--- Consul may list the servers of several regions, so those that it lists are asked for the client's own.
---@param cluster consul.Cluster
---@param client client.Client
function discovery.for_client(cluster, client)
  keep_searching(cluster, "rpc", function()
    return not client:session()
  end, function(addresses)
    local problem
    for _, address in ipairs(addresses) do
      local reply, failure =
        client.link:call_at(address, "Status.Peers", { Region = client.settings.agent.Region })
      if reply and reply[1] then
        return client.link:offer(reply)
      end
      problem = problem or failure
    end
    return false, problem or "the servers have no leader yet"
  end)
end

return discovery
