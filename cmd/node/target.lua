--- Which node a command is about.
local resolve = require("cmd.lib.resolve")

local target = {}

target.SELF = { "self", "bool", "The node of the agent that is asked." }
target.NODE_ID = { "node-id", "string", "The node, if not that of the agent that is asked.", value = "id" }

--- The node that `-node-id` names, if any.
---@param cli cmd.Session
---@return string? id
function target.named(cli)
  return (cli.options.node_id or "") ~= "" and resolve.node(cli, cli.options.node_id).ID or nil
end

---@param cli cmd.Session
---@param prefix string?
---@return string id
function target.id(cli, prefix)
  if cli.options.self and prefix then
    cli:misuse("-self cannot be used with a node ID")
  elseif prefix then
    return resolve.node(cli, prefix).ID
  elseif not cli.options.self then
    cli:misuse("Node ID must be specified if -self isn't being used")
  end
  local agent = cli:must("Error querying agent info", cli.client.Agent.Self())
  local id = ((agent.stats or {}).client or {}).node_id
  if not id then
    cli:fail("The agent is not running in client mode")
  end
  return id
end

return target
