--- A plugin that offers devices. It lists them one by one, and the node has them by model.
local fit = require("plugins.plugin").fit
local schema = require("schema")
local tables = require("util.tables")

schema.record("PluginDevice", {
  { "id", "string" },
  { "vendor", "string" },
  { "type", "string" },
  { "model", "string" },
  { "healthy", "bool" },
  { "description", "string" },
  { "pci_bus_id", "string" },
  { "attributes", "map[any]" },
})

--- A number with a unit is `{ 16, "GiB" }`.
---@param value any
---@return table? DeviceAttribute
local function attribute_of(value)
  local number, unit = value, ""
  if type(value) == "table" then
    number, unit = value[1], value[2]
  end
  if
    type(number) == "number"
    and number == number
    and math.abs(number) ~= math.huge
    and type(unit) == "string"
  then
    return { [math.type(number) == "integer" and "Int" or "Float"] = number, Unit = unit }
  end
  return type(value) == "string" and { String = value }
    or type(value) == "boolean" and { Bool = value }
    or nil
end

---@param device table
---@return table? model a NodeDeviceResource with no instances
---@return string? problem
local function model_of(device)
  for _, field in ipairs({ "id", "vendor", "type", "model" }) do
    local text = device[field]
    if
      type(text) ~= "string"
      or text == ""
      or text:find("%c")
      or field ~= "id" and field ~= "model" and text:find("/")
    then
      return nil, ("a device needs a plain text as its %s"):format(field)
    end
  end
  local model =
    { Vendor = device.vendor, Type = device.type, Name = device.model, Instances = {}, Attributes = {} }
  for name, value in pairs(device.attributes or {}) do
    model.Attributes[name] = attribute_of(value)
    if not model.Attributes[name] then
      return nil, ("the attribute %q must be a string, a boolean, a number or { number, unit }"):format(name)
    end
  end
  return model
end

local device = { hooks = { fingerprint = "function", reserve = "function", stats = "function?" } }

---@param model { Vendor: string, Type: string, Name: string }
---@return string
function device.label(model)
  return ("%s/%s/%s"):format(model.Vendor, model.Type, model.Name)
end

--- The plugin that offers a model.
---@param client client.Client
---@param label string
---@return plugins.Plugin?
function device.owner(client, label)
  for _, plugin in ipairs(client.plugins) do
    if plugin.kind == device and (plugin.status or {})[label] then
      return plugin
    end
  end
end

---@param client client.Client
local function publish(client)
  local all = {}
  for _, plugin in ipairs(client.plugins) do
    for _, model in tables.sorted(plugin.kind == device and plugin.status or {}) do
      all[#all + 1] = model
    end
  end
  client.node.NodeResources.Devices = all[1] and all
end

---@param plugin plugins.Plugin
---@param client client.Client
---@param found any
---@return string? problem
function device.offer(plugin, client, found)
  local listed, problem = fit("[]PluginDevice", found, "devices")
  local models, seen = {}, {}
  for _, each in ipairs(listed or {}) do
    local model, invalid = model_of(each)
    if not model then
      return invalid
    end
    local label = device.label(model)
    if seen[each.id] or (device.owner(client, label) or plugin) ~= plugin then
      return seen[each.id] and ("the ID %q is given twice"):format(each.id)
        or "another plugin offers " .. label
    end
    seen[each.id], models[label] = true, models[label] or model
    table.insert(models[label].Instances, {
      ID = each.id,
      Healthy = each.healthy ~= false,
      HealthDescription = each.description,
      Locality = each.pci_bus_id and { PciBusID = each.pci_bus_id },
    })
  end
  if listed then
    plugin.status = models
    publish(client)
  end
  return problem
end

--- Devices that cannot be seen are kept, as unhealthy: tasks may hold them.
---@param plugin plugins.Plugin
---@param problem string
function device.withdraw(plugin, _, problem)
  for _, model in pairs(plugin.status or {}) do
    for _, instance in ipairs(model.Instances) do
      instance.Healthy, instance.HealthDescription = false, problem
    end
  end
end

return device
