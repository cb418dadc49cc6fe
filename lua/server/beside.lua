--- Places the replacement of a move, while the old copy goes on running and keeps all that it holds.
local moves = require("server.state.moves")
local placing = require("server.placing")
local state = require("server.state")
local tables = require("util.tables")

---@param work server.Placing
---@param wanted table a PlanPlacement
---@param place_one fun(work: server.Placing, wanted: table, screen: core.PlaceQuota): string?, string?, table
---@return boolean placed, table metrics
return function(work, wanted, place_one)
  local db, ask, evictable = work.db, work.group.Ask, work.evictable
  local old = assert(state.allocs.get(db, wanted.Previous.ID))
  local move = assert(moves.of_alloc(db, old))
  if move.Cause ~= "drain" then
    ask.only, work.evictable = move.ToNodeID, nil
  elseif move.Failures > 0 then
    ask.penalty = tables.set({ move.ToNodeID })
  end
  -- Spreads and distinct_property are to hold once the old copy has gone.
  placing.count_resident(work.plan, old.TaskGroup, old.NodeID, -1)
  local elsewhere = { reason = "runs the copy that is moving", nodes = { [old.NodeID] = 0 }, others = true }
  local id, node, metrics = place_one(work, { Name = wanted.Name, Node = "" }, elsewhere)
  placing.count_resident(work.plan, old.TaskGroup, old.NodeID, 1)
  ask.only, ask.penalty, work.evictable = nil, nil, evictable

  if id and node then
    moves.started(db, move, id, node)
  else
    moves.found_no_room(db, move, metrics.QuotaExhausted ~= nil)
  end
  return id ~= nil, metrics
end
