--- Changes to what is stored of scripts: their versions, their logs, and their place in the events.
local events = require("server.events.journal")
local keys = require("server.state.keys")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.script")

local store = {}

local MOST_SCRIPTS, MOST_VERSIONS, MOST_LINES = 64, 10, 500

---@param name string
---@return string
local function hold_of(name)
  return "script/" .. name
end

---@param script table
---@return string
local function essence(script)
  local blank = { Version = 0, SubmitTime = 0, CreateIndex = 0, ModifyIndex = 0 }
  return schema.type("Script"):pack(tables.merge(script, blank))
end

--- Makes a script the next version of its name, unless it is the same as the current one.
---@param db server.Db
---@param script table
---@return table? stored, string? problem
function store.save(db, script)
  local name = script.Name
  local old, listens = db:get_as(keys.scripts(name), "Script"), script.Topics ~= nil
  if old and essence(old) == essence(script) then
    return old
  elseif not old and #db:scan(keys.scripts()) >= MOST_SCRIPTS then
    return nil, ("a cluster can have at most %d scripts"):format(MOST_SCRIPTS)
  elseif listens and not db.settings.events then
    return nil, "on_event needs the servers' enable_event_broker"
  end
  script.Version, script.SubmitTime = old and old.Version + 1 or 1, db.now
  script.CreateIndex, script.ModifyIndex = old and old.CreateIndex or db.index, db.index
  local packed = schema.type("Script"):pack(script)
  db:put(keys.scripts(name), packed)
  db:put(keys.script_versions(name, keys.number(script.Version)), packed)
  db:delete(keys.script_versions(name, keys.number(script.Version - MOST_VERSIONS)))
  db:delete(keys.script_failures(name))
  events.hold(db, hold_of(name), listens and (store.position(db, name) or db.index) or nil)
  state.evals.unblock(db)
  return script
end

---@param db server.Db
---@param name string
function store.remove(db, name)
  for _, prefix in ipairs({ keys.script_versions(name), keys.script_logs(name) }) do
    for _, key in ipairs((db:scan(prefix))) do
      db:delete(key)
    end
  end
  db:delete(keys.script_failures(name))
  db:delete(keys.scripts(name))
  events.hold(db, hold_of(name), nil)
  state.evals.unblock(db)
end

--- The index up to which `on_event` has been given the events.
---@param db server.Db
---@param name string
---@return integer?
function store.position(db, name)
  return events.held(db, hold_of(name))
end

---@param db server.Db
---@param name string
---@param index integer
function store.advance(db, name, index)
  if index > (store.position(db, name) or index) then
    events.hold(db, hold_of(name), index)
  end
end

--- Adds lines to a script's log, and failures to the count of its current version.
---@param db server.Db
---@param report { Name: string, Lines: table[], Failures: integer, LastFailure: table? }
function store.report(db, report)
  local name, Line = report.Name, schema.type("ScriptLine")
  local script = db:get_as(keys.scripts(name), "ScriptStub")
  if not script then
    return
  end
  local last = db:scan(keys.script_logs(name), nil, 1, true)[1]
  local number = last and tonumber(keys.last_part(last), 16) or 0
  for _, line in ipairs(report.Lines) do
    number = number + 1
    line.Number = number
    db:put(keys.script_logs(name, keys.number(number)), Line:pack(line))
    db:delete(keys.script_logs(name, keys.number(number - MOST_LINES)))
  end
  if report.LastFailure and report.LastFailure.Version == script.Version then
    local before = db:get_as(keys.script_failures(name), "ScriptHealth")
    local health = { Name = name, LastFailure = report.LastFailure, ModifyIndex = db.index }
    health.Failures = (before and before.Failures or 0) + report.Failures
    db:put(keys.script_failures(name), schema.type("ScriptHealth"):pack(health))
  end
end

return store
