--- `job rebalance`: moves each copy for which there is now a node that is better by the group's spreads and
--- affinities, or has fewer of its copies. How well nodes are packed is no reason to move.
local moves = require("server.state.moves")
local policy = require("policies.rebalance")
local state = require("server.state")
local tables = require("util.tables")

--- The copies that may move, in the order to try.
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
  policy.sort_copies(copies, group.residents)
  return copies
end

--- It may have ended since the job was read, in an earlier slice.
---@param trial rebalance.Trial
---@param alloc table
---@return boolean
local function still_runs(trial, alloc)
  local now = state.allocs.get(trial.db, alloc.ID)
  return now ~= nil and state.allocs.is_live(now)
end

--- One move can make another worth while, so it goes round until none is.
---@param trial rebalance.Trial
---@param group rebalance.Group
local function spread_out(trial, group)
  local copies, planned = movable(trial, group), trial.result.Moves
  repeat
    local before, content, staying = #planned, {}, {}
    for _, alloc in ipairs(copies) do
      local tried = not content[alloc.NodeID] and trial:proceed()
      local gone = tried and not still_runs(trial, alloc)
      local node = tried and not gone and trial:relocate(group, alloc, nil, policy.is_better)
      if node and #planned == trial.limit then
        trial.result.Truncated = true
      elseif node then
        planned[#planned + 1] = moves.new(trial.db, alloc, "job-rebalance", node)
      elseif not gone then
        content[alloc.NodeID], staying[#staying + 1] = true, alloc
      end
    end
    copies = staying
  until #planned == before
end

---@param trial rebalance.Trial
---@param request table
---@return table? Rebalance, string? problem, integer? status
return function(trial, request)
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
