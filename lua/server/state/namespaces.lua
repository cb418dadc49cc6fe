--- Namespaces and node pools, and the ones that every cluster starts with.
local keys = require("server.state.keys")
local schema = require("schema")
require("schema.namespace")

---@class state.namespaces
local namespaces = {}

---@param db server.Db
---@param key string
---@param record string
---@param name string
---@param description string?
local function ensure(db, key, record, name, description)
  if not db:get(key) then
    local fields = { Name = name, Description = description, CreateIndex = db.index, ModifyIndex = db.index }
    db:put(key, schema.type(record):pack(fields))
  end
end

---@param db server.Db
---@param name string
---@param description string?
function namespaces.ensure_pool(db, name, description)
  ensure(db, keys.node_pools(name), "NodePool", name, description)
end

---@param db server.Db
function namespaces.add_built_in(db)
  ensure(db, keys.namespaces("default"), "Namespace", "default", "Default shared namespace")
  namespaces.ensure_pool(db, "all", "Node pool with all nodes in the cluster.")
  namespaces.ensure_pool(db, "default", "Default node pool.")
end

return namespaces
