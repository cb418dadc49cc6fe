--- A container that has been started, and the record by which a later agent finds it.
---
--- The record is written before the container is started, and again with its exit status before it is
--- removed. So wherever the agent is killed, nothing runs twice and no outcome is lost.
local BOOT_ID = require("util.boot_id")
local async = require("async")
local disk = require("client.disk")
local duration = require("util.duration")
local engines = require("drivers.container.engine")
local files = require("util.files")
local fs = require("core.fs")
local images = require("drivers.container.images")
local json = require("json")
local relay = require("drivers.container.relay")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("client.container")

local handle = {}

local FORMAT = 1
local RETRY_PAUSE = 500 * duration.MILLISECOND
local REMOVAL_ATTEMPTS = 10

---@class drivers.container.Record
---@field socket string the name of the engine's endpoint
---@field id string? once the container is made
---@field image drivers.container.Image
---@field ports table<string, integer> inside the container, by label
---@field ipv6 boolean? advertise that address
---@field durable boolean
---@field boot_id string?
---@field exit drivers.Exit?

---@class drivers.container.Handle: drivers.Handle
---@field engine drivers.container.Engine
---@field record drivers.container.Record
---@field package driver drivers.Containers
---@field package path string
---@field package stopper async.Task?
local Handle = {}
Handle.__index = Handle

---@param driver drivers.Containers
---@param path string
---@param record drivers.container.Record
---@return drivers.container.Handle
function handle.new(driver, path, record)
  record.boot_id = record.boot_id or BOOT_ID
  local self = { driver = driver, path = path, record = record, engine = driver.engines[record.socket] }
  images.of(driver, self.engine):hold(record.image)
  return setmetatable(self, Handle)
end

---@return string? problem
function Handle:save()
  local temporary = self.path .. ".new"
  local ok, problem =
    fs.write(temporary, ("drover-container %d\n%s\n"):format(FORMAT, json.encode(self.record)))
  if ok and self.record.durable then
    ok, problem = disk.sync(temporary)
  end
  if ok then
    ok, problem = os.rename(temporary, self.path)
  end
  if ok and self.record.durable then
    ok, problem = disk.sync(files.directory_of(self.path))
  end
  return not ok and problem or nil
end

--- Nil for the zero time of what has not happened.
---@param text string?
---@return integer?
local function moment(text)
  local time = require("schema").type("time"):from_json(json.encode(text or ""))
  return time and time > 0 and time or nil
end

--- Takes in what the engine says of the container.
---@param found table
function Handle:learn(found)
  local stop_signal = tostring(found.Config.StopSignal or ""):upper():gsub("^SIG", "")
  self.stop_signal = math.tointeger(stop_signal) or sys.signals["SIG" .. stop_signal] or sys.signals.SIGTERM
  self.started = moment(found.State.StartedAt)
  for name, network in tables.sorted((found.NetworkSettings or {}).Networks) do
    local ip = (self.record.ipv6 and network.GlobalIPv6Address or network.IPAddress) or ""
    if ip ~= "" and not self.network then
      local routable = self.record.ipv6 or name ~= "bridge" and name ~= "podman"
      self.network = { ip = ip, ports = self.record.ports, advertise = routable }
    end
  end
end

--- Waits for the container to end, through any absence of the engine.
---@return drivers.Exit
function Handle:outcome()
  local id = self.record.id --[[@as string]]
  while true do
    local waited = self.engine:call("POST", "/containers/" .. id .. "/wait", { endless = true })
    local found, _, status = self.engine:inspect(id)
    local state = found and found.State
    if (status == 404 or state and not state.Running) and self.record.boot_id ~= BOOT_ID then
      return { code = -1, signal = 0, time = sys.now(), interrupted = true, message = "the machine restarted" }
    elseif status == 404 then
      local code = waited and waited.StatusCode or 128 + sys.signals.SIGKILL
      return { code = code, signal = 0, time = sys.now(), message = "the container was removed" }
    elseif state and not state.Running then
      local failure = ("%s container exited with non-zero exit code: %d"):format(
        self.driver.name,
        state.ExitCode
      )
      return {
        code = state.ExitCode,
        signal = 0,
        time = moment(state.FinishedAt) or sys.now(),
        oom_killed = state.OOMKilled,
        message = state.OOMKilled and "OOM Killed"
          or state.ExitCode ~= 0 and failure:gsub("^%l", string.upper)
          or nil,
      }
    end
    async.sleep(RETRY_PAUSE)
  end
