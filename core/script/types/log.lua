---@meta core.log
local log = {}

---@alias core.LogLevel "trace"|"debug"|"info"|"warn"|"error"|"off"

--- Applies to every thread.
---@param level core.LogLevel
---@param json boolean
---@param fd integer
function log.configure(level, json, fd) end

--- Logs to a file as well, in place of any earlier one. In each limit, 0 is none.
---@param path string? nil for none
---@param bytes integer at which it is rotated
---@param age integer nanoseconds after which it is rotated
---@param old_files integer to keep
---@return true?, string?
function log.to_file(path, bytes, age, old_files) end

--- Logs to syslog as well.
---@param facility integer as RFC 5424 numbers them
function log.to_syslog(facility) end

--- Logs to a pipe as well, until `untap`.
---@param level core.LogLevel
---@param json boolean
---@param fd integer
---@return boolean ok false if there are too many
function log.tap(level, json, fd) end

---@param fd integer
function log.untap(fd) end

---@param level core.LogLevel
---@return boolean seen by anyone
function log.enabled(level) end

---@param level core.LogLevel
---@param module string
---@param message string
---@param ... any names and values, in turn
function log.write(level, module, message, ...) end

return log
