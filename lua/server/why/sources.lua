--- Who has a say in `job why`, in order. Each is a module: `function(db, case, say)` on a snapshot, which calls
--- `say` with a WhyReason for each thing that keeps the job back. The rules in `policies/why` speak after them.
local SOURCES = {
  "server.why.holds",
  "server.why.moves",
}

--- What `planner.read` gives, and more.
---@class server.WhyCase: server.Case
---@field job table
---@field summary table its StoredSummary
---@field blocked table? its blocked evaluation
---@field latest table? its last evaluation that has ended
---@field pending boolean an evaluation waits for a scheduler
---@field paused boolean the schedulers are given no work
---@field shows_nodes boolean the caller may read nodes; if not, name none
---@field placements table[] a WhyPlacement for each group that lacks copies
---@field tasks fun(alloc: table): table<string, table> the states of its tasks

---@param db server.Db
---@param case server.WhyCase
---@param say fun(reason: table)
return function(db, case, say)
  for _, module in ipairs(SOURCES) do
    require(module)(db, case, say)
  end
end
