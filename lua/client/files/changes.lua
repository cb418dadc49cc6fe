--- Waits for a file or a directory to change. All waiters share one inotify instance, because a
--- user may have only a few.
local async = require("async")
local duration = require("util.duration")
local file = require("core.file")
local process = require("process")

local changes = {}

--- For when the kernel has no watch to spare.
local POLL = 200 * duration.MILLISECOND
local OVERFLOW = -1

--- It is never closed, because that would stall the loop while the kernel retires it.
---@type core.File?
local notifier
---@type table<integer, table<client.Changes, true>>
local watchers = {}

---@class client.Changes
---@field package id integer?
---@field package happened boolean?
---@field package signal async.Signal
local Changes = {}
Changes.__index = Changes

---@param id integer
local function wake(id)
  for watcher in pairs(watchers[id] or {}) do
    watcher.happened = true
    watcher.signal:notify()
  end
end

---@param source core.File
local function read_events(source)
  while true do
    process.readable(source)
    local events, at = source:read(65536) or "", 1
    while at <= #events do
      local id, _, _, length, name_at = string.unpack("=i4I4I4I4", events, at)
      for each in pairs(id == OVERFLOW and watchers or { [id] = true }) do
        wake(each)
      end
      at = name_at + length
    end
  end
end

--- For a directory, writes to the files in it count too.
---@param target core.File
---@return client.Changes
function changes.watch(target)
  if not notifier then
    notifier = file.notifier()
    if notifier then
      async.spawn(read_events, notifier)
    end
  end
  local self = setmetatable({ id = notifier and notifier:watch(target), signal = async.signal() }, Changes)
  if self.id then
    watchers[self.id] = watchers[self.id] or {}
    watchers[self.id][self] = true
  end
  return self
end

--- Returns when something may have changed since it last returned, or after `most` nanoseconds.
---@param most integer
function Changes:wait(most)
  if not self.happened then
    self.signal:wait(self.id and most or math.min(most, POLL))
  end
  self.happened = false
end

function Changes:__close()
  if self.id then
    watchers[self.id][self] = nil
    if not next(watchers[self.id]) then
      watchers[self.id] = nil
      assert(notifier):unwatch(self.id)
    end
  end
end

return changes
