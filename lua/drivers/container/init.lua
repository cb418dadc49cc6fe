--- A driver whose tasks are containers of an engine that speaks Docker's API. This part only looks
--- for the engine; the rest is loaded once there is one.
local async = require("async")
local duration = require("util.duration")
local fs = require("core.fs")
local tables = require("util.tables")

local container = {}

--- The first check holds up the agent's start.
local FIRST_PATIENCE, PATIENCE = 3 * duration.SECOND, 30 * duration.SECOND
local LATE_START = 5 * duration.MINUTE
local CHECK_WHILE_UP, CHECK_WHILE_DOWN = 30 * duration.SECOND, 3 * duration.SECOND

require("schema").record("ContainerStrays", {
  { "enabled", "bool", default = true },
  { "dry_run", "bool", default = false },
  { "period", "duration", default = 5 * duration.MINUTE },
  { "creation_grace", "duration", default = 5 * duration.MINUTE },
})

---@class drivers.container.Endpoint
---@field problem string? why it cannot be used
---@field address string "unix:PATH" or "host:port"
---@field tls tls.Settings?
---@field timeout integer? for a request that should not take long

--- What differs from one engine to the other.
---@class drivers.container.Dialect
---@field attributes fun(driver: drivers.Containers, engine: drivers.container.Engine): table<string, string>
---@field plan fun(driver: drivers.Containers, run: drivers.Run): drivers.container.Plan raises a `spec.refuse`

---@class drivers.Containers: drivers.Instance
---@field name string
---@field options table the plugin's `config`
---@field endpoints table<string, drivers.container.Endpoint>
---@field engines table<string, drivers.container.Engine> those that have ever answered
---@field status drivers.Status
---@field node table from when `attend` begins
---@field package doubted async.Signal
local Containers = {}
Containers.__index = Containers

---@param name string
---@param options table
---@param endpoints table<string, drivers.container.Endpoint>
---@return drivers.Containers
function container.new(name, options, endpoints)
  local self =
    { name = name, options = options, endpoints = endpoints, engines = {}, doubted = async.signal() }
  return setmetatable(self, Containers)
end

--- Reads "unix:///PATH", "tcp://HOST:PORT" and the like.
---@param text string
---@return string? address, string? problem
function container.address(text)
  local scheme, rest = text:match("^(%a+)://(.+)$")
  if scheme == "unix" then
    return "unix:/" .. rest:gsub("^/", "")
  elseif (scheme == "tcp" or scheme == "http" or scheme == "https") and rest:find("^[^/]+:%d+/?$") then
    return (rest:gsub("/$", ""))
  end
  return nil, ("%q is neither unix:///PATH nor tcp://HOST:PORT"):format(text)
end

---@return drivers.container.Dialect
function Containers:dialect()
  return (require("drivers." .. self.name .. ".dialect"))
end

---@param name string
---@return table<string, string>? attributes, string? problem
function Containers:probe(name)
  local endpoint = self.endpoints[name]
  local path = endpoint.address:match("^unix:(.*)")
  if endpoint.problem or path and not fs.stat(path) then
    return nil, endpoint.problem or ("there is no socket at " .. path)
  end
  ---@type drivers.container.Engine?, string?
  local engine, problem = self.engines[name], nil
  if not engine then
    engine, problem = require("drivers.container.engine").new(endpoint)
  end
  if not engine then
    return nil, problem
  end
  local in_time, attributes, failure = async.timeout(self.status and PATIENCE or FIRST_PATIENCE, function()
    local greeted, refusal = engine:greet()
    return greeted and self:dialect().attributes(self, engine), refusal
  end)
  if attributes then
    self.engines[name], engine.lost = engine, self.doubted
  end
  return attributes, in_time and failure or "it does not answer"
end

--- An engine that goes away stays detected, so that tasks wait for it and do not fail for good.
---@return drivers.Status
function Containers:fingerprint()
  local found, problem
  for name in tables.sorted(self.endpoints) do
    local attributes, failure = self:probe(name)
    found, problem = name == "default" and attributes or found or attributes, problem or failure
  end
  self.status = {
    detected = next(self.engines) ~= nil,
    healthy = found ~= nil,
    description = found and "Healthy" or ("Failed to connect to %s daemon: %s"):format(self.name, problem),
    attributes = found or self.status and self.status.attributes,
  }
  return self.status
end

---@param host drivers.Host
function Containers:attend(host)
  self.node = host.node
  local sweeper
  local _ <close> = async.defer(function()
    return sweeper and sweeper:cancel()
  end)
  while true do
    if self.status.healthy and not sweeper then
      sweeper = async.spawn(require("drivers.container.strays"), self, host)
    end
    if self.status.healthy then
      self.doubted:wait(CHECK_WHILE_UP)
    else
      async.sleep(CHECK_WHILE_DOWN)
    end
    host.report(self:fingerprint())
  end
end

--- After a reboot, the agent may be up before the engine.
---@return drivers.container.Engine?, string?
function Containers:wait_for_engine()
  local in_time = async.timeout(LATE_START, function()
    while not (self.status.healthy and self.node) do
      async.sleep(100 * duration.MILLISECOND)
    end
  end)
  return in_time and self.engines.default or nil, self.status.description
end

---@param run drivers.Run
---@return drivers.Handle?, string?, boolean?
function Containers:start(run)
  local handle, problem = require("drivers.container.launch")(self, run)
  -- As in Nomad, the restart policy decides about every failure.
  return handle, problem, true
end

---@param record string
---@return drivers.Handle?, string?
function Containers:recover(record)
  if fs.stat(record) then
    return require("drivers.container.handle").recover(self, record)
  end
end

return container
