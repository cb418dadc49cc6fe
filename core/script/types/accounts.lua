---@meta core.accounts

--- Reads the rows of the two tables that `core.place` keeps, on any thread. The key of each is its table's
--- byte and the node's ID. An empty string stands for a row that is absent.
local accounts = {}

--- What a node can give out, net of what is reserved.
---@param profile string
---@return integer mhz, integer memory_mb, integer disk_mb
function accounts.capacity(profile) end

---@param usage string
---@return integer mhz, integer memory_mb, integer disk_mb, integer allocations
function accounts.used(usage) end

return accounts
