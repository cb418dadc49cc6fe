--- What a group needs of a node, and the record of what it was given.
local codec = require("core.codec")
local json = require("json")
local schema = require("schema")
local tables = require("util.tables")
local units = require("server.units")

local resources = {}

---@param lifecycle any
---@return string
local function phase_of(lifecycle)
  if type(lifecycle) ~= "table" or lifecycle.Hook == "poststart" and not lifecycle.Sidecar then
    return "main"
  end
  return lifecycle.Sidecar and "always" or lifecycle.Hook
end

--- The most that an allocation uses at once. Tasks that run before or after the main ones do not add
--- to them, but for their cores, which stay set aside.
---@param granted table AllocatedResources
---@return core.PlaceUse
function resources.total(granted)
  local cpu, memory = {}, {}
  for name, task in pairs(granted.Tasks) do
    local phase = phase_of(granted.TaskLifecycles[name])
    local cpu_phase = task.Cpu.ReservedCores and "always" or phase
    cpu[cpu_phase] = (cpu[cpu_phase] or 0) + task.Cpu.CpuShares
    memory[phase] = (memory[phase] or 0) + task.Memory.MemoryMB
  end
  local function peak(by)
    return (by.always or 0) + math.max(by.prestart or 0, by.main or 0, by.poststop or 0)
  end
  return { cpu = peak(cpu), memory = peak(memory), disk = granted.Shared.DiskMB }
end

--- All that an allocation holds.
---@param granted table AllocatedResources
---@param priority integer
---@return core.PlaceUse
function resources.use(granted, priority)
  local use = resources.total(granted)
  use.ports, use.units, use.priority = granted.Shared.Ports, units.held(granted), priority
  return use
end

---@param ports table[]
---@param networks table[]?
---@param task string?
local function add_ports(ports, networks, task)
  local network = networks and networks[1] or {}
  for _, port in ipairs(tables.extend(tables.extend({}, network.ReservedPorts), network.DynamicPorts)) do
    ports[#ports + 1] = {
      label = port.Label,
      static = port.Value,
      network = port.HostNetwork,
      ignore_collision = port.IgnoreCollision,
      to = port.To,
      task = task,
    }
  end
end

--- What the placer is asked for, and what each copy is granted apart from its ports, cores and devices.
---@param job table
---@param group table
---@return table PlanAsk, table AllocatedResources
function resources.ask(job, group)
  local ask = {
    datacenters = job.Datacenters,
    pool = job.NodePool,
    job_constraints = job.Constraints,
    constraints = tables.extend({}, group.Constraints),
    affinities = tables.extend(tables.extend({}, job.Affinities), group.Affinities),
    spreads = tables.extend(tables.extend({}, job.Spreads), group.Spreads),
    ports = {},
    units = {},
    desired = group.Count,
  }
  local granted = { Tasks = {}, TaskLifecycles = {}, Shared = { DiskMB = group.EphemeralDisk.SizeMB } }
  granted.Shared.Networks = group.Networks and { group.Networks[1] }
  add_ports(ask.ports, group.Networks)
  local mode = group.Networks and group.Networks[1] and group.Networks[1].Mode or ""
  if mode == "bridge" or mode:find("^cni/") then
    table.insert(ask.constraints, { LTarget = "${network." .. mode .. "}", Operand = "is_set", RTarget = "" })
  end
  local drivers = {}
  for _, task in ipairs(group.Tasks or {}) do
    local needs = task.Resources
    drivers[task.Driver] = true
    tables.extend(ask.constraints, task.Constraints)
    tables.extend(ask.affinities, task.Affinities)
    add_ports(ask.ports, needs.Networks, task.Name)
    units.ask(ask.units, task)
    granted.TaskLifecycles[task.Name] = task.Lifecycle or json.null
    granted.Tasks[task.Name] = {
      Cpu = { CpuShares = needs.CPU },
      Memory = { MemoryMB = needs.MemoryMB + needs.SecretsMB, MemoryMaxMB = needs.MemoryMaxMB },
      Networks = needs.Networks and { needs.Networks[1] },
    }
  end
  for _, volume in tables.sorted(group.Volumes) do
    ask.namespace, ask.volumes = job.Namespace, tables.extend(ask.volumes or {}, { volume })
  end
  ask.drivers = tables.keys(drivers)
  return tables.merge(ask, resources.total(granted)), granted
end

