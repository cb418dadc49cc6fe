--- Gauges of the agent's process.
local files = require("util.files")
local fs = require("core.fs")

local TICKS_PER_SECOND = 100

---@param report telemetry.Report
return function(report)
  local status = files.read("/proc/self/status") or ""
  local function bytes(name)
    return (tonumber(status:match(name .. ":%s*(%d+)")) or 0) * 1024
  end
  local user, system = (files.read("/proc/self/stat") or ""):match(
    ".*%) " .. ("%S+ "):rep(11) .. "(%d+) (%d+)"
  )
  report("nomad.runtime.alloc_bytes", bytes("RssAnon"))
  report("nomad.runtime.sys_bytes", bytes("VmRSS"))
  report("process.resident_memory_bytes", bytes("VmRSS"))
  report("process.cpu_seconds_total", user and (user + system) / TICKS_PER_SECOND, nil, "counter")
  report("process.open_fds", #(fs.list("/proc/self/fd") or {}))
  report("process.max_fds", tonumber((files.read("/proc/self/limits") or ""):match("Max open files%s+(%d+)")))
end
