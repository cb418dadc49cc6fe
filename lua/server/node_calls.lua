--- Calls a `node` method on this server's own account, by way of whichever server the node is connected to.
local api = require("api")
local dispatch = require("api.dispatch")
local schema = require("schema")
local state = require("server.state")

---@param server server.Server
---@param name string
---@param fields table with a NodeID
---@return table? reply, string? problem, integer? status `errors.UNANSWERED` if it may or may not have run
return function(server, name, fields)
  local method = assert(api.find(name))
  local request = schema.type(method.request_record):copy(fields)
  local node = server:look(state.nodes.contact, request.NodeID)
  request.Region, request.AuthToken = server.settings.region, node and node.SecretID or ""
  local reply, problem, status, unanswered =
    server:dispatch(method, request, dispatch.context({ server = server }, 0))
  if not reply then
    return nil, problem, unanswered and require("api.errors").UNANSWERED or status
  end
  return schema.type(method.reply_type):copy(reply)
end
