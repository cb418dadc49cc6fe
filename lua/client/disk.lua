--- The slow file operations of core.disk, for tasks: each waits while the pool does the work.
local async = require("async")
local native = require("core.disk")

local disk = {}

---@param operation function
---@param path string
---@return any, string?
local function await(operation, path)
  return async.await(function(wake)
    return operation(path, wake)
  end)
end

---@param path string
---@return true?, string?
function disk.sync(path)
  return await(native.sync, path)
end

---@param path string
---@return true?, string?
function disk.remove(path)
  return await(native.remove, path)
end

--- The file system that holds `path`.
---@param path string
---@return table? stats a HostDiskStats
---@return string?
function disk.usage(path)
  local usage, problem = await(native.usage, path)
  if not usage then
    return nil, problem
  end
  local used = usage.size - usage.free
  return {
    Size = usage.size,
    Used = used,
    Available = usage.available,
    UsedPercent = 100 * used / math.max(used + usage.available, 1),
    InodesUsedPercent = 100 * (usage.inodes - usage.free_inodes) / math.max(usage.inodes, 1),
  }
end

--- In the order in which they were mounted.
---@return { device: string, path: string }[]
function disk.mounts()
  local mounts = {}
  for device, path in (require("util.files").read("/proc/self/mounts") or ""):gmatch("(%S+) (%S+)[^\n]*") do
    path = path:gsub("\\(%d%d%d)", function(octal)
      return string.char(tonumber(octal, 8))
    end)
    mounts[#mounts + 1] = { device = device, path = path }
  end
  return mounts
end

return disk
