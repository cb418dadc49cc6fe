--- The leader's calls to CSI plugins, by way of the nodes that run them.
local async = require("async")
local csi_plugins = require("server.state.csi_plugins")
local duration = require("util.duration")
local errors = require("api.errors")
local node_calls = require("server.node_calls")
local problems = require("csi.problems")
local tables = require("util.tables")

local calls = {}

--- Longer than a node gives a plugin.
local PATIENCE = 150 * duration.SECOND

local turns = require("async.turns")()

--- Waits until nothing else on this server is changing a volume or calling a controller about it.
---@param namespace string
---@param id string
---@return table turn to be closed
function calls.take_turn(namespace, id)
  return turns:take(namespace .. "\0" .. id)
end

---@param server server.Server
---@param name string of a method of ClientCSI
---@param request table with a NodeID
---@return table? reply, string? problem
function calls.node(server, name, request)
  local in_time, reply, problem, status = async.timeout(PATIENCE, function()
    return node_calls(server, "ClientCSI." .. name, request)
  end)
  if not in_time or status == errors.UNANSWERED or problem == errors.NO_NODE then
    return nil,
      problems.passing(("node %s did not answer: %s"):format(request.NodeID, problem or "timed out"))
  end
  -- One of Nomad's clients passes on whatever the plugin says.
  return reply, problem and problems.redact(problem, request.Secrets, (request.MountOptions or {}).MountFlags)
end

--- What a plugin's controllers can do: nothing, if it has never had one.
---@param server server.Server
---@param id string
---@return table? CSIControllerInfo, string? problem
function calls.abilities(server, id)
  local plugin = server:look(csi_plugins.get, id)
  if not plugin then
    return nil, ("no CSI plugin named: %s could be found"):format(id)
  end
  return plugin.ControllerRequired and plugin.Controller or {}
end

---@param server server.Server
---@param id string of the plugin
---@param name string of a method of ClientCSI, without "Controller"
---@param request table
---@param needs string? the field of CSIControllerInfo that must be set
---@return table? reply, string? problem, integer? status
function calls.controller(server, id, name, request, needs)
  local abilities, problem = calls.abilities(server, id)
  if not abilities then
    return nil, problem, 400
  elseif needs and not abilities[needs] then
    return nil, ("plugin %q has no controller that supports %s"):format(id, name), 400
  end
  local node = server:look(csi_plugins.controller_node, id)
  if not node then
    return nil, problems.passing(("plugin %q has no healthy controller"):format(id))
  end
  local address = { NodeID = node, ControllerNodeID = node, PluginID = id }
  return calls.node(server, "Controller" .. name, tables.merge(request, address))
end

return calls
