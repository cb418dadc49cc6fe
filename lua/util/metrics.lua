--- Records a metric, from any thread. Names are dotted. docs/metrics.md lists them, and `lua/telemetry`
--- publishes them.
local core = require("core.metrics")
local tables = require("util.tables")

local metrics = {}

---@alias metrics.Labels table<string, string>

--- What `core.metrics` knows a series by. Without labels it is the name.
---@param name string
---@param labels metrics.Labels?
---@return string
local function key_of(name, labels)
  if not labels then
    return name
  end
  local parts = { name }
  for label, value in tables.sorted(labels) do
    parts[#parts + 1] = label .. "\0" .. tostring(value):gsub("\0", "_")
  end
  return table.concat(parts, "\0")
end

--- For a busy series: the key can be kept, and given as a name with no labels.
metrics.key_of = key_of

---@param key string
---@return string name, metrics.Labels
function metrics.parse_key(key)
  local labels = {}
  for label, value in key:gmatch("\0([^\0]*)\0([^\0]*)") do
    labels[label] = value
  end
  return key:match("^[^\0]*"), labels
end

--- The labels that tie a launched job to its parent.
---@param job { ID: string, ParentID: string }
---@return metrics.Labels
function metrics.of_child(job)
  local kind, suffix = job.ID:sub(#job.ParentID + 1):match("^/(%l+)%-(.+)$")
  return job.ParentID ~= "" and kind and { parent_id = job.ParentID, [kind .. "_id"] = suffix } or {}
end

---@param name string
---@param by number? 1 by default
---@param labels metrics.Labels?
function metrics.count(name, by, labels)
  core.count(key_of(name, labels), by)
end

--- It keeps the value until it is set again, or with nil, removed.
---@param name string
---@param value number?
---@param labels metrics.Labels?
function metrics.gauge(name, value, labels)
  if value then
    core.gauge(key_of(name, labels), value)
  else
    core.forget(key_of(name, labels))
  end
end

---@param name string
---@param milliseconds number
---@param labels metrics.Labels?
function metrics.sample(name, milliseconds, labels)
  core.sample(key_of(name, labels), milliseconds)
end

--- Samples the time that has passed.
---@param name string
---@param began integer on the steady clock
---@param labels metrics.Labels?
function metrics.since(name, began, labels)
  core.since(key_of(name, labels), began)
end

return metrics
