---@meta core.disk

--- Each call returns at once, and calls back with its result or with `nil, message, errno_name`.
local disk = {}

--- Flushes a file or a directory.
---@param path string
---@param callback fun(ok: true?, problem: string?, code: string?)
function disk.sync(path, callback) end

--- Removes a directory tree, safely even while others write to it. It enters no other mount.
---@param path string
---@param callback fun(ok: true?, problem: string?, code: string?)
function disk.remove(path, callback) end

---@class core.DiskUsage
---@field size integer bytes
---@field free integer
---@field available integer free to those who are not root
---@field inodes integer
---@field free_inodes integer

---@param path string
---@param callback fun(usage: core.DiskUsage?, problem: string?, code: string?)
function disk.usage(path, callback) end

return disk
