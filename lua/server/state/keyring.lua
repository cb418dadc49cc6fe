--- The root keys as they are stored: wrapped. `server.keyring` unwraps and uses them.
local keys = require("server.state.keys")
local schema = require("schema")
local state = require("server.state")
local sys = require("core.sys")
local tables = require("util.tables")
require("schema.keyring")

---@class state.keyring
local keyring = {}

local ACTIVE = keys.active_root_key("id")

--- In a new cluster this names a key that is still being made.
---@param db server.Db
---@return string?
function keyring.active_id(db)
  return db:get(ACTIVE)
end

--- Chooses the first key's ID, so that placement can name the key without waiting for it.
---@param db server.Db
function keyring.establish(db)
  if not db:get(ACTIVE) then
    db:put(ACTIVE, sys.uuid())
  end
end

---@param db server.Db
---@param id string
---@return table? StoredRootKey
function keyring.get(db, id)
  return db:get_as(keys.root_keys(id), "StoredRootKey")
end

---@param db server.Db
---@return table[] StoredRootKey
function keyring.all(db)
  return tables.map(select(2, db:scan(keys.root_keys())), function(packed)
    return assert(schema.type("StoredRootKey"):unpack(packed))
  end)
end

---@param db server.Db
---@param key table
function keyring.save(db, key)
  key.ModifyIndex = db.index
  db:put(keys.root_keys(key.KeyID), schema.type("StoredRootKey"):pack(key))
end

---@param db server.Db
---@param key table
---@param rekey boolean? have the variables of all other keys encrypted again
local function activate(db, key, rekey)
  for _, other in ipairs(keyring.all(db)) do
    local before = other.State
    if before == "active" or before == "prepublished" and rekey then
      other.State, other.RetireTime = "inactive", db.now
    end
    other.State = rekey and "rekeying" or other.State
    if other.State ~= before then
      keyring.save(db, other)
    end
  end
  key.State = "active"
  keyring.save(db, key)
  db:put(ACTIVE, key.KeyID)
end

--- Adds a key: as the active one or, if it has a PublishTime, as the next.
---@param db server.Db
---@param key table
---@param rekey boolean
function keyring.add(db, key, rekey)
  key.CreateIndex, key.CreateTime = db.index, db.now
  if key.PublishTime == 0 then
    return activate(db, key, rekey)
  end
  key.State = "prepublished"
  keyring.save(db, key)
  state.timers.set(db, key.PublishTime, "keyring", key.KeyID)
end

---@param db server.Db
---@param id string
function keyring.on_timer(db, id)
  local key = keyring.get(db, id)
  if key and key.State == "prepublished" then
    activate(db, key)
  end
end

--- When a key became the active one, or will.
---@param key table
---@return integer
function keyring.start_of(key)
  return math.max(key.CreateTime, key.PublishTime)
end

return keyring
