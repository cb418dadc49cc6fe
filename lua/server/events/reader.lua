--- Reads events in order, a batch at a time, from any thread of a server. A reader is only a position,
--- so one that falls behind costs no memory.
local codec = require("core.codec")
local journal = require("server.events.journal")
local keys = require("server.state.keys")
local schema = require("schema")
local topics = require("server.events.topics")
require("schema.event")

--- A batch ends after this many changes have been looked at, or bytes of JSON made.
---@alias events.BatchSize { changes: integer, bytes: integer }

--- Some milliseconds of work, which the main loop can spare.
local USUAL_BATCH = { changes = 256, bytes = 128 * 1024 }
local ENTRIES_AT_ONCE = 32

--- What a reader gives at a time. The events of one write share an Index, and may span several batches.
---@class events.Batch
---@field frames { index: integer, events: string[] }[] each event is JSON, without secrets
---@field count integer of events
---@field gap { From: integer, To: integer }? indexes before these events, whose events are lost
---@field more boolean the end has not been reached

---@class events.Reader
---@field after integer every event up to this index has been given
---@field visible (fun(topic: events.Topic, namespace: string): boolean)? a further filter
---@field package wanted table<string, table<string, true>> keys by topic; either may be "*"
---@field package namespace string
---@field package most events.BatchSize
---@field package position integer? where to go on, in the entry that follows `after`
local Reader = {}
Reader.__index = Reader

--- A write that can give a reader more touches this prefix.
Reader.WATCHED = keys.events()

---@param wanted table<string, string[]> keys by topic; either may be "*"
---@param namespace string or "*"; events that have none always pass
---@param after integer
---@param most events.BatchSize?
---@return events.Reader
function Reader.new(wanted, namespace, after, most)
  local sets = {}
  for name, list in pairs(wanted) do
    sets[name] = require("util.tables").set(list)
  end
  return setmetatable(
    { wanted = sets, namespace = namespace, after = after, most = most or USUAL_BATCH },
    Reader
  )
end

--- The index after which a reader finds the last few writes.
---@param db server.Db
---@param writes integer
---@return integer
function Reader.start_of_last(db, writes)
  local found = db.store:scan(Reader.WATCHED, nil, writes, true)
  return math.max(found[1] and journal.index_of(found[#found]) - 1 or db.index, journal.dropped(db))
end

--- For each topic, the type that picks out of a row what filters need.
---@type table<events.Topic, core.Type>
local subject_of = setmetatable({}, {
  __index = function(known, topic)
    require(topic.module)
    local fields = { { topic.key, "string" }, topic.namespaced and { "Namespace", "string" } or nil }
    for _, name in ipairs(topic.filter_keys or {}) do
      fields[#fields + 1] = { name, "string" }
    end
    known[topic] = schema.type(schema.record("EventSubjectOfTable" .. topic.rows():byte(), fields))
    return known[topic]
  end,
})

---@param wanted table<string, true>?
---@param event table
---@return boolean
local function has_key(wanted, event)
  if not wanted then
    return false
  end
  local found = wanted["*"] or wanted[event.Key]
  for _, key in ipairs(not found and event.FilterKeys or {}) do
    found = found or wanted[key]
  end
  return found or false
end

--- One event as JSON, if it passes the filters.
---@param past events.Past
---@param index integer
---@param type string
---@param key string
---@param removed boolean
---@return string?
function Reader:render(past, index, type, key, removed)
  local topic = topics.by_table[key:byte()] --[[@as events.Topic?]]
  -- A newer server may have written a topic that this one does not know.
  if not (topic and (self.wanted[topic.name] or self.wanted["*"])) then
    return nil
  end
  local packed = assert(past(key))
  local subject = assert(subject_of[topic]:unpack(packed))
  local namespace = subject.Namespace
  if namespace and self.namespace ~= "*" and namespace ~= self.namespace then
    return nil
  end
  local event = { Topic = topic.name, Type = type, Key = subject[topic.key], Namespace = namespace }
  event.Index, event.FilterKeys = index, topic.filter_keys and {}
  for position, name in ipairs(topic.filter_keys or {}) do
    event.FilterKeys[position] = subject[name]
  end
  if
    not (has_key(self.wanted[topic.name], event) or has_key(self.wanted["*"], event))
    or namespace and self.visible and not self.visible(topic, namespace)
  then
    return nil
  end
  -- The encoder passes over a value once for each record around it, so the payload is encoded alone.
  local heading = schema.type("EventHeading"):to_json(event):sub(1, -2)
  local payload =
    schema.type(topic.record):to_json(topic.show and topic.show(packed, past) or codec.raw(packed))
  local ending = removed and topic.marks_removal and ',"Deleted":true}}' or "}}"
  return heading .. ',"Payload":{"' .. (topic.field or topic.name) .. '":' .. payload .. ending
end

--- Moves past what can no longer be read: events that were dropped, or that came between the last of a
--- snapshot and its being restored.
---@param db server.Db
---@return { From: integer, To: integer }?
function Reader:skip_lost(db)
  local lost, restored = journal.dropped(db), db:restored_at()
  if restored > math.max(lost, self.after) then
    local next_entry = journal.head(db, math.max(lost, self.after))
    lost = (not next_entry or next_entry.index > restored) and restored or lost
  end
  if lost <= self.after then
    return nil
  end
  local gap = { From = self.after + 1, To = lost }
  self.after, self.position = lost, nil
  return gap
end

--- Gives the next events, and moves past them. It does not wait.
---@param db server.Db
---@return events.Batch
function Reader:next(db)
  local batch = { frames = {}, count = 0, gap = self:skip_lost(db), more = true }
  local last_move, changes, bytes, at = db.store:table_index(keys.event_pasts():byte()), 0, 0, 0
  local restored = db:restored_at()
  local function past(key)
    return at < last_move and journal.row_at(db, key, at) or db.store:get(key)
  end
  while true do
    local from = keys.events(keys.number(self.after + 1))
    local found, entries = db.store:scan(Reader.WATCHED, from, self.position and 1 or ENTRIES_AT_ONCE)
    if not found[1] then
      batch.more = self.after < restored
      self.after = batch.more and self.after or math.max(self.after, db.index)
      return batch
    end
    for place, entry in ipairs(entries) do
      local index, events = journal.index_of(found[place]), {}
      if self.after < restored and restored < index then
        return batch
      end
      local position = self.position or journal.FIRST_CHANGE
      while position <= #entry and changes < self.most.changes and bytes < self.most.bytes do
        local type, key, removed
        type, key, removed, position = journal.change_at(entry, position)
        at = removed and index - 1 or index
        local text = type ~= "" and self:render(past, index, type, key, removed) or nil
        events[#events + 1], changes, bytes = text, changes + 1, bytes + (text and #text or 0)
      end
      batch.frames[#batch.frames + 1] = events[1] and { index = index, events = events }
      batch.count = batch.count + #events
      if position <= #entry then
        self.position = position
        return batch
      end
      self.after, self.position = index, nil
    end
  end
end

return Reader
