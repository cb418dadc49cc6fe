--- `node rebalance`: frees a node if all its work fits on others that are in use, and no group ends up
--- worse spread, so that `job rebalance` has nothing to undo.
local Trial = require("server.rebalance.trial")
local moves = require("server.state.moves")
local policy = require("policies.rebalance")
local state = require("server.state")

local FAILURES = {
  ["no room"] = "no other node in use can take it",
  refused = "it would be worse spread, or further from its affinities",
}

---@param db server.Db
---@param node string
---@return table[]
local function work_of(db, node)
  local allocs, memory = {}, {}
  for _, alloc in ipairs(state.allocs.of_node(db, node)) do
    if state.allocs.is_live(alloc) and alloc.JobType ~= "system" then
      allocs[#allocs + 1], memory[alloc] = alloc, state.allocs.use(alloc).memory
    end
  end
  policy.sort_work(allocs, memory)
  return allocs
end

--- Finds a node for each of the allocations, or else for none.
---@param trial rebalance.Trial
---@param allocs table[]
---@param in_use core.PlaceQuota
---@return table[]? moves, table? culprit, string? reason
local function clear(trial, allocs, in_use)
  local planned, undoings = {}, {}
  for position, alloc in ipairs(allocs) do
    local job = trial:job(alloc.Namespace, alloc.JobID)
    local group = job and job.groups[alloc.TaskGroup]
    local reason = not group and "it is stopping" or trial:obstacle(assert(group), alloc)
    if group and not reason then
      local node, undo, failure = trial:relocate(group, alloc, in_use, policy.is_no_worse)
      reason = FAILURES[failure]
      planned[position] = node and moves.new(trial.db, alloc, "node-rebalance", node)
      undoings[position] = undo
    end
    if reason then
      for _, undo in ipairs(undoings) do
        undo()
      end
      return nil, alloc, reason
    end
  end
  return planned
end

---@param trial rebalance.Trial
---@param request table with `Candidates` in the order to try, and the nodes `InUse`
---@return table Rebalance
return function(trial, request)
  local in_use, receiving, freed = { reason = "is to stay free", nodes = {} }, {}, 0
  local result = trial.result
  for _, id in ipairs(request.InUse or {}) do
    in_use.nodes[id] = math.maxinteger
  end
  for _, id in ipairs(request.Candidates or {}) do
    local wanted = not receiving[id] and trial:proceed() and state.nodes.brief(trial.db, id)
    local allocs = wanted and work_of(trial.db, id) or {}
    trial:charge(#allocs)
    local planned, culprit, reason = clear(trial, allocs, in_use)
    if culprit then
      table.insert(result.Obstacles, {
        Namespace = culprit.Namespace,
        JobID = culprit.JobID,
        TaskGroup = culprit.TaskGroup,
        NodeID = id,
        NodeName = state.nodes.name(trial.db, id),
        Reason = reason,
      })
    elseif allocs[1] and (freed == trial.limit or #result.Moves >= Trial.MOST_MOVES) then
      result.Truncated = true
    elseif allocs[1] then
      freed, in_use.nodes[id] = freed + 1, nil
      for _, move in ipairs(assert(planned)) do
        result.Moves[#result.Moves + 1], receiving[move.ToNodeID] = move, true
      end
    end
  end
  return result
end
