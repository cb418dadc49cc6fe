--- Reads the statuses of checks from Consul's agent, which has no way to wait for a change. One request serves all
--- allocations, and none is made while nobody asks.
local Registrar = require("consul.registrar")
local async = require("async")
local duration = require("util.duration")
local sys = require("core.sys")
local logger = require("log").named("consul")

local statuses = {}

local INTERVAL = duration.SECOND

---@class consul.Observer
---@field needs_all fun(self: any): boolean whether it must tell a passing check from an absent one
---@field observe fun(self: any, source: consul.Source, checks: table<string, table>?, all: boolean) no checks if Consul did not say

--- One namespace of one cluster.
---@class consul.Source
---@field cluster consul.Cluster
---@field package namespace string?
---@field package observers table<consul.Observer, true>
---@field package reader async.Task?

---@type table<string, consul.Source>
local sources = {}

---@param source consul.Source
local function read(source)
  local failures = 0
  while next(source.observers) do
    local all, observers = false, {}
    for observer in pairs(source.observers) do
      observers[#observers + 1], all = observer, all or observer:needs_all()
    end
    local reply, problem = source.cluster:call("GET", "agent/checks", {
      namespace = source.namespace,
      query = { filter = not all and 'Status != "passing"' or nil },
      shape = Registrar.is_listing,
    })
    failures = reply and 0 or failures + 1
    if not reply then
      Registrar.of(source.cluster).shaken_at = sys.steady()
      logger[failures == 1 and "warn" or "debug"](
        logger,
        "cannot read the statuses of checks",
        "error",
        problem
      )
    end
    for _, observer in ipairs(observers) do
      if source.observers[observer] then
        observer:observe(source, reply and reply.value, all)
      end
    end
    async.sleep(math.max(INTERVAL, reply and 0 or source.cluster.pause(failures)))
  end
end

---@param cluster consul.Cluster
---@param namespace string?
---@return consul.Source
function statuses.source(cluster, namespace)
  local key = cluster.name .. "\0" .. (namespace or "")
  sources[key] = sources[key] or { cluster = cluster, namespace = namespace, observers = {} }
  return sources[key]
end

---@param source consul.Source
---@param observer consul.Observer
---@param wanted boolean
function statuses.follow(source, observer, wanted)
  source.observers[observer] = wanted or nil
  if wanted and (not source.reader or source.reader.done) then
    source.reader = async.spawn(read, source)
  end
end

return statuses
