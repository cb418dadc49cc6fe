--- A rebalance, on the leader: gathers what would hold the writer up, has the writer try the moves out, and
--- then begins them.
local Trial = require("server.rebalance.trial")
local async = require("async")
local policy = require("policies.rebalance")
local schema = require("schema")
local state = require("server.state")
local sys = require("core.sys")
local tables = require("util.tables")

local rebalance = {}

--- Only the emptiest nodes have a chance of being freed.
local MOST_CANDIDATES = 500

--- What scripts say of the nodes, for each group of the jobs.
---@param server server.Access
---@param jobs table<any, { Namespace: string, JobID: string }>
---@return table<string, any>
local function ratings_of(server, jobs)
  local ratings = {}
  for _, each in pairs(jobs) do
    async.give_way()
    local scripts = server:scripts(each.Namespace)
    local job = (scripts.filter_node or scripts.score_node)
      and server:look(function(db)
        local head = state.jobs.head(db, each.Namespace, each.JobID)
        return head and head.Type == "service" and state.jobs.decode(db, head)
      end)
    local case = {} ---@type any
    for _, group in ipairs(job and job.TaskGroups or {}) do
      local steering = require("server.scripts.steering").new(server, case, scripts)
      ratings[Trial.rating_key(job.Namespace, job.ID, group.Name)] =
        steering:rate(tables.merge(job, { TaskGroups = { group } }))
    end
  end
  return ratings
end

---@param server server.Access
---@param request table
---@param trial table the request of Move.Rehearse
---@return table? Rebalance, string? problem, integer? status
local function carry_out(server, request, trial)
  if request.Limit < 0 or request.Limit > Trial.MOST_MOVES then
    return nil, ("Limit must be between 0 and %d, not %d"):format(Trial.MOST_MOVES, request.Limit), 400
  end
  trial.Limit = request.Limit > 0 and request.Limit or Trial.MOST_MOVES
  trial.Ticket = sys.uuid()
  local result, problem, status = server:write_and_read("Move.Rehearse", trial)
  while result and result.Unfinished do
    result, problem, status =
      server:write_and_read("Move.Rehearse", { Ticket = trial.Ticket, Continue = true })
  end
  if not result or request.DryRun or not result.Moves then
    return result, problem, status
  end
  local begun
  begun, problem, status =
    server:write_and_read("Move.Begin", { Moves = result.Moves, MarkIneligible = request.MarkIneligible })
  return begun and tables.merge(result, { Moves = begun.Moves, Index = begun.Index }), problem, status
end

---@param server server.Access
---@param request table
---@return table? Rebalance, string? problem, integer? status
function rebalance.job(server, request)
  if request.JobID == "" then
    return nil, "job not found", 404
  end
  local trial = { Namespace = request.Namespace, JobID = request.JobID, Group = request.Group }
  trial.Ratings = ratings_of(server, { request })
  return carry_out(server, request, trial)
end

schema.record("RebalancedNode", { { embed = "NodeBrief" }, { "NodePool", "string" } })

