--- Namespaces and node pools, in a table.
local view = {}

---@param items { Name: string, Description: string }[]
---@return string
function view.list(items)
  table.sort(items, function(a, b)
    return a.Name < b.Name
  end)
  return require("cmd.lib.format").table(items, { { "Name", "Name" }, { "Description", "Description" } })
end

return view
