--- Cores and devices, in the placer's terms. A core's name there is its number, and a device's is its
--- vendor, type, model and ID, with a NUL between them.
local tables = require("util.tables")

local units = {}

---@param model { Vendor: string, Type: string, Name: string }
---@param id string
---@return string
local function device_name(model, id)
  return (
    table.concat(
      tables.map({ model.Vendor, model.Type, model.Name, id }, function(part)
        return (part:gsub("\0", ""))
      end),
      "\0"
    )
  )
end

---@param core table a NodeCore
---@return integer MHz
function units.speed(core)
  return core.MaxSpeed > 0 and core.MaxSpeed or core.BaseSpeed > 0 and core.BaseSpeed or core.GuessSpeed
end

--- The cores that a node can set aside.
---@param resources table NodeResources
---@param reserved table NodeReservedResources
---@return core.PlaceUnit[]
function units.cores(resources, reserved)
  local cores, withheld = {}, tables.set(reserved.Cpu.ReservedCpuCores)
  for _, core in ipairs((resources.Processors.Topology or {}).Cores or {}) do
    if not core.Disable and not withheld[core.ID] then
      cores[#cores + 1], withheld[core.ID] = { name = tostring(core.ID), cpu = units.speed(core) }, true
    end
  end
  return cores
end

---@param attribute table a DeviceAttribute
---@return string
local function text_of(attribute)
  local number = attribute.Int or attribute.Float
  return number and number .. (attribute.Unit ~= "" and " " .. attribute.Unit or "")
    or attribute.String
    or tostring(attribute.Bool)
end

---@param resources table NodeResources
---@return core.PlaceKit[]
function units.devices(resources)
  return tables.map(resources.Devices or {}, function(model)
    local ids, healthy = {}, {}
    for position, device in ipairs(model.Instances or {}) do
      ids[position] = device.ID
      healthy[#healthy + 1] = device.Healthy and { name = device_name(model, device.ID) } or nil
    end
    local properties = {
      ["${device.vendor}"] = model.Vendor,
      ["${device.type}"] = model.Type,
      ["${device.model}"] = model.Name,
      ["${device.ids}"] = table.concat(ids, ","),
    }
    for name, attribute in pairs(model.Attributes or {}) do
      properties["${device.attr." .. name .. "}"] = text_of(attribute)
    end
    return { properties = properties, units = healthy }
  end)
end

--- A label is `type`, `vendor/type` or `vendor/type/model`.
---@param label string
---@return core.PlaceRule[]
local function constraints_of(label)
  local vendor, kind, model = label:match("^([^/]*)/([^/]*)/?(.*)$")
  local rules = {}
  for name, value in tables.sorted({ vendor = vendor, type = kind or label, model = model }) do
    local rule = { LTarget = "${device." .. name .. "}", Operand = "=", RTarget = value }
    rules[#rules + 1] = value ~= "" and rule or nil
  end
  return rules
end

--- Adds what a task asks for to a list of PlanUnits.
---@param asks table[]
---@param task table
function units.ask(asks, task)
  local needs = task.Resources
  asks[#asks + 1] = needs.Cores > 0 and { task = task.Name, count = needs.Cores } or nil
  for _, device in ipairs(needs.Devices or {}) do
    if device.Count > 0 then
      asks[#asks + 1] = {
        task = task.Name,
        device = true,
        count = device.Count,
        constraints = tables.extend(constraints_of(device.Name), device.Constraints),
        affinities = device.Affinities,
      }
    end
  end
end

--- Writes one copy's units into `granted`, over the last copy's.
---@param granted table AllocatedResources
---@param asks table[]
---@param given { [integer]: string, cpu: integer }[]
function units.grant(granted, asks, given)
  for _, ask in ipairs(asks) do
    granted.Tasks[ask.task].Devices = nil
  end
  for position, ask in ipairs(asks) do
    local task, names = granted.Tasks[ask.task], given[position]
    if ask.device then
      local model = { DeviceIDs = {} }
      for number, name in ipairs(names) do
        model.Vendor, model.Type, model.Name, model.DeviceIDs[number] = string.unpack("zzzz", name .. "\0")
      end
      task.Devices = tables.extend(task.Devices or {}, { model })
    else
      task.Cpu.CpuShares, task.Cpu.ReservedCores = names.cpu, {}
      for number, name in ipairs(names) do
        task.Cpu.ReservedCores[number] = math.tointeger(name)
      end
    end
  end
end

--- The names of all that an allocation holds.
---@param granted table AllocatedResources
---@return string[]
function units.held(granted)
  local names = {}
  for _, task in pairs(granted.Tasks) do
    for _, core in ipairs(task.Cpu.ReservedCores or {}) do
      names[#names + 1] = tostring(core)
    end
    for _, model in ipairs(task.Devices or {}) do
      for _, id in ipairs(model.DeviceIDs or {}) do
        names[#names + 1] = device_name(model, id)
      end
    end
  end
  return names
end

return units
