--- The parts of `node status` that are about resources.
local async = require("async")
local format = require("cmd.lib.format")
local tables = require("util.tables")

local usage_view = {}

local MIB = 1 << 20
local PARALLEL_REQUESTS = 16

---@class cmd.Amounts
---@field cpu number MHz
---@field memory integer bytes
---@field disk integer bytes

--- What allocations can have.
---@param node table
---@return cmd.Amounts
local function capacity(node)
  local all = node.NodeResources
  local held = node.ReservedResources
    or { Cpu = { CpuShares = 0 }, Memory = { MemoryMB = 0 }, Disk = { DiskMB = 0 } }
  return {
    cpu = all.Cpu.CpuShares - held.Cpu.CpuShares,
    memory = (all.Memory.MemoryMB - held.Memory.MemoryMB) * MIB,
    disk = (all.Disk.DiskMB - held.Disk.DiskMB) * MIB,
  }
end

---@param used cmd.Amounts
---@param total cmd.Amounts
---@return string cpu, string memory, string disk
local function shares(used, total)
  return ("%d/%d MHz"):format(math.floor(used.cpu), total.cpu),
    format.bytes(used.memory) .. "/" .. format.bytes(math.max(total.memory, 0)),
    format.bytes(used.disk) .. "/" .. format.bytes(math.max(total.disk, 0))
end

---@param running table[]
---@return cmd.Amounts
local function allocated(running)
  local sum = { cpu = 0, memory = 0, disk = 0 }
  for _, alloc in ipairs(running) do
    local resources = alloc.AllocatedResources or { Shared = { DiskMB = 0 } }
    sum.disk = sum.disk + resources.Shared.DiskMB * MIB
    for _, task in pairs(resources.Tasks or {}) do
      sum.cpu, sum.memory = sum.cpu + task.Cpu.CpuShares, sum.memory + task.Memory.MemoryMB * MIB
    end
  end
  return sum
end

--- Nothing if any cannot be measured.
---@param cli cmd.Session
---@param running table[]
---@return cmd.Amounts?
local function measured(cli, running)
  local sum, waiting, workers, failed =
    { cpu = 0, memory = 0, disk = 0 }, tables.extend({}, running), {}, false
  for worker = 1, math.min(#running, PARALLEL_REQUESTS) do
    workers[worker] = function()
      while waiting[1] and not failed do
        local alloc = table.remove(waiting)
        local stats = cli.client.Allocations.Stats({ AllocID = alloc.ID, Namespace = alloc.Namespace })
        local usage = stats and stats.ResourceUsage
        failed = failed or not (usage and usage.CpuStats and usage.MemoryStats)
        if not failed then
          local memory = usage.MemoryStats
          sum.cpu = sum.cpu + usage.CpuStats.TotalTicks
          sum.memory = sum.memory + (memory.RSS > 0 and memory.RSS or memory.Usage)
        end
      end
    end
  end
  async.all(workers)
  return not failed and sum or nil
end

---@param cli cmd.Session
---@param node table
---@param running table[]
---@param host table? its HostStats
function usage_view.summary(cli, node, running, host)
  local total = capacity(node)
  local row = { shares(allocated(running), total) }
  row[4] = #running .. (node.NodeMaxAllocs > 0 and "/" .. node.NodeMaxAllocs or "")
  cli:section("Allocated Resources", format.columns({ { "CPU", "Memory", "Disk", "Alloc Count" }, row }))

  local used = measured(cli, running)
  if used then
    local cpu, memory = shares(used, total)
    cli:section("Allocation Resource Utilization", format.columns({ { "CPU", "Memory" }, { cpu, memory } }))
  end
  if host and host.Memory then
    local volume = (node.Attributes or {})["unique.storage.volume"] or ""
    local disk = tables.find(host.DiskStats, "Device", volume)
    row = {
      shares(
        { cpu = host.CPUTicksConsumed, memory = host.Memory.Used, disk = disk and disk.Used or 0 },
        { cpu = node.NodeResources.Cpu.CpuShares, memory = host.Memory.Total, disk = disk and disk.Size or 0 }
      ),
    }
    row[3] = disk and row[3] or ("(%s)"):format(volume)
    cli:section("Host Resource Utilization", format.columns({ { "CPU", "Memory", "Disk" }, row }))
    require("cmd.lib.views.device").summary(cli, "Device Resource Utilization", host.DeviceStats)
  end
end

---@param value number
---@return string
local function percent(value)
  return ("%.2f%%"):format(value)
end

---@param cli cmd.Session
---@param host table a HostStats
function usage_view.details(cli, host)
  local function blocks(title, items, rows_of)
    cli:section(title, table.concat(tables.map(tables.map(items, rows_of), format.pairs), "\n\n"))
  end
  blocks("CPU Stats", host.CPU, function(core)
    return {
      { "CPU", core.CPU },
      { "User", percent(core.User) },
      { "System", percent(core.System) },
      { "Idle", percent(core.Idle) },
    }
  end)
  blocks("Memory Stats", { host.Memory }, function(memory)
    return tables.map({ "Total", "Available", "Used", "Free" }, function(name)
      return { name, format.bytes(memory[name]) }
    end)
  end)
  blocks("Disk Stats", host.DiskStats, function(disk)
    return {
      { "Device", disk.Device },
      { "MountPoint", disk.Mountpoint },
      { "Size", format.bytes(disk.Size) },
      { "Used", format.bytes(disk.Used) },
      { "Available", format.bytes(disk.Available) },
      { "Used Percent", percent(disk.UsedPercent) },
      { "Inodes Percent", percent(disk.InodesUsedPercent) },
    }
  end)
  require("cmd.lib.views.device").details(cli, host.DeviceStats)
end

return usage_view
