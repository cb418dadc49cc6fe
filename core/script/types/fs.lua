---@meta core.fs

--- A failure is `nil, message, errno_name`.
local fs = {}

---@class core.FileInfo
---@field kind "file"|"directory"|"link"|"other"
---@field size integer
---@field mode integer
---@field owner integer
---@field modified integer

---@param path string
---@param of_link boolean? describe a symbolic link itself
---@return core.FileInfo?, string?, string?
function fs.stat(path, of_link) end

---@param path string
---@return string[]? names in no order
---@return string?, string?
function fs.list(path) end

---@param path string
---@param mode integer?
---@return true?, string?, string?
function fs.mkdir(path, mode) end

---@param path string
---@param mode integer
---@return true?, string?, string?
function fs.chmod(path, mode) end

---@param target string
---@param path string
---@return true?, string?, string?
function fs.symlink(target, path) end

---@param path string
---@return string?, string?, string?
function fs.readlink(path) end

--- Of a link, it changes the link itself.
---@param path string
---@param uid integer
---@param gid integer
---@return true?, string?, string?
function fs.chown(path, uid, gid) end

---@param path string
---@return string?, string?, string?
function fs.realpath(path) end

---@return string?, string?, string?
function fs.cwd() end

--- Flushes a file or a directory to the disk.
---@param path string
---@return true?, string?, string?
function fs.sync(path) end

---@param path string
---@param content string
---@param mode integer? for a new file
---@return true?, string?, string?
function fs.write(path, content, mode) end

return fs
