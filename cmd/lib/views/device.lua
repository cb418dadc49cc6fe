--- Devices, and what they report of their use.
local format = require("cmd.lib.format")
local tables = require("util.tables")

local device = {}

--- Stats have no schema, so an absent part may also be a null.
---@param value any
---@return table
local function part(value)
  return type(value) == "table" and value or {}
end

---@param stat any a StatValue
---@return string
local function text_of(stat)
  local shown = {}
  for _, field in ipairs({
    "IntNumeratorVal",
    "FloatNumeratorVal",
    "IntDenominatorVal",
    "FloatDenominatorVal",
    "StringVal",
    "BoolVal",
  }) do
    local value = part(stat)[field]
    shown[#shown + 1] = value ~= nil and type(value) ~= "userdata" and tostring(value) or nil
  end
  local unit = part(stat).Unit
  return table.concat(shown, " / ") .. (type(unit) == "string" and unit ~= "" and " " .. unit or "")
end

---@param groups any[]? DeviceStats
---@return table<string, table> by the device's full name
local function instances(groups)
  local found = {}
  for _, group in ipairs(groups or {}) do
    for id, stats in pairs(part(part(group).InstanceStats)) do
      found[("%s/%s/%s[%s]"):format(group.Vendor, group.Type, group.Name, id)] = part(stats)
    end
  end
  return found
end

--- A line for each device.
---@param cli cmd.Session
---@param title string
---@param groups any[]?
function device.summary(cli, title, groups)
  local rows = {}
  for name, stats in tables.sorted(instances(groups)) do
    rows[#rows + 1] = { name, text_of(stats.Summary) }
  end
  if rows[1] then
    cli:section(title, format.columns(rows))
  end
end

---@param cli cmd.Session
---@param groups any[]?
function device.details(cli, groups)
  local blocks = {}
  for name, stats in tables.sorted(instances(groups)) do
    local rows = { { "Device", name } }
    for reading, stat in tables.sorted(part(part(stats.Stats).Attributes)) do
      rows[#rows + 1] = { reading, text_of(stat) }
    end
    blocks[#blocks + 1] = format.pairs(rows)
  end
  if blocks[1] then
    cli:section("Device Stats", table.concat(blocks, "\n\n"))
  end
end

--- What `${device.attr.*}` can ask about.
---@param cli cmd.Session
---@param models table[]? NodeDeviceResources
function device.attributes(cli, models)
  local blocks = tables.map(models, function(model)
    local rows = { { "Device Group", ("%s/%s/%s"):format(model.Vendor, model.Type, model.Name) } }
    for name, each in tables.sorted(model.Attributes) do
      rows[#rows + 1] =
        { name, ("%s %s"):format(each.Int or each.Float or each.String or each.Bool, each.Unit) }
    end
    return format.pairs(rows)
  end)
  if blocks[1] then
    cli:section("Device Group Attributes", table.concat(blocks, "\n\n"))
  end
end

return device
