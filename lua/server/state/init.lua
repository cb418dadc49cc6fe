--- The cluster's state, by subject. The parts load together on first use, so that the command line,
--- which reads the method table but runs no handler, pays for none.
local PARTS = [[
  allocs autopilot children collection deployments drains evals garbage jobs keyring keys listing
  namespaces nodes periodic plans recommendations scaling scheduling services stubs summaries tags timers
  logins policies quotas scripts shared sinks tokens variables]]

---@class server.State
---@field allocs state.allocs
---@field autopilot state.autopilot
---@field children state.children
---@field collection state.collection
---@field deployments state.deployments
---@field drains state.drains
---@field evals state.evals
---@field garbage state.garbage
---@field jobs state.jobs
---@field keyring state.keyring
---@field keys state.keys
---@field listing state.listing
---@field logins state.logins
---@field namespaces state.namespaces
---@field nodes state.nodes
---@field periodic state.periodic
---@field plans state.plans
---@field policies state.policies
---@field quotas state.quotas
---@field recommendations state.recommendations
---@field scaling state.scaling
---@field scheduling state.scheduling
---@field scripts state.scripts
---@field services state.services
---@field shared state.shared
---@field sinks state.sinks
---@field stubs state.stubs
---@field summaries state.summaries
---@field tags state.tags
---@field timers state.timers
---@field tokens state.tokens
---@field variables state.variables
local state = setmetatable({}, {
  __index = function(parts, name)
    setmetatable(parts, nil)
    for part in PARTS:gmatch("%S+") do
      parts[part] = require("server.state." .. part)
    end
    return parts[name]
  end,
})

return state
