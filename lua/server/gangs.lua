--- All or none. The placements of a gang are in one slice of its plan. If any finds no node that write is undone,
--- and the slice is sent again without them.
local tables = require("util.tables")

local gangs = {}

---@param group table
---@return boolean
local function is_rated(group)
  return group.Rating ~= nil
end

--- The slice without its placements, which counts them all as queued.
---@param plan table
---@param outcome table the PlanOutcome of the write that was undone
---@return table plan
function gangs.without_placements(plan, outcome)
  local queued, wanted, short = {}, 0, 0
  local groups = tables.map(plan.Groups, function(group)
    queued[group.Name], wanted = (queued[group.Name] or 0) + #group.Place, wanted + #group.Place
    return tables.merge(group, { Place = {} })
  end)
  for _, count in pairs(outcome.Progress.Queued or {}) do
    short = short + count
  end
  return tables.merge(plan, {
    Groups = groups,
    Gang = false,
    -- Scripts judged the nodes before the trial, and one may have joined since.
    TriedAt = tables.filter(groups, is_rated)[1] and plan.SnapshotIndex or outcome.UndoneAt,
    Waiting = ("waiting for room for its whole gang: %d of %d copies fit"):format(wanted - short, wanted),
    Progress = tables.merge(plan.Progress, { Failed = outcome.Progress.Failed, Queued = queued }),
  })
end

return gangs
