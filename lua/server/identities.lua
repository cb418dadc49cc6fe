--- Whom the JWTs that the cluster signs stand for.
local identities = {}

--- Never waits.
---@param _server server.Server
---@param _db server.Db
---@param _token string
---@return { kind: "workload"|"node"|"introduction", claims: table, node_id: string? }?, string?
function identities.resolve(_server, _db, _token)
  return nil, "the token was not signed by this cluster"
end

return identities
