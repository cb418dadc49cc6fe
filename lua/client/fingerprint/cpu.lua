--- The processors: how many, how fast, and which of them allocations may have.
local files = require("util.files")
local ranges = require("util.ranges")
local sys = require("core.sys")
local tables = require("util.tables")

local SYSTEM = "/sys/devices/system/"
--- For machines that publish no speed, as many with ARM processors do not.
local GUESSED_MHZ = 1000

---@param path string
---@return integer[]
local function read_list(path)
  return ranges.expand(ranges.parse(files.read(SYSTEM .. path) or "") or {})
end

---@param id integer
---@param name string
---@return integer
local function read_number(id, name)
  return math.tointeger((files.read(("%scpu/cpu%d/%s"):format(SYSTEM, id, name)) or ""):match("^%d+")) or 0
end

--- The first processor's entry. The kernel takes long over the rest on a large machine.
---@return string
local function cpuinfo()
  local file <close> = io.open("/proc/cpuinfo")
  return file and file:read(1024) or ""
end

---@param core table a NodeCore
---@return integer
local function speed(core)
  return core.BaseSpeed > 0 and core.BaseSpeed or core.MaxSpeed > 0 and core.MaxSpeed or core.GuessSpeed
end

---@param attributes table<string, string>
---@return table topology
local function read_topology(attributes)
  local numa_nodes, homes = read_list("node/online"), {}
  for _, numa in ipairs(numa_nodes) do
    local ids = read_list(("node/node%d/cpulist"):format(numa))
    attributes[("numa.node%d.cores"):format(numa)] = ranges.format(ids)
    for _, id in ipairs(ids) do
      homes[id] = numa
    end
  end
  attributes["numa.node.count"] = tostring(math.max(#numa_nodes, 1))

  local info, online = cpuinfo(), read_list("cpu/online")
  attributes["cpu.modelname"] = info:match("model name%s*: ([^\n]*)")
  local current = math.tointeger(info:match("cpu MHz%s*: (%d+)"))
  local cores = tables.map(#online > 0 and online or ranges.expand({ { 0, sys.cpus() - 1 } }), function(id)
    local base = read_number(id, "cpufreq/base_frequency") // 1000
    local most = read_number(id, "cpufreq/cpuinfo_max_freq") // 1000
    local known = base + most > 0
    return {
      ID = id,
      NodeID = homes[id] or 0,
      SocketID = read_number(id, "topology/physical_package_id"),
      Grade = true,
      BaseSpeed = known and base or current or 0,
      MaxSpeed = most,
      GuessSpeed = not (known or current) and GUESSED_MHZ or 0,
    }
  end)
  return { Nodes = #numa_nodes > 0 and numa_nodes or { 0 }, Cores = cores }
end

---@type client.Fingerprinter
return function(node, settings)
  local client, attributes = settings.client, node.Attributes
  local reserved, bad_reserved = ranges.parse(client.Reserved.Cores)
  local offered, bad_offered = ranges.parse(client.ReservableCores)
  if not reserved or not offered then
    return bad_reserved and "client.reserved.cores: " .. bad_reserved
      or "client.reservable_cores: " .. bad_offered
  end

  local topology = read_topology(attributes)
  local total, usable, reservable, withheld = 0, 0, {}, {}
  for _, core in ipairs(topology.Cores) do
    local held = ranges.contain(reserved, core.ID)
    core.Disable = held or (#offered > 0 and not ranges.contain(offered, core.ID))
    total, usable = total + speed(core), usable + (core.Disable and 0 or speed(core))
    reservable[#reservable + 1] = not core.Disable and core.ID or nil
    withheld[#withheld + 1] = held and core.ID or nil
  end
  if client.CpuCompute > 0 then
    total, usable = client.CpuCompute, client.CpuCompute
  end
  topology.OverrideTotalCompute, topology.OverrideWitholdCompute = client.CpuCompute, client.Reserved.CPU

  attributes["cpu.frequency"] = tostring(speed(topology.Cores[1]))
  attributes["cpu.numcores"] = tostring(#topology.Cores)
  attributes["cpu.reservablecores"] = tostring(#reservable)
  attributes["cpu.totalcompute"] = tostring(total)
  attributes["cpu.usablecompute"] = tostring(math.max(usable - client.Reserved.CPU, 0))
  node.NodeResources.Processors = { Topology = topology }
  node.NodeResources.Cpu =
    { CpuShares = total, TotalCpuCores = #topology.Cores, ReservableCpuCores = reservable }
  node.ReservedResources.Cpu.ReservedCpuCores = withheld[1] and withheld
end
