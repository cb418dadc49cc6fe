---@meta core.assets
local assets = {}

---@param name string its path in cmd/web
---@return string? gzipped
function assets.read(name) end

return assets
