--- What a handler has of the state: a snapshot, or the transaction of one write.
local journal = require("server.events.journal")
local schema = require("schema")

local FOLLOWED = require("server.events.topics").by_table
local MOST_KEY = require("core.replica").max_key

--- Past this many keys, a blocking query watches whole tables.
local MOST_WATCHES = 64

local UNWRITTEN_TABLE = 255

local byte = string.byte

---@class server.Db
---@field store any a core.View or a core.Txn
---@field index integer of the snapshot, or of this write
---@field now integer nanoseconds; the same for all of a write
---@field settings server.Settings
---@field edits table<string, any> records being changed, which are stored once when the write ends
---@field undone boolean? set by a write that is to leave nothing, and only give its reply
---@field changes events.Changes? of a write that records events
---@field allowance integer? of a read: the rows that it may get before `on_spent` is called
---@field on_spent (fun(db: server.Db))? it may wait, and sets a new allowance
---@field package touched table<integer, true>? of a read
---@field package watches string[]?
---@field package finishers function[]
local Db = {}
Db.__index = Db

---@param view core.View
---@param settings server.Settings
---@param watching boolean? note what is read, for `watched`
---@return server.Db
function Db.reading(view, settings, watching)
  local watches = watching and {} or nil
  return setmetatable(
    { store = view, index = view:index(), settings = settings, touched = {}, watches = watches },
    Db
  )
end

---@param txn core.Txn
---@param settings server.Settings
---@param now integer
---@return server.Db
function Db.writing(txn, settings, now)
  return setmetatable({
    store = txn,
    index = txn:index(),
    settings = settings,
    now = now,
    edits = {},
    finishers = {},
  }, Db)
end

function Db:__close()
  self.store:close()
end

---@param db server.Db
---@param key string
local function note(db, key)
  db.touched[byte(key)] = true
  local watches = db.watches
  if watches and #watches <= MOST_WATCHES then
    watches[#watches + 1] = key
  end
end

---@param db server.Db
---@param rows integer
local function spend(db, rows)
  db.allowance = db.allowance - rows
  if db.allowance < 0 then
    db:on_spent()
  end
end

---@param key string
---@return string?
function Db:get(key)
  if #key > MOST_KEY then
    return nil
  end
  if self.touched then
    note(self, key)
    if self.allowance then
      spend(self, 1)
    end
  end
  return self.store:get(key)
end

---@param key string
---@param record string
---@return any
function Db:get_as(key, record)
  local packed = self:get(key)
  return packed and assert(schema.type(record):unpack(packed))
end

---@param prefix string
---@param from string?
---@param limit integer?
---@param reverse boolean?
---@return string[] keys, string[] values
function Db:scan(prefix, from, limit, reverse)
  if #prefix > MOST_KEY then
    return {}, {}
  end
  if self.touched then
    note(self, prefix:match("^.*\0") or prefix:sub(1, 1))
  end
  local keys, values = self.store:scan(prefix, from and from:sub(1, MOST_KEY), limit, reverse)
  if self.allowance then
    spend(self, #keys)
  end
  return keys, values
end

---@param prefix string
---@param last string? the key to count up to
---@return integer
function Db:count(prefix, last)
  self:scan(prefix, nil, 0) -- which notes the prefix
  return #prefix <= MOST_KEY and self.store:count(prefix, last) or 0
end

---@param prefix string
---@return boolean
function Db:has_any(prefix)
  return self:scan(prefix, nil, 1)[1] ~= nil
end

---@param key string
---@param value string
function Db:put(key, value)
  if FOLLOWED[byte(key)] and self.changes then
    journal.note(self, key, value)
  end
  self.store:put(key, value)
end

--- As `put`, for a new row whose key starts with the index of this write.
---@param key string
---@param value string
function Db:append(key, value)
  if FOLLOWED[byte(key)] and self.changes then
    journal.note_new(self, key, value)
  end
  self.store:put(key, value)
end

---@param key string
function Db:delete(key)
  if FOLLOWED[byte(key)] and self.changes then
    journal.note(self, key, nil)
  end
  self.store:delete(key)
end

--- The record that this write is editing under `name`. The first call gets it from `load`, and
--- `save` is given it when the write ends.
---@generic T
---@param name string
---@param load fun(): T?
---@param save fun(db: server.Db, record: T)
---@return T?
function Db:edit(name, load, save)
  local record = self.edits[name]
  if not record then
    record = load()
    self.edits[name] = record
    self.finishers[#self.finishers + 1] = record
      and function()
        self.edits[name] = nil
        save(self, record)
      end
  end
  return record
end

--- Stores what was edited. Saving one record may edit another.
function Db:finish()
  for _, finisher in ipairs(self.finishers) do
    finisher()
  end
end

--- The last write to any table that has been read.
---@return integer
function Db:last_change()
  local index = 1
  for id in pairs(assert(self.touched)) do
    index = math.max(index, self.store:table_index(id))
  end
  return index
end

--- The index at which a snapshot was last restored, or 0. A restore counts as a write to every table.
---@return integer
function Db:restored_at()
  return self.store:table_index(UNWRITTEN_TABLE)
end

--- Prefixes that cover all that has been read.
---@return string[]
function Db:watched()
  local watches = assert(self.watches)
  if #watches > MOST_WATCHES then
    watches = {}
    for id in pairs(assert(self.touched)) do
      watches[#watches + 1] = string.char(id)
    end
  end
  return watches
end

return Db
