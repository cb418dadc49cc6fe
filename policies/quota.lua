--- What an allocation counts for against a quota, and how many more fit.
---
--- Amounts are by dimension: `cpu`, `cores`, `memory`, `memory_max`, and `VENDOR/TYPE/MODEL` for devices. In what a
--- copy needs, a part of a device's name is empty until a node has been chosen.
local quota = {}

---@alias quota.Amounts table<string, integer>

--- Each dimension that is a plain number, with its field in a limit.
quota.PLAIN = {
  { "cpu", "CPU" },
  { "cores", "Cores" },
  { "memory", "MemoryMB" },
  { "memory_max", "MemoryMaxMB" },
}

--- Not an amount: how many tasks have no ceiling on their memory.
local UNBOUNDED = "unbounded"

---@param amounts quota.Amounts
---@param dimension string
---@param amount integer
local function add(amounts, dimension, amount)
  local sum = (amounts[dimension] or 0) + amount
  amounts[dimension] = sum ~= 0 and sum or nil
end

---@param amounts quota.Amounts is changed
---@param more quota.Amounts
---@param times integer
function quota.add(amounts, more, times)
  for dimension, amount in pairs(more) do
    add(amounts, dimension, amount * times)
  end
end

--- The sum of an allocation's tasks. One with cores of its own counts those, and no `cpu`.
---@param granted table AllocatedResources
---@return quota.Amounts
function quota.held(granted)
  local amounts = {}
  for _, task in pairs(granted.Tasks) do
    local cores, memory = #(task.Cpu.ReservedCores or {}), task.Memory
    add(amounts, cores > 0 and "cores" or "cpu", cores > 0 and cores or task.Cpu.CpuShares)
    add(amounts, "memory", memory.MemoryMB)
    add(amounts, "memory_max", math.max(memory.MemoryMB, memory.MemoryMaxMB))
    add(amounts, UNBOUNDED, memory.MemoryMaxMB < 0 and 1 or 0)
    for _, model in ipairs(task.Devices or {}) do
      add(amounts, ("%s/%s/%s"):format(model.Vendor, model.Type, model.Name), #model.DeviceIDs)
    end
  end
  return amounts
end

---@param unit table a PlanUnit of devices
---@return string dimension
local function device_asked(unit)
  local known = {}
  for _, rule in ipairs(unit.constraints or {}) do
    local part = rule.Operand == "="
      and not rule.RTarget:find("${", 1, true)
      and rule.LTarget:match("^%${device%.(%l+)}$")
    known[part or ""] = known[part or ""] or rule.RTarget
  end
  return ("%s/%s/%s"):format(known.vendor or "", known.type or "", known.model or "")
end

--- What a copy will hold, before it has a node.
---@param granted table AllocatedResources, whose cores and devices are passed over
---@param units table[]? the PlanUnits that it asks for
---@return quota.Amounts
function quota.needed(granted, units)
  local tasks, asked = {}, {}
  for name, task in pairs(granted.Tasks) do
    tasks[name] = { Cpu = { CpuShares = task.Cpu.CpuShares }, Memory = task.Memory }
  end
  for _, unit in ipairs(units or {}) do
    add(asked, unit.device and device_asked(unit) or "cores", unit.count)
    if not unit.device then
      tasks[unit.task].Cpu.CpuShares = 0
    end
  end
  quota.add(asked, quota.held({ Tasks = tasks }), 1)
  return asked
end

--- How many of the devices are, or may turn out to be, those that a label names.
---@param amounts quota.Amounts
---@param label string `type`, `vendor/type` or `vendor/type/model`
---@return integer
function quota.devices(amounts, label)
  local wanted, count = { (label:find("/") and label or "/" .. label):match("^([^/]*)/([^/]*)/?(.*)$") }, 0
  for dimension, amount in pairs(amounts) do
    local parts = { dimension:match("^([^/]*)/([^/]*)/(.*)$") }
    local matches = parts[1] ~= nil
    for position, part in ipairs(parts) do
      matches = matches and (part == "" or wanted[position] == "" or part == wanted[position])
    end
    count = count + (matches and amount or 0)
  end
  return count
end

--- A job in the pool `all` may land in any, so it counts against the limit of each.
---@param limited string the pool that a limit names
---@param pool string the one that a job names
---@return boolean
function quota.covers(limited, pool)
  return pool == limited or pool == "all"
end

--- How many copies a limit has room for. A copy that takes no more than it frees always fits, so a job that is over
--- a lowered limit can still be updated, and made smaller.
---@param limit table QuotaAmounts
---@param used quota.Amounts
---@param needed quota.Amounts by each copy
---@param freed quota.Amounts by the allocation that the one copy replaces
---@return integer copies, string[] exhausted why there is room for none
function quota.room(limit, used, needed, freed)
  local copies, exhausted = math.maxinteger, {}
  local function weigh(name, most, amount_of)
    local growth = amount_of(needed) - amount_of(freed)
    if growth > 0 then
      local fit = math.max(0, most - amount_of(used)) // growth
      copies = math.min(copies, fit)
      exhausted[#exhausted + 1] = fit == 0
          and ("%s exhausted (%d needed > %d limit)"):format(name, amount_of(used) + growth, most)
        or nil
    end
  end
  for _, plain in ipairs(quota.PLAIN) do
    local dimension, most = plain[1], limit[plain[2]]
    if most ~= 0 then
      weigh(dimension, math.max(most, 0), function(amounts)
        return amounts[dimension] or 0
      end)
    end
  end
  for _, device in ipairs(limit.Devices or {}) do
    weigh("device " .. device.Name, device.Count, function(amounts)
      return quota.devices(amounts, device.Name)
    end)
  end
  if limit.MemoryMaxMB ~= 0 and (needed[UNBOUNDED] or 0) > (freed[UNBOUNDED] or 0) then
    copies = 0
    exhausted[#exhausted + 1] = ("memory_max exhausted (unlimited needed > %d limit)"):format(
      math.max(limit.MemoryMaxMB, 0)
    )
  end
  return copies, exhausted
end

return quota
