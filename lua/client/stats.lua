--- What the machine and the tasks use. Nothing is measured until someone asks.
---
--- A share of CPU needs two samples. The earlier one is that of the last request if that was recent,
--- and otherwise it is taken a moment before.
local async = require("async")
local disk = require("client.disk")
local duration = require("util.duration")
local files = require("util.files")
local sys = require("core.sys")
local tables = require("util.tables")

local stats = {}

local SHORTEST_WINDOW, LONGEST_WINDOW = 100 * duration.MILLISECOND, 30 * duration.SECOND

--- The two samples to compare.
---@param kept { earlier: table?, later: table? } updated for the next request
---@param measure fun(): table? a sample, which has a `time`
---@param is_idle (fun(earlier: table, later: table): boolean)? nothing was used between them, however far apart
---@return table? earlier, table? later
local function window(kept, measure, is_idle)
  local now, before = measure(), kept.later
  if not now then
    return nil
  elseif before and now.time - before.time < SHORTEST_WINDOW and kept.earlier then
    return kept.earlier, now
  end
  local span = before and now.time - before.time or 0
  local usable = span >= SHORTEST_WINDOW and span <= LONGEST_WINDOW
  if not usable and not (before and is_idle and is_idle(before, now)) then
    async.sleep(SHORTEST_WINDOW)
    before, now = now, measure() or now
  end
  kept.earlier, kept.later = before, now
  return before, now
end

---@param client client.Client
---@return number MHz
local function core_speed(client)
  local cpu = client.node.NodeResources.Cpu
  return cpu and cpu.CpuShares / cpu.TotalCpuCores or 0
end

