--- What devices report of their use, in the form of Nomad's `DeviceStats`. It is measured only when asked for.
local device = require("plugins.device")
local fit = require("plugins.plugin").fit
local schema = require("schema")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("client.plugin")

schema.record(
  "PluginReading",
  { { "name", "string" }, { "value", "float" }, { "of", "float" }, { "unit", "string" } }
)

---@param reading table a PluginReading
---@return table
local function stat_of(reading)
  local form = math.tointeger(reading.value) and math.tointeger(reading.of or 0) and "Int" or "Float"
  return {
    Desc = reading.name,
    Unit = reading.unit or "",
    [form .. "NumeratorVal"] = math.tointeger(reading.value) or reading.value,
    [form .. "DenominatorVal"] = reading.of and (math.tointeger(reading.of) or reading.of),
  }
end

--- The first reading is the summary.
---@param readings table[]
---@return table
local function instance_of(readings)
  local attributes, summary = {}, nil
  for _, reading in ipairs(readings) do
    if reading.name and reading.value and math.abs(reading.value + (reading.of or 0)) < math.huge then
      attributes[reading.name] = stat_of(reading)
      summary = summary or attributes[reading.name]
    end
  end
  local time = require("json").decode(schema.type("time"):to_json(sys.now()))
  return { Summary = summary, Stats = { Attributes = attributes, Nested = {} }, Timestamp = time }
end

---@param client client.Client
---@param held table[]? AllocatedDeviceResources; if absent, every device
---@return table[]
return function(client, held)
  local groups, measured = {}, {}
  for _, model in ipairs(held or client.node.NodeResources.Devices) do
    local plugin = device.owner(client, device.label(model))
    if plugin and not measured[plugin] then
      local found, problem = plugin:call("stats")
      if found then
        found, problem = fit("map[[]PluginReading]", found, "its result")
      end
      if problem then
        logger:warn("a plugin's stats failed", "plugin", plugin.name, "error", problem)
      end
      measured[plugin] = found or {}
    end
    local instances = {}
    for _, id in
      ipairs(model.DeviceIDs or tables.map(model.Instances, function(instance)
        return instance.ID
      end))
    do
      local readings = plugin and measured[plugin][id]
      instances[id] = readings and instance_of(readings)
    end
    groups[#groups + 1] = next(instances)
        and { Vendor = model.Vendor, Type = model.Type, Name = model.Name, InstanceStats = instances }
      or nil
  end
  return groups
end
