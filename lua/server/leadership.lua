--- What a server does only while it leads.
local Broker = require("server.broker")
local Db = require("server.db")
local async = require("async")
local collector = require("server.collector")
local duration = require("util.duration")
local keys = require("server.state.keys")
local sys = require("core.sys")
local timers = require("server.state.timers")
local logger = require("log").named("server")

local RETRY_DELAY = duration.SECOND

--- The wall clock can jump, so no sleep towards a stored time is longer than this.
local LONGEST_SLEEP = duration.MINUTE

---@param server server.Server
---@param name string
local function write_until_done(server, name)
  while true do
    local ok, problem = server:write(name, {})
    if ok then
      return
    end
    logger:error("a write failed, and will be tried again", "method", name, "error", problem)
    async.sleep(RETRY_DELAY)
  end
end

---@param server server.Server
local function fire_timers(server)
  while true do
    local at, index = server:look(function(db)
      return timers.next(db), db.index
    end)
    if at and at <= sys.now() then
      write_until_done(server, "Leader.FireTimers")
    else
      server:await_change({ keys.timers() }, index, at and math.min(at - sys.now(), LONGEST_SLEEP))
    end
  end
end

--- Waits until there is a row under one of the prefixes, so that a duty is loaded only when it has work.
---@param server server.Server
---@param prefixes string[]
local function await_rows(server, prefixes)
  while true do
    local any, index = server:look(function(db)
      local found = false
      for _, prefix in ipairs(prefixes) do
        found = found or db:has_any(prefix)
      end
      return found, db.index
    end)
    if any then
      return
    end
    server:await_change(prefixes, index)
  end
end

---@param server server.Server
local function watch_claims(server)
  await_rows(server, { keys.csi_unfinished() })
  require("server.csi.watcher").run(server)
end

--- Finishes the operations on host volumes that were interrupted. With none, it only waits.
---@param server server.Server
local function resume_volumes(server)
  while true do
    await_rows(server, { keys.volume_slots("underway") })
    require("server.volumes.operations").resume(server)
    async.sleep(RETRY_DELAY)
  end
end

--- Nothing of sinks is loaded until there is one.
---@param server server.Server
local function serve_sinks(server)
  if not server.settings.events then
    async.signal():wait() -- a duty that returned would end the others
  elseif not server.sinks then
    await_rows(server, { keys.sinks() })
    server.sinks = require("server.sinks").new(server)
  end
  server.sinks:lead()
end

--- Saves each job a look at the store. A write wakes its watchers before it is answered, so no later request finds
--- the roster stale. That order holds only within one loop, so no method that changes a script may be `portable`.
---@param server server.Server
local function keep_roster(server)
  local _ <close> = async.defer(function()
    server.roster = nil
  end)
  server:follow({ keys.scripts() }, function(db)
    server.roster = require("server.state.scripts").roster(db)
  end)
end

---@param server server.Server
local function run_scripts(server)
  await_rows(server, { keys.scripts(), keys.gated_deployments() })
  require("server.scripts.duties")(server)
end

---@param server server.Server
local function migrate(server)
  if require("server.formats").NEWEST > 1 then
    require("server.migration")(server)
  end
  async.signal():wait()
end

---@param server server.Server
local function record_utilization(server)
  local interval = server.config.Reporting.ExportInterval
  while true do
    async.sleep(interval > 0 and math.min(interval, duration.HOUR) or duration.HOUR)
    local done, problem = require("server.utilization").keep_up(server)
    if not done then
      logger:warn("no snapshot of utilization was stored", "error", problem)
    end
  end
end

--- Nothing is loaded until this server has a schedule, or must record that it has none where another had.
---@param server server.Server
local function take_snapshots(server)
  while not (server.config.Server.Snapshots.Enabled or server:look(Db.has_any, keys.snapshot_schedule())) do
    server.changed:wait()
  end
  require("snapshot.schedule").lead(server)
end

--- Runs until it is cancelled.
---@param server server.Server
return function(server)
  write_until_done(server, "Leader.Establish")
  local duties = {
    Broker.run,
    fire_timers,
    collector.run,
    serve_sinks,
    keep_roster,
    run_scripts,
    record_utilization,
    migrate,
    resume_volumes,
    watch_claims,
    take_snapshots,
    table.unpack(server.duties),
  }
  for position, duty in ipairs(duties) do
    duties[position] = function()
      duty(server)
    end
  end
  duties[#duties + 1] = function()
    async.spawn(server.set_leading, server, true)
    server.heartbeats:run()
  end
  async.race(table.unpack(duties))
end
