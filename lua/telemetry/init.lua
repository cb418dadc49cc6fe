--- The agent's metrics as they stand: those that were recorded, and gauges that are measured when someone
--- asks, so that an agent which nobody watches does no work for them.
local async = require("async")
local core = require("core.metrics")
local duration = require("util.duration")
local metrics = require("util.metrics")
local sys = require("core.sys")
local tables = require("util.tables")

local telemetry = {}

---@class telemetry.Tally
---@field count integer
---@field sum number
---@field squares number
---@field least number
---@field most number

---@class telemetry.Series
---@field kind "counter"|"gauge"|"timing"
---@field name string
---@field labels metrics.Labels
---@field value number a gauge's, or a counter's total
---@field key string? of one that was recorded, as are the fields below
---@field changed integer? on the steady clock
---@field ever telemetry.Tally?
---@field span telemetry.Tally? the last that has ended, or else the one under way
---@field recent string? the latest timings, packed

---@alias telemetry.Report fun(name: string, value: number?, labels: metrics.Labels?, kind: "counter"?)

local KINDS = { [0] = "counter", "gauge", "timing" }

---@param packed string
---@param at integer
---@return telemetry.Tally, integer
local function unpack_tally(packed, at)
  local count, sum, squares, least, most, after = ("jdddd"):unpack(packed, at)
  return { count = count, sum = sum, squares = squares, least = least, most = most }, after
end

---@return telemetry.Series[]
local function recorded()
  local packed, at, all = core.read(), 1, {}
  while at <= #packed do
    local kind, key, latest, changed, ever, ended, current, recent
    kind, key, latest, changed, at = ("Bsdj"):unpack(packed, at)
    ever, at = unpack_tally(packed, at)
    ended, at = unpack_tally(packed, at)
    current, at = unpack_tally(packed, at)
    recent, at = ("s"):unpack(packed, at)
    local name, labels = metrics.parse_key(key)
    all[#all + 1] = {
      kind = KINDS[kind],
      name = name,
      labels = labels,
      value = KINDS[kind] == "gauge" and latest or ever.sum,
      key = key,
      changed = changed,
      ever = ever,
      span = ended.count > 0 and ended or current,
      recent = recent,
    }
  end
  return all
end

--- The last `count` timings of a series, or as many of them as are kept.
---@param series telemetry.Series
---@param count integer
---@return number[]
function telemetry.latest(series, count)
  local recent, total, values = series.recent or "", assert(series.ever).count, {}
  local kept = #recent // 4
  for number = total - math.min(count, kept), total - 1 do
    values[#values + 1] = ("f"):unpack(recent, number % kept * 4 + 1)
  end
  return values
end

---@param agent api.Agent
---@return telemetry.Series[]
local function measure(agent)
  local all, settings = {}, assert(agent.config).Telemetry
  ---@type telemetry.Report
  local function report(name, value, labels, kind)
    all[#all + 1] = value and { kind = kind or "gauge", name = name, labels = labels or {}, value = value }
  end
  require("telemetry.process")(report)
  if agent.server then
    require("telemetry.server")(report, agent.server, settings)
  end
  if agent.client then
    require("telemetry.client")(report, agent.client, settings)
  end
  return all
end

---@type { task: async.Task, settings: table, stale_at: integer? }?
local measurement

--- Anyone may ask, so those who ask within one `collection_interval` share a measurement.
---@param agent api.Agent
---@return telemetry.Series[]
local function measured(agent)
  local settings = assert(agent.config).Telemetry
  if
    not measurement
    or measurement.settings ~= settings
    or (measurement.stale_at or math.huge) <= sys.steady()
  then
    local fresh, began = { settings = settings }, sys.steady()
    fresh.task = async.spawn(function()
      local _ <close> = async.defer(function()
        fresh.stale_at = began + assert(duration.parse(settings.CollectionInterval))
      end)
      return measure(agent)
    end)
    measurement = fresh
  end
  return measurement.task:join()
end

--- The longest prefix that matches decides, and of two alike the one that blocks.
---@param settings table a TelemetryConfig
---@param name string
---@return boolean
local function is_wanted(settings, name)
  local wanted, longest = settings.FilterDefault ~= false, 0
  for _, rule in ipairs(settings.PrefixFilter or {}) do
    local allows = rule:sub(1, 1) == "+"
    if name:sub(1, #rule - 1) == rule:sub(2) and (#rule > longest or #rule == longest and not allows) then
      wanted, longest = allows, #rule
    end
  end
  return wanted
end

--- Every series that the filters let through, in the order of their names.
---@param agent api.Agent
---@return telemetry.Series[]
function telemetry.read(agent)
  local config = assert(agent.config)
  local settings, by_name, all = config.Telemetry, {}, {}
  local host = settings.UseNodeName and config.NodeName or not settings.DisableHostname and sys.uname().host
  for _, list in ipairs({ measured(agent), recorded() }) do
    for _, series in ipairs(list) do
      series.labels = host and tables.merge(series.labels, { host = host }) or series.labels
      by_name[series.name] = by_name[series.name] or {}
      table.insert(by_name[series.name], series)
    end
  end
  for name, list in tables.sorted(by_name) do
    tables.extend(all, is_wanted(settings, name) and list or nil)
  end
  return all
end

return telemetry
