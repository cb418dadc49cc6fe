--- What the leader does for scripts: their timers, their events, and the automatic promotions that they gate.
local async = require("async")
local duration = require("util.duration")
local keys = require("server.state.keys")
local scripts = require("server.scripts")
local state = require("server.state")
local store = require("server.scripts.store")
local sys = require("core.sys")
local tables = require("util.tables")

--- A script's place in the events is saved this soon after it has had some, and else only now and then.
local SAVE_BUSY, SAVE_IDLE = duration.SECOND, 30 * duration.SECOND
local FAILURE_PAUSE, GATE_PAUSE = 250 * duration.MILLISECOND, 5 * duration.SECOND

--- The wall clock can jump.
local LONGEST_SLEEP = duration.MINUTE

---@param server server.Server
---@param name string
---@param hook string
---@return table? script as it is now, if it still has the hook
local function current(server, name, hook)
  local script = server:look(state.scripts.named, name)
  return script and tables.set(script.Hooks)[hook] and script or nil
end

---@param server server.Server
---@param name string
---@param period integer
local function keep_time(server, name, period)
  while true do
    local due = (sys.now() // period + 1) * period
    while sys.now() < due and due - sys.now() <= period do
      async.sleep(math.max(math.min(due - sys.now(), LONGEST_SLEEP), 1))
    end
    local script = sys.now() >= due and current(server, name, "on_timer")
    if script then
      scripts.call(server, script, "on_timer", due, {})
    end
  end
end

---@param server server.Server
---@param name string
local function feed_events(server, name)
  local threads, watched = require("server.scripts.threads"), { keys.events() }
  local after, saved_at, unsaved = server:look(store.position, name), sys.steady(), false
  while true do
    local script = current(server, name, "on_event")
    local progress = script and threads.ask(server, script, "events", after)
      or { after = after, failed = true, count = 0 }
    after, unsaved = progress.after, unsaved or progress.count > 0
    if sys.steady() - saved_at >= (unsaved and SAVE_BUSY or SAVE_IDLE) then
      server:write("Script.Advance", { Name = name, Position = after })
      saved_at, unsaved = sys.steady(), false
    end
    if progress.failed then
      async.sleep(FAILURE_PAUSE)
    elseif not progress.more then
      server:await_change(watched, after, unsaved and SAVE_BUSY or nil)
    end
  end
end

---@param server server.Server
---@param id string
local function await_gates(server, id)
  local told
  while true do
    local held = require("server.scripts.gates").objection(server, id)
    if not held or held ~= told then
      told = server:write("Script.Gate", { DeploymentID = id, Objection = held }) and held or nil
    end
    async.sleep(GATE_PAUSE)
  end
end

--- The tasks that should be running: their functions and arguments, by a key that changes if one must start again.
---@param db server.Db
---@return table<string, any[]>
local function wanted_tasks(db)
  local wanted = {}
  for _, script in ipairs(state.scripts.all(db)) do
    local name = script.Name
    wanted[("timer %s %d"):format(name, script.Every)] = script.Every > 0
        and { keep_time, name, script.Every }
      or nil
    wanted[("events %s %d"):format(name, script.CreateIndex)] = script.Topics and { feed_events, name }
  end
  local gated, asked_at = db:scan(keys.gated_deployments())
  for position, key in ipairs(gated) do
    wanted[key .. asked_at[position]] = { await_gates, keys.last_part(key) }
  end
  return wanted
end

--- Runs until it is cancelled.
---@param server server.Server
return function(server)
  local tasks = {}
  local _ <close> = async.defer(function()
    for _, task in pairs(tasks) do
      task:cancel()
    end
  end)
  server:follow({ keys.scripts(), keys.gated_deployments() }, function(db)
    local wanted = wanted_tasks(db)
    for key, task in pairs(tasks) do
      if not wanted[key] then
        task:cancel()
        tasks[key] = nil
      end
    end
    for key, work in pairs(wanted) do
      tasks[key] = tasks[key] or async.spawn(work[1], server, table.unpack(work, 2))
    end
  end)
end
