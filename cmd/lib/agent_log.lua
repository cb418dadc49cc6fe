--- What `monitor` and `monitor export` share.
local tables = require("util.tables")

local agent_log = {}

---@param own (table|string)[]
---@return (table|string)[] flags
function agent_log.flags(own)
  return tables.extend(own, {
    { "node-id", "string", "Read the client that has this ID, or prefix of one.", value = "id" },
    { "server-id", "string", 'Read the server that has this name or ID, or "leader".', value = "name" },
  })
end

--- Prints a log until it ends.
---@param cli cmd.Session
---@param method "Monitor"|"MonitorExport"
---@param request table
function agent_log.print(cli, method, request)
  local options = cli.options
  request.NodeID = options.node_id and require("cmd.lib.resolve").node(cli, options.node_id).ID
  request.ServerID, request.PlainText = options.server_id, true
  local response = cli:must("Error starting monitor", cli.client.Agent[method](request))
  repeat
    local bytes = cli:must("Error reading the log", response:read())
    cli:write(bytes or "")
  until not bytes
end

return agent_log
