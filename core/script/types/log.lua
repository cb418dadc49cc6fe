---@meta core.log
local log = {}

---@alias core.LogLevel "trace"|"debug"|"info"|"warn"|"error"|"off"

--- Applies to every thread.
---@param level core.LogLevel
---@param json boolean
---@param fd integer
---@param copy_fd integer?
function log.configure(level, json, fd, copy_fd) end

---@param level core.LogLevel
---@param module string
---@param message string
---@param ... any names and values, in turn
function log.write(level, module, message, ...) end

return log
