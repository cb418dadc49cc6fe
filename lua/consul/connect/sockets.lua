--- The step that brings Consul into a group's own network, as Unix sockets in alloc/tmp: gRPC for Envoy, and HTTP
--- for native tasks. Bytes pass unchanged, so TLS is between the task and Consul.
local alloc_dir = require("client.alloc_dir")
local async = require("async")
local connect = require("consul.connect")
local consul = require("consul")
local net = require("net")
local scope = require("consul.scope")
local logger = require("log").named("consul.connect")

local sockets = {}

local OPEN = tonumber("777", 8)

--- Of one socket, so that a task cannot use up the agent's descriptors.
local MOST_CONNECTIONS = 256

---@type table<client.AllocRunner, table<string, net.Listener>>
local listeners = {}

--- A socket's place, from the directory that the tasks share.
---@param cluster consul.Cluster
---@param protocol "grpc"|"http"
---@return string
function sockets.path(cluster, protocol)
  return ("tmp/consul_%s%s.sock"):format(cluster.name == "default" and "" or cluster.name .. "_", protocol)
end

---@param from net.Connection
---@param to net.Connection
local function pass_on(from, to)
  local bytes = from:read()
  while bytes and to:write(bytes) do
    bytes = from:read()
  end
  to:close_output()
  to:drain(0)
end

---@param cluster consul.Cluster
---@param protocol string
---@return net.Connection?, string?
local function dial(cluster, protocol)
  local address, problem = cluster.access.address, nil ---@type string?, string?
  if protocol == "grpc" then
    address, problem = connect.grpc_address(cluster)
  end
  if not address then
    return nil, problem
  end
  local _, connection, failure = async.timeout(cluster.settings.Timeout, function()
    return net.dial((address:gsub("^unix://", "unix:"):gsub("^%a+://", "")))
  end)
  return connection, failure or ("no answer from " .. address)
end

---@param runner client.AllocRunner
---@param cluster consul.Cluster
---@param protocol string
---@return fun(inner: net.Connection)
local function relay(runner, cluster, protocol)
  local open, said = 0, nil
  return function(inner)
    local outer, problem = nil, ("the tasks have %d connections already"):format(open) ---@type net.Connection?, string?
    open = open + 1
    local _ <close> = async.defer(function()
      open = open - 1
      if outer then
        outer:close()
      end
    end)
    if open <= MOST_CONNECTIONS then
      outer, problem = dial(cluster, protocol)
    end
    if outer then
      said = nil
      local _ <close> = async.spawn(pass_on, inner, outer)
      pass_on(outer, inner)
    elseif problem ~= said then
      said = problem
      logger:warn("cannot pass a connection on to Consul", "alloc_id", runner.id, "error", problem)
    end
  end
end

---@param runner client.AllocRunner
---@param cluster consul.Cluster
---@param protocol "grpc"|"http"
---@return string? problem
local function listen(runner, cluster, protocol)
  local name = sockets.path(cluster, protocol):match("[^/]*$")
  if listeners[runner][name] then
    return
  end
  local shared <close>, failure = alloc_dir.shared_tmp(runner.directory)
  if shared then
    local listening
    listening, failure = require("core.listener").within(shared:fd(), name, OPEN)
    listeners[runner][name] = listening and net.accept_on(listening, relay(runner, cluster, protocol))
  end
  return failure and ("cannot make alloc/tmp/%s: %s"):format(name, failure)
end

---@param runner client.AllocRunner
function sockets.clean_up(runner)
  for _, listener in pairs(listeners[runner] or {}) do
    listener:close()
  end
  listeners[runner] = nil
end

---@param runner client.AllocRunner
---@return string? problem
function sockets.prepare(runner)
  sockets.clean_up(runner)
  listeners[runner] = {}
  for _, service in ipairs(connect.is_enclosed(runner.group) and runner.group.Services or {}) do
    if service.Connect then
      local cluster, problem = consul.cluster(runner.client.settings.agent, (scope(runner, nil, service)))
      problem = problem or listen(runner, assert(cluster), service.Connect.Native and "http" or "grpc")
      if problem and runner.state.Prepared then
        -- Tasks that an earlier agent started are not ended for it.
        logger:error("cannot bring Consul into a network", "alloc_id", runner.id, "error", problem)
      elseif problem then
        return "connect: " .. problem
      end
    end
  end
end

--- Holds the sockets until the tasks have ended or the agent stops.
---@param runner client.AllocRunner
function sockets.attend(runner)
  local _ <close> = async.defer(function()
    sockets.clean_up(runner)
  end)
  async.signal():wait()
end

return sockets
