---@meta core.audit

--- The process has one audit log, and every thread sees the same.
local audit = {}

--- A file that is open, and not yet the log.
---@class core.AuditFile

--- In each limit, 0 is none.
---@param path string
---@param mode integer
---@param bytes integer at which it is rotated
---@param age integer nanoseconds after which it is rotated
---@param old_files integer to keep
---@return core.AuditFile?, string?
function audit.open(path, mode, bytes, age, old_files) end

--- Makes a file the log, in place of any earlier one.
---@param file core.AuditFile? nil for none
---@param settings string? for `settings` to give
function audit.use(file, settings) end

---@return integer? edition it differs after each `use`; nil while there is no log
function audit.edition() end

---@return string
function audit.settings() end

--- Appends to the log, if there is one. Lines from several threads never mix.
---@param line string with its newline
---@return true?, string?
function audit.write(line) end

return audit
