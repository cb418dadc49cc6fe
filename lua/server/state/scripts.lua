--- Cluster scripts, as stored. What runs them is in `server.scripts`, which a cluster without any never loads.
local keys = require("server.state.keys")
local schema = require("schema")

---@class state.scripts
local scripts = {}

local NONE, TABLE = {}, keys.scripts():byte()
local MOST_NAMESPACES, MOST_NAME = 256, 128

--- What this thread last read. A script that has not changed stays the same table, and so keeps its sandbox.
local known = { list = NONE, by_row = NONE }

--- The scripts of one moment, which outlives `db`.
---@alias state.Roster { list: table[], by_namespace: table<string, table>, count: integer }

---@param db server.Db
---@return state.Roster
function scripts.roster(db)
  local index = not db.edits and db.store:table_index(TABLE)
  if index and index == known.index and db.settings == known.settings then
    return known
  end
  local fresh =
    { index = index, settings = db.settings, list = {}, by_row = {}, by_namespace = {}, count = 0 }
  for position, packed in ipairs(select(2, db:scan(keys.scripts()))) do
    require("schema.script")
    local script = known.by_row[packed] or assert(schema.type("Script"):unpack(packed))
    fresh.list[position], fresh.by_row[packed] = script, script
  end
  for packed, script in pairs(known.by_row) do
    if script.sandbox and not fresh.by_row[packed] then
      script.sandbox:close()
    end
  end
  known = fresh
  return fresh
end

--- Every script, in the order of their names. Do not change them.
---@param db server.Db
---@return table[]
function scripts.all(db)
  return scripts.roster(db).list
end

---@param db server.Db
---@param name string
---@return table? script as `all` gives it
function scripts.named(db, name)
  return require("util.tables").find(scripts.all(db), "Name", name)
end

---@param script table
---@param namespace string
---@return boolean
function scripts.covers(script, namespace)
  for _, pattern in ipairs(script.Namespaces or NONE) do
    if require("util.glob").matches(pattern, namespace) then
      return true
    end
  end
  return not script.Namespaces
end

--- For each hook, the scripts that have it and cover a namespace.
---@param roster state.Roster
---@param namespace string
---@return table<string, table[]>
function scripts.covering(roster, namespace)
  local list = roster.list
  local found = not list[1] and NONE or roster.by_namespace[namespace]
  if found then
    return found
  end
  found = {}
  for _, script in ipairs(list) do
    for _, hook in ipairs(scripts.covers(script, namespace) and script.Hooks or NONE) do
      found[hook] = found[hook] or {}
      table.insert(found[hook], script)
    end
  end
  if roster.count < MOST_NAMESPACES and #namespace <= MOST_NAME then -- a request can name any
    roster.by_namespace[namespace], roster.count = found, roster.count + 1
  end
  return found
end

---@param db server.Db
---@param namespace string
---@return table<string, table[]>
function scripts.by_hook(db, namespace)
  return scripts.covering(scripts.roster(db), namespace)
end

return scripts
