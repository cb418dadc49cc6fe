---@meta core.modules

--- The names of the Lua modules that are built into the binary, in order.
---@type string[]
local names = {}

return names
