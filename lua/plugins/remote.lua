--- A task that a plugin starts, waits for and stops by its own means. What `start` returns is kept in the
--- run's record, and handed to the other hooks, also by a later agent.
---
--- The record is a line of format, and then JSON: {} while `start` runs, then `state`, and at last `exit`.
local async = require("async")
local backoff = require("client.backoff")
local drivers = require("drivers")
local files = require("util.files")
local json = require("json")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("client.plugin")

local remote = {}

local FORMAT = "drover-plugin-run 1\n"
local PRIVATE = tonumber("600", 8)
local GIVE_UP_AFTER = 30 * require("util.duration").SECOND

---@class plugins.Handle: drivers.Handle
---@field plugin plugins.Plugin
---@field record string
---@field kept { state: any, started: integer?, exit: drivers.Exit? }
---@field orders async.Queue calls of `stop` and `signal`
local Handle = {}
Handle.__index = Handle

---@return true?, string?
function Handle:save()
  return files.replace(self.record, FORMAT .. json.encode(self.kept), PRIVATE)
end

--- Calls a hook until it does not fail. The task may well be running, so a failure cannot count as its end.
---@param call fun(plugin: plugins.Plugin, hook: string, ...: any): any, string?
---@param hook string
---@param ... any
---@return any
function Handle:insist(call, hook, ...)
  for failures = 1, math.maxinteger do
    local result, problem = call(self.plugin, hook, tables.deep_copy(self.kept.state), ...)
    if not problem then
      return result
    end
    logger:warn("a plugin's hook failed", "plugin", self.plugin.name, "hook", hook, "error", problem)
    async.sleep(backoff(failures))
  end
end

---@param number integer
---@return string
local function signal_name(number)
  for name, each in tables.sorted(sys.signals) do
    if each == number then
      return name
    end
  end
  return "SIGNULL"
end

--- Returns only if the task outlives even the order to kill it.
function Handle:obey()
  local order = self.orders:pop()
  while not order.grace do
    local _, problem = self.plugin:call("signal", tables.deep_copy(self.kept.state), order.signal)
    problem = self.deaf and "the plugin has no such hook" or problem
    if problem then
      logger:warn("a plugin's hook failed", "plugin", self.plugin.name, "hook", "signal", "error", problem)
    end
    order = self.orders:pop()
  end
  for _, step in ipairs({ order, { signal = "SIGKILL", grace = GIVE_UP_AFTER } }) do
    local _ <close> = async.spawn(self.insist, self, self.plugin.call, "stop", step.signal)
    async.sleep(step.grace)
  end
end

function Handle:wait()
  if self.kept.exit then
    return self.kept.exit
  end
  local which, code = async.race(function()
    return self:insist(self.plugin.call_patiently, "wait")
  end, function()
    self:obey()
  end)
  local message = which == 2 and "the plugin could not stop the task, which may still be running"
    or math.type(code) ~= "integer" and "the plugin's wait gave no exit code"
    or nil
  self.kept.exit = { code = message and 1 or code, signal = 0, time = sys.now(), message = message }
  self:save()
  return self.kept.exit
end

function Handle:signal(number)
  self.orders:push({ signal = signal_name(number) })
end

function Handle:stop(number, grace)
  self.orders:push({ signal = signal_name(number), grace = grace })
end

function Handle:stats() end

function Handle:release() end

---@param plugin plugins.Plugin
---@param record string
---@param kept table
---@return plugins.Handle
local function handle_of(plugin, record, kept)
  local handle = { plugin = plugin, record = record, kept = kept, orders = async.queue() }
  handle.started, handle.over, handle.stop_signal = kept.started, kept.exit ~= nil, drivers.signals.SIGTERM
  handle.deaf = not plugin.declared.hooks.signal
  return setmetatable(handle, Handle)
end

---@param plugin plugins.Plugin
---@param run drivers.Run
---@param task table as hooks see it
---@return drivers.Handle?, string?, boolean?
function remote.start(plugin, run, task)
  local handle = handle_of(plugin, run.record, {})
  local saved, unsaved = handle:save()
  if not saved then
    return nil, unsaved, true
  end
  local state, problem, transient = plugin:call("start", task)
  if state == nil or problem then
    return nil, problem or "the plugin's start gave nothing", transient == true
  end
  handle.started = sys.now()
  handle.kept = { state = state, started = handle.started }
  local encoded, why = pcall(handle.save, handle)
  if not encoded or not why then
    -- No later agent could find it.
    plugin:call("stop", state, "SIGKILL")
    return nil, "cannot save what the plugin's start gave" .. (encoded and "" or ": " .. tostring(why))
  end
  handle.kept = json.decode(json.encode(handle.kept))
  return handle
end

---@param plugin plugins.Plugin
---@param record string
---@return drivers.Handle?, string?
function remote.recover(plugin, record)
  local text = files.read(record)
  if not text then
    return nil
  end
  local kept = text:sub(1, #FORMAT) == FORMAT and json.decode(text:sub(#FORMAT + 1))
  if type(kept) ~= "table" then
    return nil, record .. " is not the record of a plugin's task"
  elseif not kept.started then
    kept.exit = {
      code = 1,
      signal = 0,
      time = sys.now(),
      message = "the agent ended while the plugin started the task",
    }
  end
  return handle_of(plugin, record, kept), nil
end

return remote
