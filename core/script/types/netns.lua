---@meta core.netns

--- A failure is `nil, message, errno_name`.
local netns = {}

--- Makes a network namespace whose loopback is up, and mounts it at `path`.
---@param path string
---@return true?, string?, string?
function netns.create(path) end

--- It is no failure if there is none.
---@param path string
---@return true?, string?, string?
function netns.remove(path) end

---@param path string
---@return integer? inode nothing unless a namespace is there
function netns.number(path) end

return netns
