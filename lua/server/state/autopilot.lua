--- Autopilot's settings. The first leader stores those of its own configuration.
local keys = require("server.state.keys")
local schema = require("schema")
local tables = require("util.tables")
require("schema.autopilot")

---@class state.autopilot
local autopilot = {}

local KEY = keys.cluster("autopilot")

---@param db server.Db
---@return table AutopilotConfig
function autopilot.get(db)
  return db:get_as(KEY, "AutopilotConfig") or schema.type("AutopilotConfig"):copy(db.settings.autopilot)
end

---@param db server.Db
---@param config table an AutopilotConfig
function autopilot.put(db, config)
  local created = autopilot.get(db).CreateIndex
  local indexes = { CreateIndex = created > 0 and created or db.index, ModifyIndex = db.index }
  db:put(KEY, schema.type("AutopilotConfig"):pack(tables.merge(config, indexes)))
end

---@param db server.Db
function autopilot.establish(db)
  if not db:get(KEY) then
    autopilot.put(db, autopilot.get(db))
  end
end

return autopilot
