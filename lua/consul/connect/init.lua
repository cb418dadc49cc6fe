--- A task's place in Consul's service mesh, which its `kind` names. docs/connect.md describes the mesh.
local consul = require("consul")
local scope = require("consul.scope")
local tables = require("util.tables")

local connect = {}

---@class connect.Member
---@field task client.TaskRunner
---@field role "native"|"proxy"|"ingress"|"terminating"|"mesh"
---@field service table the group's
---@field cluster consul.Cluster
---@field namespace string?

---@param task client.TaskRunner
---@return connect.Member?, string?
function connect.member(task)
  local runner, role, name = task.owner, task.definition.Kind:match("^connect%-(%a+):(.*)$")
  local service = tables.filter(runner.group.Services, function(each)
    return each.Name == name and each.Connect
  end)[1]
  if not service then
    return nil, ("the task's kind is %q, but the group has no such service"):format(task.definition.Kind)
  end
  local cluster_name, namespace = scope(runner, nil, service)
  local cluster, problem = consul.cluster(runner.client.settings.agent, cluster_name)
  return cluster and { task = task, role = role, service = service, cluster = cluster, namespace = namespace },
    problem
end

--- Calls `attempt` until it gives a value, and tells the task each new reason for the wait.
---@generic T
---@param member connect.Member
---@param what string
---@param attempt fun(): T?, string?
---@return T
function connect.persist(member, what, attempt)
  local failures, said = 0, nil
  while true do
    local value, problem = attempt()
    if value ~= nil then
      return value
    elseif problem and problem ~= said then
      member.task:emit(
        require("client.events").consul(("Cannot %s, and will try again: %s"):format(what, problem))
      )
    end
    failures, said = failures + 1, problem or said
    member.cluster:back_off(failures)
  end
end

--- The token of the service's identity. A task never gets the agent's.
---@param member connect.Member
---@return string? secret nil if the service has no identity
function connect.token(member)
  local login = require("consul.tokens").of_service(member.task.owner, nil, member.service)
  return login and connect.persist(member, "log in to Consul", function()
    return login:token()
  end)
end

--- Whether the group has a network of its own, from which Consul's addresses cannot be reached.
---@param group table
---@return boolean
function connect.is_enclosed(group)
  local mode = ((group.Networks or {})[1] or {}).Mode or ""
  return mode == "bridge" or mode:find("^cni/") ~= nil
end

--- Consul's HTTP address, as its own programs take it.
---@param cluster consul.Cluster
---@return string
function connect.http_address(cluster)
  return (cluster.access.address:gsub("^unix:", "unix://"))
end

--- The same for gRPC; it may have a scheme.
---@param cluster consul.Cluster
---@return string?, string?
function connect.grpc_address(cluster)
  local text = cluster.settings.GRPCAddr
  if text:find("{{", 1, true) then
    local address, problem = require("config.sockaddr").expand(text)
    return address, problem and "consul.grpc_address: " .. problem
  end
  return text ~= "" and text or "127.0.0.1:8502"
end

--- What tells Consul's programs whether to use TLS.
---@param cluster consul.Cluster
---@return table<string, string>
function connect.tls_variables(cluster)
  return {
    CONSUL_HTTP_SSL = tostring(cluster.access.tls ~= nil),
    CONSUL_HTTP_SSL_VERIFY = tostring(cluster.settings.VerifySSL ~= false),
  }
end

return connect
