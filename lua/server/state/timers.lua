--- Things to do at a time. They are stored, so a new leader neither forgets nor repeats one.
local keys = require("server.state.keys")

---@class state.timers
local timers = {}

local MOST_AT_ONCE, MOST_BYTES = 200, 256 * 1024

--- Each kind names the part of the state whose `on_timer(db, id)` is called. That checks whether
--- anything is still due, so a timer never needs cancelling.
---@param db server.Db
---@param at integer
---@param kind "evals"|"deployments"|"nodes"|"drains"|"periodic"|"keyring"|"variables"|"dependencies"|"queues"|"moves"|"restart_turns"
---@param id string
function timers.set(db, at, kind, id)
  db:put(keys.timers(keys.number(at), kind, id), "")
end

--- As `set`, for a row whose key is a namespace, a job and an allocation. `alloc_key` reads its ID.
---@param db server.Db
---@param at integer
---@param kind "moves"|"restart_turns"
---@param row { Namespace: string, JobID: string, AllocID: string }
function timers.set_for_alloc(db, at, kind, row)
  timers.set(db, at, kind, ("%s/%s/%s"):format(row.Namespace, row.JobID, row.AllocID))
end

---@param rows fun(...: string): string
---@param id string
---@return string
function timers.alloc_key(rows, id)
  return rows(id:match("^([^/]*)/(.*)/([^/]*)$"))
end

---@param key string
---@return integer at, string kind, string id
local function parse(key)
  local at, kind, id = key:match("^.(%x+)\0([%l_]+)\0(.*)\0$")
  return tonumber(at, 16), kind, id
end

---@param db server.Db
---@return integer? at
function timers.next(db)
  local key = db:scan(keys.timers(), nil, 1)[1]
  return key and (parse(key))
end

---@param db server.Db
function timers.fire(db)
  for _, key in ipairs((db:scan(keys.timers(), nil, MOST_AT_ONCE))) do
    local at, kind, id = parse(key)
    if at > db.now or db.store:size() > MOST_BYTES then
      return
    end
    db:delete(key)
    require("server.state." .. kind).on_timer(db, id)
  end
end

return timers
