--- The parts of `alloc status` that are about its tasks.
local format = require("cmd.lib.format")
local tables = require("util.tables")
local target = require("cmd.alloc.target")

local task_view = {}

local MIB = 1 << 20
local ORDER = { prestart = 1, ["prestart sidecar"] = 2, main = 3, ["poststart sidecar"] = 4, poststart = 5 }

--- What a driver can measure: its name in `Measured`, and its field, in the order shown.
local MEMORY = {
  { "RSS", "RSS" },
  { "Cache", "Cache" },
  { "Swap", "Swap" },
  { "Usage", "Usage" },
  { "Max Usage", "MaxUsage" },
  { "Kernel Usage", "KernelUsage" },
  { "Kernel Max Usage", "KernelMaxUsage" },
}
local CPU = {
  { "Percent", "Percent" },
  { "Throttled Periods", "ThrottledPeriods" },
  { "Throttled Time", "ThrottledTime" },
  { "System Mode", "SystemMode" },
  { "User Mode", "UserMode" },
}

--- The tasks that have a state, in the order in which they start.
---@param alloc table
---@return { name: string, state: table, lifecycle: string }[]
local function tasks_of(alloc)
  local tasks = {}
  for name, state in pairs(alloc.TaskStates or {}) do
    local block = (tables.find(target.group(alloc).Tasks, "Name", name) or {}).Lifecycle
    local lifecycle = block and block.Hook .. (block.Sidecar and " sidecar" or "") or "main"
    tasks[#tasks + 1] =
      { name = name, state = state, lifecycle = lifecycle, rank = ORDER[lifecycle] or math.huge }
  end
  table.sort(tasks, function(a, b)
    return a.rank < b.rank or a.rank == b.rank and a.name < b.name
  end)
  return tasks
end

---@param cli cmd.Session
---@param alloc table
function task_view.short(cli, alloc)
  local rows = { { "Name", "State", "Last Event", "Time", "Lifecycle" } }
  for _, task in ipairs(tasks_of(alloc)) do
    local events = task.state.Events or {}
    local last = events[#events] or { Type = "", Time = 0 }
    rows[#rows + 1] = { task.name, task.state.State, last.Type, format.time(last.Time), task.lifecycle }
  end
  cli:section("Tasks", format.columns(rows))
end

---@param cli cmd.Session
---@param alloc table
---@param name string of a task
local function print_mounts(cli, alloc, name)
  local group = tables.find((alloc.Job or {}).TaskGroups, "Name", alloc.TaskGroup) or {}
  local mounts = (tables.find(group.Tasks, "Name", name) or {}).VolumeMounts
  for _, kind in ipairs({ { "host", "Host Volumes" }, { "csi", "CSI Volumes" } }) do
    local rows = { { "ID", "Read Only" } }
    for _, mount in ipairs(mounts or {}) do
      local request = (group.Volumes or {})[mount.Volume] or {}
      local id = request.Type == "csi" and require("util.volume_modes").source(request, alloc.Name)
      rows[#rows + 1] = request.Type == kind[1]
          and { id or mount.Volume, mount.ReadOnly or request.ReadOnly, label = mount.Volume }
        or nil
    end
    if rows[2] and kind[1] == "csi" and cli.options.verbose then
      rows = require("cmd.volume.lib.csi").mounts(cli, alloc.Namespace, rows)
    end
    if rows[2] then
      cli:say("\n%s:\n%s", kind[2], format.columns(rows))
    end
  end
end

---@param allocated table an AllocatedTaskResources
---@param disk_mb integer
---@param usage table? a ResourceUsage
---@return string
local function resources(allocated, disk_mb, usage)
  local cpu, memory = allocated.Cpu.CpuShares .. " MHz", format.bytes(allocated.Memory.MemoryMB * MIB)
  if usage and usage.CpuStats and usage.MemoryStats then
    local held = usage.MemoryStats
    cpu = ("%d/%s"):format(math.floor(usage.CpuStats.TotalTicks), cpu)
    memory = format.bytes(held.RSS > 0 and held.RSS or held.Usage) .. "/" .. memory
  end
  local addresses = {}
  for _, network in ipairs(allocated.Networks or {}) do
    for _, port in ipairs(tables.extend(tables.extend({}, network.DynamicPorts), network.ReservedPorts)) do
      addresses[#addresses + 1] = ("%s: %s"):format(port.Label, require("net").join(network.IP, port.Value))
    end
  end
  local most = allocated.Memory.MemoryMaxMB
  local maximum = most > 0 and most ~= allocated.Memory.MemoryMB and "Max: " .. format.bytes(most * MIB)
  local rows = {
    { "CPU", "Memory", "Disk", "Addresses" },
    { cpu, memory, format.bytes(disk_mb * MIB), addresses[1] or "" },
  }
  for line = 2, math.max(#addresses, maximum and 2 or 1) do
    rows[#rows + 1] = { "", line == 2 and maximum or "", "", addresses[line] or "" }
  end
  return format.columns(rows, "")
end

---@param cli cmd.Session
---@param title string
---@param stats table?
---@param known string[][]
---@param show fun(value: number): string
local function print_measured(cli, title, stats, known, show)
  local measured, names, values = tables.set(stats and stats.Measured), {}, {}
  for _, each in ipairs(known) do
    if stats and measured[each[1]] then
      names[#names + 1], values[#values + 1] = each[1], show(stats[each[2]])
    end
  end
  if #names > 0 then
    cli:say("\n%s\n%s", title, format.columns({ names, values }))
  end
end

---@param cli cmd.Session
---@param state table a TaskState
local function print_events(cli, state)
  local function moment(time)
    return time > 0 and format.time(time) or "N/A"
  end
  cli:say("\nTask Events:\n" .. format.pairs({
    { "Started At", moment(state.StartedAt) },
    { "Finished At", moment(state.FinishedAt) },
    { "Total Restarts", state.Restarts },
    { "Last Restart", moment(state.LastRestart) },
  }))
  local rows = { { "Time", "Type", "Description" } }
  for _, event in ipairs(state.Events or {}) do
    local text = event.DisplayMessage ~= "" and event.DisplayMessage or event.Message
    table.insert(rows, 2, { format.time(event.Time), event.Type, text })
  end
  cli:say("\nRecent Events:\n" .. format.columns(rows))
end

---@param cli cmd.Session
---@param alloc table
---@param stats table? an AllocResourceUsage
function task_view.full(cli, alloc, stats)
  local allocated = alloc.AllocatedResources
  for _, task in ipairs(tasks_of(alloc)) do
    local hook = task.lifecycle ~= "main" and (" (%s)"):format(task.lifecycle) or ""
    cli:section(('Task "%s"%s is "%s"'):format(task.name, hook, task.state.State))
    local own = allocated and (allocated.Tasks or {})[task.name]
    local usage = ((stats and stats.Tasks or {})[task.name] or {}).ResourceUsage
    if own then
      cli:say("Task Resources:\n" .. resources(own, allocated.Shared.DiskMB, usage))
    end
    print_mounts(cli, alloc, task.name)
    if usage and usage.DeviceStats then
      require("cmd.lib.views.device").summary(cli, "Device Stats", usage.DeviceStats)
    end
    if usage and cli.options.stats then
      print_measured(cli, "Memory Stats", usage.MemoryStats, MEMORY, format.bytes)
      print_measured(cli, "CPU Stats", usage.CpuStats, CPU, function(value)
        return math.type(value) == "float" and ("%.2f%%"):format(value) or tostring(value)
      end)
    end
    print_events(cli, task.state)
  end
end

return task_view
