--- The tokens with which a node copies ephemeral disks from other nodes.
local state = require("server.state")
local tables = require("util.tables")

--- A node needs a token when it takes an allocation in, so only those that are news to it are read.
---@param db server.Db
---@param indexes table<string, integer> the AllocModifyIndex of each of its allocations
---@param known integer the index that it has seen
---@return table<string, string>
return function(db, indexes, known)
  local tokens = {}
  for id, index in pairs(indexes) do
    local packed = index > known and state.allocs.rows:get(db, id)
    local previous = packed and state.allocs.previous(db, packed)
    local alloc = previous and state.allocs.get(db, id)
    if previous and alloc and alloc.DesiredStatus == "run" and alloc.NodeID ~= previous.NodeID then
      local group = tables.find(state.allocs.job_version(db, alloc).TaskGroups, "Name", alloc.TaskGroup)
      local node = group and group.EphemeralDisk.Migrate and state.nodes.get(db, previous.NodeID)
      tokens[id] = node and require("acl.migration_token")(previous.ID, node.SecretID) or nil
    end
  end
  return tokens
end
