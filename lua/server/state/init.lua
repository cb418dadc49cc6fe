--- The cluster's state, by subject. Each part loads on first use, so that the command line, which
--- reads the method table but runs no handler, pays for none.
---@class server.State
---@field allocs state.allocs
---@field collection state.collection
---@field deployments state.deployments
---@field evals state.evals
---@field garbage state.garbage
---@field jobs state.jobs
---@field keys state.keys
---@field listing state.listing
---@field namespaces state.namespaces
---@field nodes state.nodes
---@field plans state.plans
---@field summaries state.summaries
---@field timers state.timers
local state = setmetatable({}, {
  __index = function(parts, name)
    parts[name] = require("server.state." .. name)
    return parts[name]
  end,
})

return state
