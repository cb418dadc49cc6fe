--- Gauges of the agent's process.
local files = require("util.files")
local fs = require("core.fs")

local TICKS_PER_SECOND = 100

---@param expiry string as YYYYMMDDhhmmss
---@return integer seconds since 1970
local function seconds_of(expiry)
  local function part(from, to)
    return tonumber(expiry:sub(from, to), 10)
  end
  local days = require("util.calendar").day_number(part(1, 4), part(5, 6), part(7, 8))
  return ((days * 24 + part(9, 10)) * 60 + part(11, 12)) * 60 + part(13, 14)
end

--- For each file of certificates in use, when the first of them expires.
---@param report telemetry.Report
local function report_certificates(report)
  local registry, soonest = package.loaded["tls.registry"], {}
  local function note(path, certificate)
    if path and certificate then
      soonest[path] = math.min(soonest[path] or math.maxinteger, seconds_of(certificate.expiry))
    end
  end
  for _, material in ipairs(registry and registry.all() or {}) do
    note(material.settings.cert_file, material.leaf)
    local path = material.settings.ca_file or material.settings.ca_path
    for _, authority in ipairs(path and material.authorities or {}) do
      note(path, require("tls.certificate").parse(authority))
    end
  end
  for path, seconds in pairs(soonest) do
    report("drover.tls.expiry_timestamp_seconds", seconds, { file = path })
  end
end

---@param report telemetry.Report
return function(report)
  report_certificates(report)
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
