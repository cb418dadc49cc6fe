--- What a rebalance may move, in which order it tries, and when a move is worth making.
local rebalance = {}

--- Differences in merit below this are rounding.
local NOISE = 1e-4

--- How well a node suits a copy: by spreads, affinities and the group's other copies, as the placer weighs
--- them. How well the node is packed does not count.
---@param scores table<string, number> the placer's, by name
---@return number
function rebalance.merit(scores)
  return (scores["job-anti-affinity"] or 0) / 2
    + (scores["node-affinity"] or 0)
    + (scores["allocation-spread"] or 0)
end

--- Whether `job rebalance` makes a move.
---@param gain number? the change in merit; nil if the copy's node takes no new work, and so has no merit
---@return boolean
function rebalance.is_better(gain)
  return gain ~= nil and gain > NOISE
end

--- Whether `node rebalance` may make a move. It leaves `job rebalance` nothing to undo.
---@param gain number? as for `is_better`
---@return boolean
function rebalance.is_no_worse(gain)
  return gain == nil or gain > -NOISE
end

--- Why a node is not to be freed, whatever it runs.
---@param node { Status: string, Drain: boolean, NodePool: string }
---@param pool string? the only one whose nodes are
---@return string?
function rebalance.obstacle_of_node(node, pool)
  return node.Status ~= "ready" and "it is " .. node.Status
    or node.Drain and "it is draining"
    or pool and pool ~= node.NodePool and "it is in another node pool"
    or nil
end

--- Why none of a group's copies may move.
---@param job { Type: string, Stop: boolean }
---@param group table
---@param busy { deploying: boolean?, moving: boolean? } what is happening to the job
---@return string?
function rebalance.obstacle_of_group(job, group, busy)
  return job.Type ~= "service" and ("it is a %s job"):format(job.Type)
    or job.Stop and "it is stopping"
    or busy.deploying and "it is being deployed"
    or busy.moving and "it is moving already"
    or group.EphemeralDisk.Sticky and "its ephemeral disk is sticky"
    -- A drain has its deadline, but nothing would end these moves.
    or group.Migrate and group.Migrate.MaxParallel < 1 and "its migrate.max_parallel is 0"
    or nil
end

--- Why a copy may not move, though its group's may.
---@param job { JobModifyIndex: integer }
---@param alloc table
---@param draining boolean its node is
---@return string?
function rebalance.obstacle_of_copy(job, alloc, draining)
  return alloc.JobIndex ~= job.JobModifyIndex and "it runs an older version of its job"
    or (alloc.DesiredTransition.Migrate or draining) and "it is leaving already"
    or alloc.ClientStatus ~= "running" and "it is not running"
    or nil
end

--- Sorts a group's copies for `job rebalance`: from the most crowded nodes first.
---@param copies table[]
---@param residents table<string, integer> how many of them each node has
function rebalance.sort_copies(copies, residents)
  table.sort(copies, function(a, b)
    local left, right = residents[a.NodeID], residents[b.NodeID]
    return left > right or left == right and a.Name .. a.ID > b.Name .. b.ID
  end)
end

--- Sorts nodes for `node rebalance`: the emptiest first.
---@param nodes { ID: string, Name: string, memory: integer }[] with the memory that would have to move
function rebalance.sort_nodes(nodes)
  table.sort(nodes, function(a, b)
    return a.memory < b.memory or a.memory == b.memory and a.Name .. a.ID < b.Name .. b.ID
  end)
end

--- Sorts the allocations of a node that is to be freed: the largest first, while there is most room.
---@param allocs table[]
---@param memory table<table, integer> of each
function rebalance.sort_work(allocs, memory)
  table.sort(allocs, function(a, b)
    return memory[a] > memory[b] or memory[a] == memory[b] and a.Name .. a.ID < b.Name .. b.ID
  end)
end

return rebalance
