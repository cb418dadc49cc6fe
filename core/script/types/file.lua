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
---@param writing boolean? the writing end does not, instead
---@return core.File? reader
---@return core.File|string writer
function file.pipe(writing) end

--- A new pseudo-terminal: two descriptors of its master that do not block, and the path of its other side.
---@return core.File? reader
---@return core.File|string writer
---@return string path
function file.terminal() end

--- Standard input, in a form that does not block.
---@return core.File?, string?, string?
function file.input() end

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

---@param data string
---@param used integer? bytes of it to pass over
---@return integer? written
---@return string?, string?
function File:write(data, used) end

--- On a directory: puts a file in place of an entry, in one step, following no link.
---@param name string
---@param content string
---@param mode integer
---@param uid integer?
---@param gid integer?
---@return true?, string?, string?
function File:replace(name, content, mode, uid, gid) end

--- Reads the size of a terminal, or sets it.
---@param rows integer?
---@param columns integer?
---@return integer? rows, integer|string columns
function File:window(rows, columns) end

--- Puts a terminal in raw mode, or back in one that this returned.
---@param saved string?
---@return string? previous
---@return string?, string?
function File:set_mode(saved) end

---@class core.FileStatus
---@field mode integer with the type bits
---@field size integer
---@field links integer
---@field owner integer
---@field group integer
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