--- Returns a function that writes one copy's ports into `granted`, over the last copy's.
---@param ask table
---@param granted table
---@return fun(ports: { value: integer, ip: string }[])
function resources.port_writer(ask, granted)
  local slots = {}
  for position, wanted in ipairs(ask.ports or {}) do
    local network = (wanted.task ~= "" and granted.Tasks[wanted.task] or granted.Shared).Networks[1]
    local slot = { network = network, follows = wanted.to == -1 }
    slot.port = tables.find(network.ReservedPorts, "Label", wanted.label)
      or tables.find(network.DynamicPorts, "Label", wanted.label)
    slot.mapping = { Label = wanted.label, To = wanted.to, IgnoreCollision = wanted.ignore_collision }
    granted.Shared.Ports = tables.extend(granted.Shared.Ports or {}, { slot.mapping })
    slots[position] = slot
  end
  return function(ports)
    for position = #slots, 1, -1 do
      local slot, given = slots[position], ports[position]
      slot.port.Value, slot.network.IP = given.value, given.ip
      slot.mapping.Value, slot.mapping.HostIP = given.value, given.ip
      if slot.follows then
        slot.port.To, slot.mapping.To = given.value, given.value
      end
    end
  end
end

--- Stands for `granted`, with the tasks packed once if every copy gets the same of them.
---@param ask table
---@param granted table
---@return table AllocatedResources
function resources.prepacked(ask, granted)
  local differ = ask.units and ask.units[1]
  for _, port in ipairs(ask.ports or {}) do
    differ = differ or port.task ~= ""
  end
  if differ then
    return granted
  end
  local packed = schema.type("AllocatedResources"):pack(granted)
  return {
    Tasks = codec.raw(assert(codec.field(packed, "Tasks"))),
    TaskLifecycles = codec.raw(assert(codec.field(packed, "TaskLifecycles"))),
    Shared = granted.Shared,
  }
end

--- What each task of the copies that failed asked for, of the kinds that ran out.
---@param granted table
---@param dimensions table<string, integer>?
---@param copies integer
---@return table<string, table>?
function resources.exhausted(granted, dimensions, copies)
  if not dimensions then
    return nil
  end
  local tasks = {}
  for name, task in pairs(granted.Tasks) do
    tasks[name] = {
      CPU = dimensions.cpu and not task.Cpu.ReservedCores and task.Cpu.CpuShares * copies or nil,
      MemoryMB = dimensions.memory and task.Memory.MemoryMB * copies,
    }
  end
  return tasks
end

---@param packed string the Tasks of an AllocatedResources
---@return { packed: string, tasks: any, cpu: integer, memory: integer, most: integer }
local function sum_up_tasks(packed)
  local sum, tasks = { packed = packed, cpu = 0, memory = 0, most = 0 }, {}
  for name, task in pairs(assert(schema.type("map[AllocatedTaskResources]"):unpack(packed))) do
    local memory = task.Memory
    tasks[name] = {
      CPU = task.Cpu.CpuShares,
      MemoryMB = memory.MemoryMB,
      MemoryMaxMB = memory.MemoryMaxMB,
      Networks = task.Networks,
    }
    sum.cpu, sum.memory = sum.cpu + task.Cpu.CpuShares, sum.memory + memory.MemoryMB
    sum.most = sum.most + math.max(memory.MemoryMaxMB, memory.MemoryMB)
  end
  sum.tasks = codec.raw(schema.type("map[Resources]"):pack(tasks))
  return sum
end

--- Copies of one group mostly come one after another, and have the same tasks.
local last_sum = { packed = "" }

--- The fields in which Nomad's older programs look for an allocation's resources.
---@param granted string a packed AllocatedResources
---@return table fields Resources, SharedResources and TaskResources
function resources.older_form(granted)
  local tasks, shared = assert(codec.field(granted, "Tasks")), codec.field(granted, "Shared") or "\x80"
  last_sum = last_sum.packed == tasks and last_sum or sum_up_tasks(tasks)
  local packed_disk, packed_networks = codec.field(shared, "DiskMB"), codec.field(shared, "Networks")
  local disk, networks =
    packed_disk and codec.raw(packed_disk), packed_networks and codec.raw(packed_networks)
  return {
    Resources = {
      CPU = last_sum.cpu,
      MemoryMB = last_sum.memory,
      MemoryMaxMB = last_sum.most,
      DiskMB = disk,
      Networks = networks,
    },
    SharedResources = { DiskMB = disk, Networks = networks },
    TaskResources = last_sum.tasks,
  }
end

return resources
