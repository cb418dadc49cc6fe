--- Tables of CSI plugins.
local format = require("cmd.lib.format")

local view = {}

---@param role string
---@return table
local function counts(role)
  return {
    role .. " Healthy/Expected",
    function(plugin)
      return ("%d/%d"):format(plugin[role .. "Healthy"], plugin[role .. "Expected"])
    end,
  }
end

---@param plugins table[]
---@return string
function view.list(plugins)
  return format.table(
    plugins,
    { { "ID", "ID" }, { "Provider", "Provider" }, counts("Controllers"), counts("Nodes") }
  )
end

return view
