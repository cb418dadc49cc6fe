--- Finds NVIDIA GPUs through nvidia-smi. It is a plugin like any other, and uses only the public interface.

local UNKNOWN = "^%[?N/A%]?$"

--- Megabytes a second of one PCIe lane, by generation.
local LANE_SPEEDS = { 250, 500, 1024, 2048, 4096, 8192 }

---@param args string[]
---@return string?, string?
local function smi(args)
  local result, problem = drover.run({ "nvidia-smi", table.unpack(args) })
  if result and result.code ~= 0 then
    return nil,
      ("nvidia-smi exited with %d: %s"):format(result.code, (result.stdout .. result.stderr):match("[^\n]*"))
  end
  return result and result.stdout, problem
end

--- A table for each GPU, by field. What a card does not know is absent.
---@param fields string
---@return table<string, string>[]?, string?
local function query(fields)
  local text, problem = smi({ "--query-gpu=" .. fields, "--format=csv,noheader,nounits" })
  local rows = {}
  for line in (text or ""):gmatch("[^\n]*,[^\n]*") do
    local row, values = {}, (line .. ","):gmatch("%s*(.-)%s*,")
    for field in fields:gmatch("[^,]+") do
      local value = values()
      row[field] = value and not value:find(UNKNOWN) and not value:find("^%[") and value or nil
    end
    rows[#rows + 1] = row.uuid and row or nil
  end
  return text and rows, problem
end

---@param text string|number|nil
---@param unit string
---@return table?
local function quantity(text, unit)
  local number = tonumber(text)
  return number and { math.floor(number), unit }
end

--- The parts of each GPU that is split by Multi-Instance GPU, by its UUID.
---@return table<string, { id: string, profile: string }[]>?, string?
local function instances()
  local text, problem = smi({ "-L" })
  local found, gpu = {}, nil
  for line in (text or ""):gmatch("[^\n]+") do
    local profile, id = line:match("^%s+MIG (%S+) .*%(UUID: (%S+)%)")
    gpu = line:match("^GPU .*%(UUID: (%S+)%)") or gpu
    if gpu and id then
      found[gpu] = found[gpu] or {}
      table.insert(found[gpu], { id = id, profile = profile })
    end
  end
  return text and found, problem
end

---@param gpu table<string, string>
---@param part { id: string, profile: string }?
---@return table
local function device_of(gpu, part)
  local lane, lanes = LANE_SPEEDS[tonumber(gpu["pcie.link.gen.max"])], tonumber(gpu["pcie.link.width.max"])
  local share = part and tonumber(part.profile:match("(%d+)gb"))
  return {
    id = part and part.id or gpu.uuid,
    vendor = "nvidia",
    type = "gpu",
    model = (gpu.name or "unknown") .. (part and " MIG " .. part.profile or ""),
    pci_bus_id = gpu["pci.bus_id"],
    attributes = {
      memory = quantity(share and share * 1024 or not part and gpu["memory.total"] or nil, "MiB"),
      power = quantity(gpu["power.limit"], "W"),
      cores_clock = quantity(gpu["clocks.max.graphics"], "MHz"),
      memory_clock = quantity(gpu["clocks.max.memory"], "MHz"),
      pci_bandwidth = quantity(lane and lanes and lane * lanes, "MB/s"),
      driver_version = gpu.driver_version,
      display_state = gpu.display_active,
      persistence_mode = gpu.persistence_mode,
    },
  }
end

local hooks = {}

function hooks.fingerprint(ctx)
  local gpus, problem = query(
    "uuid,name,pci.bus_id,memory.total,power.limit,clocks.max.graphics,clocks.max.memory,"
      .. "pcie.link.gen.max,pcie.link.width.max,driver_version,display_active,persistence_mode"
  )
  local split
  if gpus then
    split, problem = instances()
  end
  if not gpus or not split then
    return nil, problem
  end
  local ignored, devices = {}, {}
  for _, id in ipairs(ctx.config.ignored_gpu_ids) do
    ignored[id] = true
  end
  for _, gpu in ipairs(gpus) do
    local parts = split[gpu.uuid] or {}
    for position = 1, ignored[gpu.uuid] and 0 or math.max(#parts, 1) do
      local device = device_of(gpu, parts[position])
      devices[#devices + 1] = not ignored[device.id] and device or nil
    end
  end
  return devices
end

--- NVIDIA's container runtime reads the first, and CUDA itself the second.
function hooks.reserve(ids)
  local list = table.concat(ids, ",")
  return { env = { NVIDIA_VISIBLE_DEVICES = list, CUDA_VISIBLE_DEVICES = list } }
end

function hooks.stats()
  local gpus, problem = query(
    "uuid,memory.used,memory.total,utilization.gpu,utilization.memory,power.draw,power.limit,temperature.gpu"
  )
  local found = {}
  for _, gpu in ipairs(gpus or {}) do
    local function reading(name, field, unit, most)
      return { name = name, value = tonumber(gpu[field]), of = tonumber(gpu[most]), unit = unit }
    end
    found[gpu.uuid] = {
      reading("Memory state", "memory.used", "MiB", "memory.total"),
      reading("GPU utilization", "utilization.gpu", "%"),
      reading("Memory utilization", "utilization.memory", "%"),
      reading("Power usage", "power.draw", "W", "power.limit"),
      reading("Temperature", "temperature.gpu", "C"),
    }
  end
  return gpus and found, problem
end

return {
  name = "nomad-device-nvidia",
  api = 1,
  kind = "device",
  summary = "Offers NVIDIA GPUs.",
  config = { ignored_gpu_ids = { type = "list", doc = "The UUIDs of GPUs that are not to be offered." } },
  hooks = hooks,
}
