--- Tables of allocations.
local format = require("cmd.lib.format")

local view = {}

--- Puts allocations, evaluations or deployments in order, the newest first.
---@generic T: table[]
---@param list T
---@return T list
function view.newest_first(list)
  table.sort(list, function(a, b)
    return a.CreateIndex > b.CreateIndex or a.CreateIndex == b.CreateIndex and a.ID < b.ID
  end)
  return list
end

---@param cli cmd.Session
---@param allocs table[] AllocListStub
---@param brief boolean? even with -verbose, only lengthen the IDs
---@return string
function view.list(cli, allocs, brief)
  local verbose = not brief and cli.options.verbose == true
  local when = verbose and format.time or format.ago
  -- stylua: ignore
  return not allocs[1] and "No allocations placed" or format.table(allocs, {
    cli:id_column("ID", "ID"),
    verbose and { "Eval ID", "EvalID" },
    cli:id_column("Node ID", "NodeID"),
    verbose and allocs[1].NodeName ~= nil and { "Node Name", "NodeName" },
    { "Task Group", "TaskGroup" },
    { "Version", "JobVersion" },
    { "Desired", "DesiredStatus" },
    { "Status", "ClientStatus" },
    { "Created", function(alloc) return when(alloc.CreateTime) end },
    { "Modified", function(alloc) return when(alloc.ModifyTime) end },
  })
end

return view
