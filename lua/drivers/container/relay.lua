--- Carries a container's output into the task's log files.
---
--- A relay is a process under a shim, so it outlives the agent. It attaches before the container starts,
--- so it misses nothing, whatever the engine's own logging keeps.
local async = require("async")
local duration = require("util.duration")
local engines = require("drivers.container.engine")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local sys = require("core.sys")

local relay = {}

local ATTACH_PATIENCE = duration.MINUTE
local LAST_OUTPUT = 10 * duration.SECOND
local RECONNECT_PAUSE = 200 * duration.MILLISECOND
--- A container may be shown as running for a moment after its output has ended.
local LOOKS_AT_THE_END = 10

---@class drivers.container.Errand
---@field endpoint drivers.container.Endpoint
---@field id string
---@field tty boolean
---@field ready string a file to make once it is attached; or with the reason, if it cannot

---@param stream "stdout"|"stderr"
---@param bytes string
local function write(stream, bytes)
  io[stream]:write(bytes)
end

---@param read fun(): string?
---@param errand drivers.container.Errand
local function copy(read, errand)
  engines.copy_output(function()
    io.stdout:flush()
    io.stderr:flush()
    return read()
  end, errand.tty, write)
end

---@param engine drivers.container.Engine
---@param errand drivers.container.Errand
---@param attached fun()?
---@return string? problem
local function attach(engine, errand, attached)
  local query = { stream = true, stdout = true, stderr = true }
  local connection <close>, read = engine:hijack("/containers/" .. errand.id .. "/attach", { query = query })
  if not connection then
    return tostring(read)
  elseif attached then
    attached()
  end
  copy(read --[[@as function]], errand)
end

--- What was written while the engine was away is in its own log, if it keeps one that can be read.
---@param engine drivers.container.Engine
---@param errand drivers.container.Errand
---@param since integer
---@return boolean possible
local function catch_up(engine, errand, since)
  local moment = ("%d.%09d"):format(since // duration.SECOND, since % duration.SECOND)
  local query = { follow = true, stdout = true, stderr = true, since = moment }
  local response <close> = engine:open("GET", "/containers/" .. errand.id .. "/logs", { query = query })
  if response then
    copy(function()
      return (response:read())
    end, errand)
  end
  return response ~= nil
end

--- The container, if its output ended because the connection was lost. An engine that restarts need not be seen
--- to be away: systemd holds its socket open meanwhile.
---@param engine drivers.container.Engine
---@param id string
---@return table?
local function cut_off(engine, id)
  local was_away, looks = false, 0
  while true do
    local found, _, status = engine:inspect(id)
    looks = looks + 1
    if found and (was_away or found.State.Running and looks >= LOOKS_AT_THE_END) then
      return found
    elseif status == 404 or found and not found.State.Running then
      return nil
    end
    was_away = was_away or not found
    async.sleep(RECONNECT_PAUSE)
  end
end

--- The relay's own life.
---@param errand drivers.container.Errand
---@return string? problem
function relay.run(errand)
  io.stdout:setvbuf("full")
  io.stderr:setvbuf("full")
  local function report(text)
    return fs.write(errand.ready .. ".new", text or "") and os.rename(errand.ready .. ".new", errand.ready)
  end
  local engine, problem = engines.new(errand.endpoint)
  problem = problem or attach(assert(engine), errand, function()
    report()
    sys.trim()
  end)
  if not engine or problem then
    return not report(problem) and problem or nil
  end
  while not problem do
    local ended = sys.now()
    local found = cut_off(engine, errand.id)
    if not found then
      break
    elseif not catch_up(engine, errand, ended) and found.State.Running then
      problem = attach(engine, errand)
    end
  end
  return problem
end

--- Returns once the relay is attached.
---@param run drivers.Run
---@param endpoint drivers.container.Endpoint
---@param id string
---@param tty boolean
---@return string? problem
function relay.start(run, endpoint, id, tty)
  local errand = { endpoint = endpoint, id = id, tty = tty, ready = run.record .. ".ready" }
  local started, problem = require("drivers.shim").start({
    record = run.record .. ".relay",
    label = run.alloc.ID:sub(1, 8) .. "/" .. run.task.Name,
    -- This very program, even if its file has been replaced.
    path = ("/proc/%d/exe"):format(sys.pid()),
    args = { "drover", "operator", "container-output", json.encode(errand) },
    env = sys.environ(),
    cwd = "/",
    logs = run.logs,
  })
  if not started then
    return problem
  end
  local _ <close> = async.defer(function()
    started:release()
  end)
  local _, which = async.timeout(ATTACH_PATIENCE, function()
    return async.race(function()
      while not fs.stat(errand.ready) do
        async.sleep(2 * duration.MILLISECOND)
      end
    end, function()
      started:wait()
    end)
  end)
  local report = files.read(errand.ready) or which and "see the task's stderr" or "the engine does not answer"
  os.remove(errand.ready)
  return report ~= "" and report or nil
end

--- Waits until a run's relay, if it has one, is gone.
---@param record string
---@param drain boolean let it store what the container, which has ended, wrote last
function relay.finish(record, drain)
  local running = require("drivers.shim").recover(record .. ".relay")
  if running then
    local _ <close> = async.defer(function()
      running:release()
    end)
    running:stop(0, drain and LAST_OUTPUT or 0)
    running:wait()
  end
  os.remove(record .. ".relay")
  os.remove(record .. ".ready")
end

return relay
