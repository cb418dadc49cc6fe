--- `job rebalance`: moves each copy for which there is now a node that is better by the group's spreads and
--- affinities, or has fewer of its copies. How well nodes are packed is no reason to move.
local Trial = require("server.rebalance.trial")
local moves = require("server.state.moves")
local tables = require("util.tables")

---@param gain number?
---@return boolean
local function is_better(gain)
  return gain ~= nil and gain > Trial.NOISE
end

--- The copies that may move, from the most crowded nodes first.
---@param trial rebalance.Trial
---@param group rebalance.Group
---@return table[]
local function movable(trial, group)
  local head, name, said = group.job.head, group.definition.Name, {}
  local copies = tables.filter(group.job.allocs, function(alloc)
    local reason = alloc.TaskGroup == name and trial:obstacle(group, alloc)
    if reason and not said[reason] then
      said[reason] = true
      table.insert(
        trial.result.Obstacles,
        { Namespace = head.Namespace, JobID = head.ID, TaskGroup = name, Reason = reason }
      )
    end
    return reason == nil
  end)
  table.sort(copies, function(a, b)
    local left, right = group.residents[a.NodeID], group.residents[b.NodeID]
    return left > right or left == right and a.Name .. a.ID > b.Name .. b.ID
  end)
  return copies
end

--- One move can make another worth while, so it goes round until none is.
---@param trial rebalance.Trial
---@param group rebalance.Group
local function spread_out(trial, group)
  local copies, planned = movable(trial, group), trial.result.Moves
  repeat
    local before, content, staying = #planned, {}, {}
    for _, alloc in ipairs(copies) do
      local node = not content[alloc.NodeID]
        and not trial:is_spent()
        and trial:relocate(group, alloc, nil, is_better)
      if node and #planned == trial.limit then
        trial.result.Truncated = true
      elseif node then
        planned[#planned + 1] = moves.new(trial.db, alloc, "job-rebalance", node)
      else
        content[alloc.NodeID], staying[#staying + 1] = true, alloc
      end
    end
    copies = staying
  until #planned == before
end

---@param db server.Db
---@param request table
---@return table? Rebalance, string? problem, integer? status
return function(db, request)
  local trial = Trial.new(db, request)
  local job = trial:job(request.Namespace, request.JobID)
  if not job then
    return nil, "job not found", 404
  elseif job.head.Type ~= "service" then
    return nil,
      ("only a service job can be rebalanced, and %q is a %s job"):format(job.head.ID, job.head.Type),
      400
  elseif request.Group ~= "" and not job.groups[request.Group] then
    return nil, ("job %q has no group %q"):format(job.head.ID, request.Group), 400
  end
  for _, name in ipairs(request.Group ~= "" and { request.Group } or job.names) do
    spread_out(trial, job.groups[name])
  end
  return trial.result
end
