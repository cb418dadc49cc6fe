--- Gauges of a client: its allocations, and if the settings ask for it, its machine and each task.
local async = require("async")
local labelling = require("client.metrics")
local resources = require("server.resources")
local stats = require("client.stats")
local tables = require("util.tables")

local MIB = 1 << 20

--- The metric that each field of the statistics becomes.
local HOST_MEMORY = { Total = "total", Available = "available", Used = "used", Free = "free" }
local HOST_CPU = {
  User = "user",
  System = "system",
  Idle = "idle",
  TotalPercent = "total_percent",
  TotalTicks = "total_ticks",
}
local HOST_DISK = {
  Size = "size",
  Used = "used",
  Available = "available",
  UsedPercent = "used_percent",
  InodesUsedPercent = "inodes_percent",
}
local TASK_MEMORY = { RSS = "rss", Cache = "cache", Swap = "swap", Usage = "usage", MaxUsage = "max_usage" }
local TASK_CPU = {
  UserMode = "user",
  SystemMode = "system",
  Percent = "total_percent",
  TotalTicks = "total_ticks",
  ThrottledPeriods = "throttled_periods",
  ThrottledTime = "throttled_time",
}

---@param report telemetry.Report
---@param prefix string
---@param names table<string, string>
---@param values table<string, number>
---@param labels metrics.Labels
local function report_fields(report, prefix, names, values, labels)
  for field, name in pairs(names) do
    report("nomad.client." .. prefix .. name, values[field], labels)
  end
end

---@param report telemetry.Report
---@param client client.Client
---@param labels metrics.Labels
local function report_host(report, client, labels)
  local host = stats.host(client)
  report("nomad.client.uptime", host.Uptime, labels)
  report_fields(report, "host.memory.", HOST_MEMORY, host.Memory, labels)
  for _, core in ipairs(host.CPU) do
    local own = tables.merge(labels, { cpu = core.CPU })
    report_fields(report, "host.cpu.", HOST_CPU, core, own)
    report("nomad.client.host.cpu.total", core.TotalPercent, own)
  end
  local seen = {}
  for _, disk in ipairs(host.DiskStats) do
    if not seen[disk.Device] then
      seen[disk.Device] = true
      report_fields(report, "host.disk.", HOST_DISK, disk, tables.merge(labels, { disk = disk.Device }))
    end
  end
end

---@param report telemetry.Report
---@param runner client.AllocRunner
local function report_tasks(report, runner)
  local used = stats.allocation(runner, "").Tasks
  for _, task in ipairs(runner.tasks) do
    local granted, usage = runner.alloc.AllocatedResources.Tasks[task.name], used[task.name]
    if granted and usage and task.handle then
      local labels, most = labelling.of_task(task), granted.Memory.MemoryMaxMB
      report("nomad.client.allocs.cpu.allocated", granted.Cpu.CpuShares, labels)
      report("nomad.client.allocs.memory.allocated", granted.Memory.MemoryMB * MIB, labels)
      report("nomad.client.allocs.memory.max_allocated", most > 0 and most * MIB or nil, labels)
      report_fields(report, "allocs.cpu.", TASK_CPU, usage.ResourceUsage.CpuStats, labels)
      report_fields(report, "allocs.memory.", TASK_MEMORY, usage.ResourceUsage.MemoryStats, labels)
    end
  end
end

---@param runner client.AllocRunner
---@return string
local function phase_of(runner)
  local status = runner:status()
  if status ~= "pending" then
    return status == "running" and status or "terminal"
  end
  return runner.held_back or status
end

---@param report telemetry.Report
---@param client client.Client
---@param labels metrics.Labels
local function report_allocations(report, client, labels)
  local phases = { blocked = 0, migrating = 0, pending = 0, running = 0, terminal = 0 }
  local states, taken = { pending = 0, running = 0, dead = 0 }, { cpu = 0, memory = 0, disk = 0 }
  for _, runner in pairs(client.allocs) do
    local phase = phase_of(runner)
    phases[phase] = phases[phase] + 1
    for _, task in ipairs(runner.tasks) do
      states[task.progress.State.State] = states[task.progress.State.State] + 1
    end
    for name, amount in pairs(phase ~= "terminal" and resources.total(runner.alloc.AllocatedResources) or {}) do
      taken[name] = taken[name] + amount
    end
  end
  local all, reserved = client.node.NodeResources, client.node.ReservedResources
  local offered = {
    cpu = all.Cpu.CpuShares - reserved.Cpu.CpuShares,
    memory = all.Memory.MemoryMB - reserved.Memory.MemoryMB,
    disk = all.Disk.DiskMB - reserved.Disk.DiskMB,
  }
  for name, amount in pairs(taken) do
    report("nomad.client.allocated." .. name, amount, labels)
    report("nomad.client.unallocated." .. name, offered[name] - amount, labels)
  end
  for phase, count in pairs(phases) do
    report("nomad.client.allocations." .. phase, count, labels)
  end
  for state, count in pairs(states) do
    report("nomad.client.tasks." .. state, count, labels)
  end
end

---@param report telemetry.Report
---@param client client.Client
---@param settings table a TelemetryConfig
return function(report, client, settings)
  local labels, jobs = labelling.of_node(client), {}
  labels.node_status = client.presence:is_current() and "ready" or "initializing"
  labels.node_scheduling_eligibility = client.presence.eligibility == "ineligible" and "ineligible"
    or "eligible"
  report_allocations(report, client, labels)
  jobs[1] = settings.PublishNodeMetrics and function()
    report_host(report, client, labels)
  end or nil
  for _, runner in pairs(settings.PublishAllocationMetrics and client.allocs or {}) do
    jobs[#jobs + 1] = runner:status() == "running" and function()
      report_tasks(report, runner)
    end or nil
  end
  async.all(jobs)
end
