--- Series as /v1/metrics gives them: in Nomad's JSON, or as Prometheus's text.
local duration = require("util.duration")
local schema = require("schema")
local sys = require("core.sys")
local tables = require("util.tables")
local telemetry = require("telemetry")

local formats = {}

local QUANTILES = { 0.5, 0.9, 0.99 }

schema.record("MetricGauge", { { "Name", "string" }, { "Value", "float" }, { "Labels", "map[string]" } })
schema.record("MetricTally", {
  { "Name", "string" },
  { "Count", "int" },
  { "Rate", "float", doc = "The sum, for each second." },
  { "Sum", "float" },
  { "Min", "float" },
  { "Max", "float" },
  { "Mean", "float" },
  { "Stddev", "float" },
  { "Labels", "map[string]" },
})
schema.record("MetricsSummary", {
  { "Timestamp", "string" },
  { "Gauges", "[]MetricGauge" },
  { "Points", "[]any" },
  { "Counters", "[]MetricTally" },
  { "Samples", "[]MetricTally" },
})

---@param series telemetry.Series
---@param tally telemetry.Tally
---@param seconds number
---@return table MetricTally
local function describe(series, tally, seconds)
  local count, sum = tally.count, tally.sum
  local variance = count > 1 and (count * tally.squares - sum * sum) / (count * (count - 1)) or 0
  return {
    Name = series.name,
    Count = count,
    Rate = sum / seconds,
    Sum = sum,
    Min = tally.least,
    Max = tally.most,
    Mean = sum / count,
    Stddev = math.sqrt(math.max(variance, 0)),
    Labels = series.labels,
  }
end

---@param all telemetry.Series[]
---@param settings table a TelemetryConfig
---@param pretty boolean
---@return string
function formats.json(all, settings, pretty)
  local seconds = assert(duration.parse(settings.InMemoryCollectionInterval)) / duration.SECOND
  local summary = { Gauges = {}, Points = {}, Counters = {}, Samples = {} }
  summary.Timestamp = os.date("!%Y-%m-%d %H:%M:%S +0000 UTC", sys.now() // duration.SECOND)
  for _, series in ipairs(all) do
    local tally = series.span
    if series.kind == "gauge" or not tally then
      table.insert(summary.Gauges, { Name = series.name, Value = series.value, Labels = series.labels })
    elseif tally.count > 0 then
      table.insert(
        series.kind == "counter" and summary.Counters or summary.Samples,
        describe(series, tally, seconds)
      )
    end
  end
  return schema.type("MetricsSummary"):to_json(summary, pretty)
end

local ESCAPES = { ["\\"] = "\\\\", ['"'] = '\\"', ["\n"] = "\\n" }
local TYPES = { counter = "counter", gauge = "gauge", timing = "summary" }

---@param name string
---@return string
local function identifier(name)
  return (name:gsub("[^%w_]", "_"):gsub("^%d", "_%0"))
end

---@param name string
---@param labels metrics.Labels
---@param value number
---@return string
local function line(name, labels, value)
  local parts = {}
  for label, text in tables.sorted(labels) do
    text = utf8.len(text) and text or text:gsub("[\128-\255]", "?")
    parts[#parts + 1] = ('%s="%s"'):format(identifier(label), (text:gsub('[\\"\n]', ESCAPES)))
  end
  local number = value ~= value and "NaN" or ("%.15g"):format(value)
  return ("%s%s %s\n"):format(name, parts[1] and "{" .. table.concat(parts, ",") .. "}" or "", number)
end

---@param all telemetry.Series[] in the order of their names
---@param settings table a TelemetryConfig
---@return string
function formats.prometheus(all, settings)
  local lines, last = {}, nil
  local too_old = sys.steady() - assert(duration.parse(settings.InMemoryRetentionPeriod))
  for _, series in ipairs(all) do
    local name = identifier(series.name)
    lines[#lines + 1] = name ~= last and ("# TYPE %s %s\n"):format(name, TYPES[series.kind]) or nil
    last = name
    if series.kind == "timing" then
      local values = telemetry.latest(series, series.changed > too_old and math.maxinteger or 0)
      table.sort(values)
      for _, quantile in ipairs(QUANTILES) do
        local labels = tables.merge(series.labels, { quantile = tostring(quantile) })
        lines[#lines + 1] = line(name, labels, values[math.ceil(quantile * #values)] or (0 / 0))
      end
      lines[#lines + 1] = line(name .. "_sum", series.labels, series.value)
      lines[#lines + 1] = line(name .. "_count", series.labels, series.ever.count)
    else
      lines[#lines + 1] = line(name, series.labels, series.value)
    end
  end
  return table.concat(lines)
end

return formats