--- The ready nodes that run more than system jobs, with the memory that this takes and the jobs that it is of.
---@param server server.Access
---@return table[]
local function survey(server)
  local used = {}
  server:each_row(state.keys.nodes(), function(packed, db)
    local node = assert(schema.type("RebalancedNode"):unpack(packed))
    node.memory, node.jobs = 0, {}
    async.give_way()
    for _, alloc in ipairs(not policy.obstacle_of_node(node) and state.allocs.of_node(db, node.ID) or {}) do
      if state.allocs.is_live(alloc) and alloc.JobType ~= "system" then
        node.memory = node.memory + state.allocs.use(alloc).memory
        node.jobs[state.keys.jobs(alloc.Namespace, alloc.JobID)] =
          { Namespace = alloc.Namespace, JobID = alloc.JobID }
      end
    end
    used[#used + 1] = next(node.jobs) and node or nil
  end)
  policy.sort_nodes(used)
  return used
end

---@param db server.Db
---@param request table
---@return string? problem, integer? status
local function check(db, request)
  for _, id in ipairs(request.NodeIDs or {}) do
    if not state.nodes.brief(db, id) then
      return ("node %q not found"):format(id), 404
    end
  end
  if request.NodePool ~= "" and not db:get(state.keys.node_pools(request.NodePool)) then
    return ("node pool %q not found"):format(request.NodePool), 404
  elseif tables.find(require("server.state.moves").open(db), "Cause", "node-rebalance") then
    return "the last rebalance of nodes is still going on; wait for it, or cancel it", 409
  end
end

--- Says why each node that was named and not tried is left as it is.
---@param db server.Db
---@param ids table<string, true?>
---@param pool string?
---@return table[] RebalanceObstacles
local function passed_over(db, ids, pool)
  local obstacles = {}
  for id in tables.sorted(ids) do
    local node = db:get_as(state.keys.nodes(id), "RebalancedNode")
    local reason = node and (policy.obstacle_of_node(node, pool) or "it runs nothing that has to move")
    obstacles[#obstacles + 1] = node and { NodeID = id, NodeName = node.Name, Reason = reason }
  end
  return obstacles
end

---@param server server.Access
---@param request table
---@return table? Rebalance, string? problem, integer? status
function rebalance.nodes(server, request)
  local problem, status = server:look(check, request)
  if problem then
    return nil, problem, status
  end
  local trial, jobs, more = { Candidates = {}, InUse = {} }, {}, false
  local named, untried = tables.set(request.NodeIDs or {}), tables.set(request.NodeIDs or {})
  local pool = request.NodePool ~= "" and request.NodePool ~= "all" and request.NodePool or nil
  for _, node in ipairs(survey(server)) do
    local wanted = (named[node.ID] or not next(named)) and not policy.obstacle_of_node(node, pool)
    untried[node.ID] = not wanted and untried[node.ID] or nil
    more = more or wanted and #trial.Candidates == MOST_CANDIDATES
    if wanted and not more then
      table.insert(trial.Candidates, node.ID)
      for key, job in pairs(node.jobs) do
        jobs[key] = job
      end
    end
    -- Nothing is moved onto a node that was named to be freed.
    trial.InUse[#trial.InUse + 1] = not named[node.ID] and node.ID or nil
  end
  trial.Ratings = ratings_of(server, jobs)
  local result
  result, problem, status = carry_out(server, request, trial)
  if result then
    result.Truncated = result.Truncated or more or false
    result.Obstacles = tables.extend(result.Obstacles or {}, server:look(passed_over, untried, pool))
  end
  return result, problem, status
end

--- Stores the moves of a trial, unless what it relied on has changed since.
---@param db server.Db
---@param request table
---@return table? reply, string? problem, integer? status
function rebalance.begin(db, request)
  local moves, begun = require("server.state.moves"), {}
  for position, planned in ipairs(request.Moves) do
    local alloc = state.allocs.get(db, planned.AllocID)
    local idle = alloc and not db:get(state.keys.open_moves(alloc.Namespace, alloc.JobID, alloc.ID))
    local present = state.nodes.brief(db, planned.FromNodeID) and state.nodes.brief(db, planned.ToNodeID)
    if not (alloc and idle and present and state.allocs.is_live(alloc)) then
      -- It names no job, since the caller may not be allowed to read it.
      local problem = "a copy on node %q changed while the rebalance was planned; try again"
      return nil, problem:format(planned.FromNodeName), 409
    end
    begun[position] = moves.new(db, alloc, planned.Cause, planned.ToNodeID)
    moves.begin(db, begun[position])
    local node = request.MarkIneligible and state.nodes.get(db, alloc.NodeID)
    if node and node.SchedulingEligibility == "eligible" then
      node.SchedulingEligibility = "ineligible"
      state.nodes.note(db, node, "Node marked as ineligible for scheduling")
      state.nodes.save(db, node)
    end
  end
  return { Moves = begun }
end

return rebalance