end

--- Removes what is left of the run. If the engine will not, the search for strays does it later.
---@param ran boolean
function Handle:clear(ran)
  relay.finish(self.path, ran)
  local id, problem = self.record.id, nil
  for _ = 1, id and (self.driver.options.gc.container or not ran) and REMOVAL_ATTEMPTS or 0 do
    problem = select(2, self.engine:remove(id --[[@as string]]))
    if not problem then
      break
    end
    async.sleep(RETRY_PAUSE)
  end
  if problem then
    logger:warn("cannot remove a container", "container_id", id, "error", problem)
  end
  os.remove(self.path .. ".hosts")
  images.of(self.driver, self.engine):release(self.record.image)
end

---@return drivers.Exit
function Handle:wait()
  if not self.record.exit then
    self.record.exit = self:outcome()
    local problem = self:save()
    if problem then
      logger:error("cannot record how a container ended", "container_id", self.record.id, "error", problem)
    end
  end
  self:release()
  self:clear(true)
  return self.record.exit
end

--- Tries until the engine answers.
---@param signal integer
function Handle:deliver(signal)
  while signal ~= 0 and not self.record.exit do
    local sent, _, status =
      self.engine:call("POST", "/containers/" .. self.record.id .. "/kill", { query = { signal = signal } })
    if sent or status then
      return
    end
    async.sleep(RETRY_PAUSE)
  end
end

---@param signal integer
function Handle:signal(signal)
  async.spawn(self.deliver, self, signal)
end

---@param signal integer
---@param grace integer
function Handle:stop(signal, grace)
  self:release()
  self.stopper = async.spawn(function()
    self:deliver(signal)
    async.sleep(grace)
    while not self.record.exit do
      self:deliver(sys.signals.SIGKILL)
      async.sleep(RETRY_PAUSE)
    end
  end)
end

---@return drivers.Usage?
function Handle:stats()
  local query = { stream = false, ["one-shot"] = true }
  local found = self.engine:call("GET", "/containers/" .. self.record.id .. "/stats", { query = query }) or {}
  local cpu, memory = (found.cpu_stats or {}).cpu_usage, found.memory_stats or {}
  local detail, throttling = memory.stats or {}, cpu and found.cpu_stats.throttling_data or {}
  return cpu
    and {
      time = sys.steady(),
      user = cpu.usage_in_usermode or 0,
      system = cpu.usage_in_kernelmode or 0,
      throttled_periods = throttling.throttled_periods,
      throttled_time = throttling.throttled_time,
      rss = detail.total_rss or detail.anon or memory.usage or 0,
      cache = detail.total_cache or detail.file,
      swap = detail.total_swap,
      usage = memory.usage,
      max_usage = memory.max_usage,
    }
end

---@param command drivers.Command
---@return drivers.Session?, string?
function Handle:exec(command)
  return require("drivers.container.session").start(self.engine, self.record.id, command)
end

function Handle:release()
  if self.stopper then
    self.stopper:cancel()
  end
end

---@param driver drivers.Containers
---@param path string
---@return drivers.Handle?, string?
function handle.recover(driver, path)
  local format, body = (files.read(path) or ""):match("^drover%-container (%d+)\n(.*)")
  local record = engines.decode(body or "")
  if format and tonumber(format) ~= FORMAT then
    return nil, ("%s has format %s, and this version of drover reads %d"):format(path, format, FORMAT)
  elseif not record.id then
    return nil, path .. " is damaged"
  elseif not driver.engines[record.socket] then
    return nil, ("the %s socket %q has not answered"):format(driver.name, record.socket)
  end
  local found, problem, status = driver.engines[record.socket]:inspect(record.id)
  if problem and status ~= 404 then
    return nil, problem
  end
  local self = handle.new(driver, path, record)
  self.over = not (found and found.State.Running)
  if found then
    self:learn(found)
  end
  if self.started or record.exit or status == 404 then
    return self
  end
  self:clear(false)
  os.remove(path)
end

return handle