---@return table
local function sample_cores()
  local sample = { time = sys.steady() }
  for name, numbers in (files.read("/proc/stat") or ""):gmatch("\n(cpu%d+) ([^\n]*)") do
    local core = { name = name, total = 0 }
    for number in numbers:gmatch("%d+") do
      core[#core + 1] = tonumber(number)
      -- The ninth and tenth, time spent on guests, are counted in the first two already.
      core.total = core.total + (#core <= 8 and core[#core] or 0)
    end
    sample[#sample + 1] = core
  end
  return sample
end

---@param client client.Client
---@return table[] cores, number ticks
local function host_cpu(client)
  client.cpu_samples = client.cpu_samples or {}
  local earlier, later = window(client.cpu_samples, sample_cores)
  local cores, ticks = {}, 0
  for position, core in ipairs(later or {}) do
    local before = earlier and earlier[position] or core
    local function share(column)
      return 100 * (core[column] - before[column]) / math.max(core.total - before.total, 1)
    end
    local busy = core.total > before.total and math.max(100 - share(4) - share(5), 0) or 0
    local used = busy / 100 * core_speed(client)
    cores[position] = {
      CPU = core.name,
      User = share(1),
      System = share(3),
      Idle = share(4),
      TotalPercent = busy,
      TotalTicks = used,
    }
    ticks = ticks + used
  end
  return cores, ticks
end

---@return table
local function host_memory()
  local bytes = {}
  for name, kib in (files.read("/proc/meminfo") or ""):gmatch("(%w+):%s*(%d+)") do
    bytes[name] = tonumber(kib) * 1024
  end
  local total, free = bytes.MemTotal or 0, bytes.MemFree or 0
  local cached = (bytes.Buffers or 0) + (bytes.Cached or 0) + (bytes.SReclaimable or 0)
  return {
    Total = total,
    Available = bytes.MemAvailable,
    Free = free,
    Used = math.max(total - free - cached, 0),
  }
end

---@param client client.Client
---@param with_devices boolean? measuring them may run a program
---@return table stats a HostStats
function stats.host(client, with_devices)
  local cores, ticks = host_cpu(client)
  local disks = {}
  for _, mount in ipairs(disk.mounts()) do
    local usage = mount.device:find("^/dev/") and disk.usage(mount.path)
    if usage then
      usage.Device, usage.Mountpoint = mount.device, mount.path
      disks[#disks + 1] = usage
    end
  end
  return {
    Memory = host_memory(),
    CPU = cores,
    CPUTicksConsumed = ticks,
    DiskStats = disks,
    DeviceStats = with_devices and client.node.NodeResources.Devices and require("plugins.stats")(client)
      or nil,
    AllocDirStats = disk.usage(client.settings.alloc_dir),
    Uptime = math.tointeger((files.read("/proc/uptime") or ""):match("^%d+")),
    Timestamp = sys.now(),
  }
end

--- What a driver may know of memory: its name there, its field, and its name in `Measured`.
local MEMORY = {
  { "rss", "RSS", "RSS" },
  { "cache", "Cache", "Cache" },
  { "swap", "Swap", "Swap" },
  { "usage", "Usage", "Usage" },
  { "max_usage", "MaxUsage", "Max Usage" },
}

---@param amounts table<string, number>
---@param speed number
---@return table usage a ResourceUsage
local function resource_usage(amounts, speed)
  local percent = amounts.user + amounts.system
  ---@type table<string, any>
  local memory = { Measured = {} }
  for _, names in ipairs(MEMORY) do
    memory[names[2]] = amounts[names[1]]
    memory.Measured[#memory.Measured + 1] = amounts[names[1]] and names[3]
  end
  return {
    MemoryStats = memory,
    CpuStats = {
      UserMode = amounts.user,
      SystemMode = amounts.system,
      Percent = percent,
      TotalTicks = percent / 100 * speed,
      ThrottledPeriods = amounts.throttled_periods,
      ThrottledTime = amounts.throttled_time,
      Measured = amounts.throttled_periods
          and { "System Mode", "User Mode", "Throttled Periods", "Throttled Time", "Percent" }
        or { "System Mode", "User Mode", "Percent" },
    },
  }
end

---@param task client.TaskRunner
---@return table<string, number> amounts in percent of a core, and bytes
local function measure_task(task)
  local handle = task.handle
  task.samples = task.samples or { later = { time = 0, user = 0, system = 0 } }
  local earlier, later = window(task.samples, function()
    return handle and handle:stats()
  end, function(a, b)
    return a.user == b.user and a.system == b.system
  end)
  if not earlier or not later then
    return { user = 0, system = 0, rss = 0 }
  end
  local function share(name)
    return 100 * math.max(later[name] - earlier[name], 0) / math.max(later.time - earlier.time, 1)
  end
  local amounts = { user = share("user"), system = share("system") }
  amounts.throttled_periods, amounts.throttled_time = later.throttled_periods, later.throttled_time
  for _, names in ipairs(MEMORY) do
    amounts[names[1]] = later[names[1]]
  end
  return amounts
end

---@param runner client.AllocRunner
---@param only string a task's name, or "" for all
---@param with_devices boolean?
---@return table stats an AllocResourceUsage
function stats.allocation(runner, only, with_devices)
  local speed, sum, tasks, jobs = core_speed(runner.client), { user = 0, system = 0, rss = 0 }, {}, {}
  local devices
  for _, task in ipairs(runner.tasks) do
    if (only == "" or only == task.name) and task.progress.State.StartedAt ~= 0 then
      jobs[#jobs + 1] = function()
        local amounts = measure_task(task)
        tasks[task.name] = { ResourceUsage = resource_usage(amounts, speed), Timestamp = sys.now() }
        local held = (((runner.alloc.AllocatedResources or {}).Tasks or {})[task.name] or {}).Devices
        if with_devices and held and task.handle then
          tasks[task.name].ResourceUsage.DeviceStats = require("plugins.stats")(runner.client, held)
          devices = tables.extend(devices or {}, tasks[task.name].ResourceUsage.DeviceStats)
        end
        for name, amount in pairs(amounts) do
          sum[name] = (sum[name] or 0) + amount
        end
      end
    end
  end
  async.all(jobs)
  return {
    ResourceUsage = tables.merge(resource_usage(sum, speed), { DeviceStats = devices }),
    Tasks = tasks,
    Timestamp = sys.now(),
  }
end

return stats
