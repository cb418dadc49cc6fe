--- How events are stored. A write leaves one entry, under its index, that lists the keys of the rows it
--- changed. An entry holds no payload: that is the row itself until a later write replaces or deletes it,
--- which moves the old value to the table of pasts. So each version of an object is stored once.
local codec = require("core.codec")
local keys = require("server.state.keys")
local schema = require("schema")
local topics = require("server.events.topics")

local journal = {}

local pack = string.pack

--- An entry starts with the time, the events and bytes that came before it, and its own.
local HEAD = "<i8I8I8I4I4"

--- Each change is then its flags, its Type (empty if it is no event) and its row's key.
local CHANGE = "<Bs1s2"
local REMOVED, HAS_PAST = 1, 2
journal.FIRST_CHANGE = HEAD:packsize() + 1

--- Old entries are dropped each time this many bytes have been added, by at most a few times as much.
local TRIM_STEP = 32 * 1024
local MOST_TRIMMED = 8 * TRIM_STEP

local LONGEST_PLAIN_KEY = require("core.replica").max_key - 32

local STEM_END = 1 + #keys.number(0)

local ENTRIES, PASTS = keys.events(), keys.event_pasts()
local DROPPED, PAUSED = keys.event_marks("dropped"), keys.event_marks("paused")

---@class events.Change
---@field key string
---@field old string? as the write found it
---@field new string?
---@field kept boolean `old` has been moved to the pasts

--- What a write has changed so far: in order, and by key. A new row is listed in its stored form at once,
--- and the start of its key, which the new rows of a table share, is set to true.
---@class events.Changes
---@field cause string the method
---@field new_table integer? of the last new row
---@field new_type (string|false)?
---@field [integer|string] any

---@class events.Head
---@field index integer
---@field time integer
---@field events_before integer
---@field bytes_before integer
---@field events integer
---@field bytes integer with its pasts

---@param key string
---@return integer
function journal.index_of(key)
  return tonumber(key:sub(2, -2), 16)
end

---@param key string
---@param entry string
---@return events.Head
local function head_of(key, entry)
  local time, events_before, bytes_before, events, bytes = HEAD:unpack(entry)
  return {
    index = journal.index_of(key),
    time = time,
    events_before = events_before,
    bytes_before = bytes_before,
    events = events,
    bytes = bytes,
  }
end

--- The first entry after an index, or without one the last of all.
---@param db server.Db
---@param after integer?
---@return events.Head?
function journal.head(db, after)
  local found, entries = db:scan(ENTRIES, after and keys.events(keys.number(after + 1)), 1, not after)
  return found[1] and head_of(found[1], entries[1])
end

---@param entry string
---@param position integer
---@return string type, string key, boolean removed, integer next_position
function journal.change_at(entry, position)
  local flags, type, key, after = CHANGE:unpack(entry, position)
  return type, key, flags & REMOVED ~= 0, after
end

--- What the keys of a row's old values start with. Each ends with the index of the write that replaced it.
---@param key string
---@return string
local function pasts_of(key)
  local plain = #key <= LONGEST_PLAIN_KEY
  return PASTS .. (plain and key or "\0" .. require("core.crypto").digest("sha256", key))
end

--- A row as it was after the write at `index`, which must be no older than the oldest entry.
---@param db server.Db
---@param key string
---@param index integer
---@return string?
function journal.row_at(db, key, index)
  local store, prefix = db.store, pasts_of(key)
  return select(2, store:scan(prefix, prefix .. keys.number(index + 1), 1))[1] or store:get(key)
end

--- The index of the last event that is no longer kept, or 0.
---@param db server.Db
---@return integer
function journal.dropped(db)
  return tonumber(db.store:get(DROPPED) or "0", 16)
end

--- Whether a row that goes without an event has outlived all of its events, as most of the garbage has.
---@param db server.Db
---@param topic events.Topic|true
---@param old string
---@return boolean
local function is_forgotten(db, topic, old)
  local stamp = topic ~= true and not topic.removed and codec.field(old, "ModifyIndex")
  return stamp and schema.type("uint"):unpack(stamp) <= journal.dropped(db) or false
end

---@param cause string the method of a write
---@return events.Changes
function journal.begin(cause)
  return { cause = cause }
end

---@param topic events.Topic|true
---@param cause string
---@param old string?
---@param new string?
---@return string|false|nil
local function type_of(topic, cause, old, new)
  if topic == true or new == old or not (new or topic.removed) then
    return nil
  end
  local by_cause = topic.causes and topic.causes[cause]
  if by_cause ~= nil then
    return by_cause
  end
  local changed = topic.changed
  if not new then
    return topic.removed
  elseif type(changed) == "string" then
    return changed
  end
  return changed(old, new)
end

