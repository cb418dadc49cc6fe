---@meta core.file

--- A failure is `nil, message, errno_name`.
local file = {}

--- An open descriptor. It is closed when collected, or as a `<close>` variable.
---@class core.File
local File = {}

---@param path string
---@param mode? "read"|"append"|"directory"
---@return core.File?, string?, string?
function file.open(path, mode) end

--- The reading end does not block.
---@return core.File? reader
---@return core.File|string writer
function file.pipe() end

--- A read-only file in memory.
---@param content string
---@return core.File?, string?, string?
function file.memory(content) end

--- A file from which inotify events are read. It does not block.
---@return core.File?, string?, string?
function file.notifier() end

---@return integer
function File:fd() end

---@param most integer at most 1 MiB
---@param offset integer?
---@return string? data empty at the end
---@return string?, string?
function File:read(most, offset) end

---@class core.FileStatus
---@field mode integer with the type bits
---@field size integer
---@field links integer
---@field modified integer

---@param name string? describe this entry of the directory, without following a link
---@return core.FileStatus?, string?, string?
function File:stat(name) end

--- Opens a path that must stay beneath this directory, else EXDEV. Only regular files and
--- directories can then be read.
---@param path string
---@param follow_links boolean?
---@return core.File?, string?, string?
function File:beneath(path, follow_links) end

--- Opens a subdirectory, first making it with exactly `mode` if it is missing.
---@param name string
---@param mode integer
---@return core.File?, string?, string?
function File:directory(name, mode) end

--- Takes an exclusive lock that lasts until the file is closed, else EAGAIN.
---@return true?, string?, string?
function File:lock() end

--- On a notifier: reports writes, new entries and unlinking.
---@param target core.File
---@return integer? id the same for the same target
---@return string?, string?
function File:watch(target) end

---@param id integer
function File:unwatch(id) end

function File:close() end

return file
