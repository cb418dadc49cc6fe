--- Removes allocations that are over: the oldest first, when there are too many or the disk fills,
--- and any that the servers have forgotten.
local async = require("async")
local disk = require("client.disk")
local duration = require("util.duration")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("client.gc")

local collector = {}

---@class client.Collector
---@field package client client.Client
---@field package due boolean
---@field package woken async.Signal
---@field package discarding table<client.AllocRunner, async.Task>
---@field package removals integer under way
---@field package removed async.Signal
local Collector = {}
Collector.__index = Collector

---@param client client.Client
---@return client.Collector
function collector.new(client)
  local self =
    { client = client, discarding = {}, removals = 0, woken = async.signal(), removed = async.signal() }
  return setmetatable(self, Collector)
end

function Collector:wake()
  self.due = true
  self.woken:notify()
end

---@param runner client.AllocRunner
---@param reason string
function Collector:remove_directory(runner, reason)
  while self.removals >= math.max(self.client.settings.client.GCParallelDestroys, 1) do
    self.removed:wait()
  end
  self.removals = self.removals + 1
  local _ <close> = async.defer(function()
    self.removals = self.removals - 1
    self.removed:notify()
  end)
  logger:info("garbage collecting allocation", "alloc_id", runner.id, "reason", reason)
  runner:remove_directory()
end

--- Drops the last trace of an allocation.
---@param runner client.AllocRunner
function Collector:forget(runner)
  local client = self.client
  if client.allocs[runner.id] == runner then
    client.allocs[runner.id] = nil
    runner:detach()
    client.store:remove(runner.id)
  end
end

--- Removes the directory of an allocation that is over. Its state stays until the servers know how
--- it ended, or it would be run again.
---@param runner client.AllocRunner
---@param reason string
function Collector:collect(runner, reason)
  if not runner.state.Collected then
    self:remove_directory(runner, reason)
  end
  if not self.client.reporter:owes(runner) then
    self:forget(runner)
  end
end

--- Ends and removes an allocation that the servers no longer list. It returns at once.
---@param runner client.AllocRunner
function Collector:discard(runner)
  self.discarding[runner] = self.discarding[runner]
    or async.spawn(function()
      runner:abandon()
      self:remove_directory(runner, "the servers no longer list it")
      self:forget(runner)
      self.discarding[runner] = nil
    end)
end

--- Those that are over, in the order in which they ended. One whose data a successor has yet to
--- take over is left out.
---@return client.AllocRunner[] over
---@return integer kept how many allocations have a directory
function Collector:candidates()
  local over, ended, awaited, kept = {}, {}, {}, 0
  for _, runner in pairs(self.client.allocs) do
    kept = kept + (runner.state.Collected and 0 or 1)
    if not runner:is_over() and not runner.state.Prepared then
      awaited[runner.alloc.PreviousAllocation] = true
    elseif runner:is_over() and not self.discarding[runner] then
      over[#over + 1], ended[runner] = runner, 0
      for _, task in ipairs(runner.tasks) do
        ended[runner] = math.max(ended[runner], task.progress.State.FinishedAt)
      end
    end
  end
  table.sort(over, function(a, b)
    return ended[a] < ended[b]
  end)
  return tables.filter(over, function(runner)
    return not awaited[runner.id]
  end), kept
end

---@param reason string
function Collector:collect_all(reason)
  for _, runner in ipairs((self:candidates())) do
    self:collect(runner, reason)
  end
end

---@return string? reason
function Collector:disk_pressure()
  local settings = self.client.settings
  local usage = disk.usage(settings.alloc_dir)
  if usage and usage.UsedPercent > settings.client.GCDiskUsageThreshold then
    return ("%.0f%% of the disk is in use"):format(usage.UsedPercent)
  elseif usage and usage.InodesUsedPercent > settings.client.GCInodeUsageThreshold then
    return ("%.0f%% of the inodes are in use"):format(usage.InodesUsedPercent)
  end
end

---@param check_disk boolean
function Collector:sweep(check_disk)
  local over, kept = self:candidates()
  local most = self.client.settings.client.GCMaxAllocs
  for _, runner in ipairs(over) do
    if runner.state.Collected then
      self:collect(runner, "")
    else
      local reason = kept > most and ("there are more than %d allocations"):format(most)
        or check_disk and self:disk_pressure()
      check_disk = reason and check_disk or false
      if reason then
        self:collect(runner, reason)
        kept = kept - 1
      end
    end
  end
end

function Collector:run()
  local interval = self.client.settings.client.GCInterval
  interval = interval > 0 and interval or duration.MINUTE
  local next_check = sys.steady() + interval
  while true do
    if not self.due then
      self.woken:wait(math.max(next_check - sys.steady(), 0))
    end
    self.due = false
    local check_disk = sys.steady() >= next_check
    next_check = check_disk and sys.steady() + interval or next_check
    self:sweep(check_disk)
  end
end

function Collector:stop()
  for _, task in pairs(self.discarding) do
    task:cancel()
  end
end

return collector