--- For a new row of a table with a topic, whose key starts with the index of this write. It needs no
--- look-up and no past, which keeps placing cheap.
---@param db server.Db
---@param key string
---@param value string
function journal.note_new(db, key, value)
  local changes, id = assert(db.changes), key:byte()
  if id ~= changes.new_table then
    changes.new_table, changes.new_type = id, type_of(topics.by_table[id], changes.cause, nil, value)
    changes[key:sub(1, STEM_END)] = true
  end
  if changes.new_type then
    changes[#changes + 1] = pack(CHANGE, 0, changes.new_type, key)
  end
end

--- Called before each other change to a table of `topics.by_table`.
---@param db server.Db
---@param key string
---@param value string? nil if the row is deleted
function journal.note(db, key, value)
  local changes = assert(db.changes)
  if changes[key:sub(1, STEM_END)] == true then
    assert(value, "a row is deleted by the write that added it")
    return
  end
  local change = changes[key]
  if not change then
    change = { key = key, old = db.store:get(key), new = value, kept = false }
    changes[key], changes[#changes + 1] = change, change
  end
  change.new = value
  local old = change.old
  -- It is moved now, so that handlers which work in slices count it in the size of their write.
  if old and old ~= value and not change.kept then
    change.kept = value ~= nil or not is_forgotten(db, topics.by_table[key:byte()], old)
    if change.kept then
      db.store:put(pasts_of(key) .. keys.number(db.index), old)
    end
  end
end

--- Keeps the events after `index` for a reader, up to the limit of the backlog.
---@param db server.Db
---@param name string
---@param index integer? nil lets them go
function journal.hold(db, name, index)
  if index then
    db:put(keys.event_marks("hold", name), keys.number(index))
  else
    db:delete(keys.event_marks("hold", name))
  end
end

---@param db server.Db
---@param name string
---@return integer?
function journal.held(db, name)
  local text = db:get(keys.event_marks("hold", name))
  return text and tonumber(text, 16)
end

---@param db server.Db
---@param key string
---@param entry string
local function drop(db, key, entry)
  local position, number = journal.FIRST_CHANGE, key:sub(2, -2)
  while position <= #entry do
    local flags, _, row, after = CHANGE:unpack(entry, position)
    if flags & HAS_PAST ~= 0 then
      db.store:delete(pasts_of(row) .. number)
    end
    position = after
  end
  db.store:delete(key)
end

--- Drops a slice of the oldest entries that are past the retention and that nobody holds, and of those
--- that are past the backlog whoever holds them. The last entry always stays.
---@param db server.Db
function journal.trim(db)
  local limits, last = db.settings.events, journal.head(db)
  if not (limits and last) or last.bytes_before <= limits.retention then
    return
  end
  local held, dropped, budget = last.index, 0, MOST_TRIMMED + last.bytes
  for _, text in ipairs(select(2, db:scan(keys.event_marks("hold")))) do
    held = math.min(held, tonumber(text, 16))
  end
  while budget > 0 do
    local found, entries = db.store:scan(ENTRIES, nil, 1)
    local head = head_of(found[1], entries[1])
    local since = last.bytes_before - head.bytes_before
    if since <= (head.index <= held and limits.retention or limits.backlog) then
      break
    end
    drop(db, found[1], entries[1])
    dropped, budget = head.events > 0 and head.index or dropped, budget - head.bytes
  end
  if dropped > journal.dropped(db) then
    db.store:put(DROPPED, keys.number(dropped))
  end
end

--- Stores the entry of a write that has made all its changes.
---@param db server.Db
function journal.record(db)
  local changes = assert(db.changes)
  if not changes[1] then
    return
  end
  local events, bytes = 0, journal.FIRST_CHANGE
  for position = 1, #changes do
    local change = changes[position]
    if type(change) == "string" then
      events = events + 1
    else
      local key, old, new, kept = change.key, change.old, change.new, change.kept
      local name = type_of(topics.by_table[key:byte()], changes.cause, old, new)
      local flags = (new and 0 or REMOVED) | (kept and HAS_PAST or 0)
      changes[position] = (name or kept) and pack(CHANGE, flags, name or "", key) or ""
      events, bytes = events + (name and 1 or 0), bytes + (kept and #key + #old or 0)
    end
  end
  local listed = table.concat(changes)
  if listed == "" then
    return
  end
  bytes = bytes + #listed
  local last = select(2, db.store:scan(ENTRIES, nil, 1, true))[1]
  local events_before, bytes_before = 0, 0
  if last then
    local _, earlier_events, earlier_bytes, last_events, last_bytes = HEAD:unpack(last)
    events_before, bytes_before = earlier_events + last_events, earlier_bytes + last_bytes
  end
  local head = pack(HEAD, db.now, events_before, bytes_before, events, bytes)
  db.store:put(keys.events(keys.number(db.index)), head .. listed)
  if (bytes_before + bytes) // TRIM_STEP ~= bytes_before // TRIM_STEP then
    journal.trim(db)
  end
end

--- For a new leader. One that records no events leaves a gap, and moves nothing to the pasts, so what
--- came before it can no longer be read either.
---@param db server.Db
function journal.establish(db)
  if not db.settings.events or db:get(PAUSED) then
    db:put(DROPPED, keys.number(db.index))
  end
  if db.settings.events then
    db:delete(PAUSED)
  else
    db:put(PAUSED, "")
  end
end

return journal
