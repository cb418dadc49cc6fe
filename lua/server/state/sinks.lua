--- Sinks, and how far each has come.
local journal = require("server.events.journal")
local keys = require("server.state.keys")
local schema = require("schema")
local sys = require("core.sys")
require("schema.sink")

---@class state.sinks
local sinks = {}

---@param name string
---@return string
local function holder(name)
  return "sink/" .. name
end

---@param db server.Db
---@param name string
---@return table? Sink
function sinks.get(db, name)
  return db:get_as(keys.sinks(name), "Sink")
end

---@param db server.Db
---@return string[]
function sinks.names(db)
  return require("util.tables").map((db:scan(keys.sinks())), keys.last_part)
end

---@param db server.Db
---@param name string of a sink that exists
---@return table SinkState
---@return integer index up to which it has every event
function sinks.progress(db, name)
  return assert(db:get_as(keys.sink_states(name), "SinkState")), assert(journal.held(db, holder(name)))
end

---@param db server.Db
---@param name string
---@param state table a SinkState
---@param index integer
function sinks.set_progress(db, name, state, index)
  db:put(keys.sink_states(name), schema.type("SinkState"):pack(state))
  journal.hold(db, holder(name), index)
end

--- A new sink starts with the events after this write, and a changed one carries on.
---@param db server.Db
---@param sink table
---@param from integer? the index to start at instead
function sinks.save(db, sink, from)
  local old = sinks.get(db, sink.Name)
  sink.CreateIndex, sink.ModifyIndex = old and old.CreateIndex or db.index, db.index
  db:put(keys.sinks(sink.Name), schema.type("Sink"):pack(sink))
  if from or not old then
    local state = old and sinks.progress(db, sink.Name) or {}
    state.PlacedAt = db.index
    sinks.set_progress(db, sink.Name, state, from and from - 1 or db.index)
  end
end

---@param db server.Db
---@param name string
function sinks.remove(db, name)
  db:delete(keys.sinks(name))
  db:delete(keys.sink_states(name))
  journal.hold(db, holder(name), nil)
end

---@param db server.Db
---@param name string of a sink that exists
---@return table SinkStatus
function sinks.status(db, name)
  local status, index = sinks.progress(db, name)
  local oldest, last = journal.head(db, index), journal.head(db)
  status.Status, status.Index, status.PlacedAt = status.Failures > 0 and "failing" or "ok", index, nil
  status.LagEvents = oldest and last and last.events_before + last.events - oldest.events_before or 0
  status.LagTime = oldest and status.LagEvents > 0 and math.max(sys.now() - oldest.time, 0) or 0
  return status
end

return sinks
