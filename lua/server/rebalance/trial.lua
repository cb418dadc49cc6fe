--- Tries moves out on the placer, in writes that are undone. A copy that is to move keeps its room meanwhile,
--- as it will, so the moves that are found fit in any order.
local moves = require("server.state.moves")
local place = require("core.place")
local policy = require("policies.rebalance")
local resources = require("server.resources")
local state = require("server.state")
local tables = require("util.tables")

--- The work of a whole trial, and of the slice for which the writer does nothing else. A unit is about a microsecond.
local BUDGET, SLICE = 2000000, 10000
local COST_OF_RUN, COST_OF_ALLOC = 100, 10

---@class rebalance.Job
---@field head table
---@field allocs table[] the live ones
---@field groups table<string, rebalance.Group>
---@field names string[] of the groups, in order
---@field residents table<string, integer> by node

---@class rebalance.Group
---@field job rebalance.Job
---@field definition table
---@field ask table
---@field screens core.PlaceQuota[]
---@field residents table<string, integer> by node
---@field obstacle string? why none of its copies may move

---@class rebalance.Trial
---@field db server.Db of the present slice
---@field result table a Rebalance
---@field limit integer of moves
---@field package ratings table<string, table>
---@field package jobs table<string, rebalance.Job|false>
---@field package claims table<rebalance.Option, true?> of the moves so far
---@field package spent integer
---@field package pause_at integer
local Trial = { MOST_MOVES = 1000 }
Trial.__index = Trial

---@param db server.Db
---@param request table with `Limit` and `Ratings`
---@return rebalance.Trial
function Trial.new(db, request)
  return setmetatable({
    db = db,
    result = { Moves = {}, Obstacles = {} },
    limit = request.Limit,
    ratings = request.Ratings or {},
    jobs = {},
    claims = {},
    spent = 0,
    pause_at = 0,
  }, Trial)
end

--- Begins a slice, in which the moves so far have their room again.
---@param db server.Db
function Trial:take_up(db)
  self.db, self.pause_at = db, self.spent + SLICE
  for option in pairs(self.claims) do
    place.claim(db.store, option.node, option.use, true)
  end
end

--- What scripts' ratings of a group are found under.
---@param namespace string
---@param job string
---@param group string
---@return string
function Trial.rating_key(namespace, job, group)
  return table.concat({ namespace, job, group }, "\0")
end

--- Whether to go on looking; the result says if not. The slice may end here, and the cluster change.
---@return boolean
function Trial:proceed()
  self.result.Truncated = self.result.Truncated or self.spent > BUDGET
  if self.spent > self.pause_at and not self.result.Truncated then
    coroutine.yield()
  end
  return not self.result.Truncated
end

--- Counts the reading of allocations against the budget.
---@param allocs integer
function Trial:charge(allocs)
  self.spent = self.spent + allocs * COST_OF_ALLOC
end

---@param group rebalance.Group
---@param node string
---@param change integer
local function count(group, node, change)
  for _, on in ipairs({ group.residents, group.job.residents }) do
    local copies = (on[node] or 0) + change
    on[node] = copies > 0 and copies or nil
  end
end

---@param namespace string
---@param id string
---@return rebalance.Job? job nil if it has been purged
function Trial:job(namespace, id)
  local db, key = self.db, state.keys.jobs(namespace, id)
  local head = self.jobs[key] == nil and state.jobs.head(db, namespace, id)
  if not head then
    return self.jobs[key] or nil
  end
  local all, definition = state.allocs.of_job(db, namespace, id), state.jobs.decode(db, head)
  local deployment = state.deployments.latest(db, namespace, id)
  local busy = {
    deploying = deployment and state.deployments.is_active(deployment),
    moving = db:has_any(state.keys.open_moves(namespace, id)),
  }
  local job = {
    head = head,
    allocs = tables.filter(all, state.allocs.is_live),
    groups = {},
    names = {},
    residents = {},
  }
  for position, group in ipairs(definition.TaskGroups) do
    local ask, rating =
      resources.ask(definition, group), self.ratings[Trial.rating_key(namespace, id, group.Name)] or {}
    ask.algorithm = state.scheduling.rules(db, ask.pool, head.Type).algorithm
    ask.priority, ask.count, ask.bonus = head.Priority, 1, rating.Bonus
    job.names[position], job.groups[group.Name] =
      group.Name, {
        job = job,
        definition = group,
        ask = ask,
        screens = rating.Screens or {},
        residents = {},
        obstacle = policy.obstacle_of_group(head, group, busy),
      }
  end
  for _, alloc in ipairs(job.allocs) do
    if job.groups[alloc.TaskGroup] then
      count(job.groups[alloc.TaskGroup], alloc.NodeID, 1)
    end
  end
  self.jobs[key] = job
  self:charge(#all)
  return job
end

--- Why a copy may not move.
---@param group rebalance.Group
---@param alloc table
---@return string?
function Trial:obstacle(group, alloc)
  local head = group.job.head
  return group.obstacle
    or policy.obstacle_of_copy(head, alloc, self.db:get(state.keys.draining(alloc.NodeID)) ~= nil)
    or moves.obstacle(self.db, alloc, head, group.definition)
end

---@class rebalance.Option
---@field node string
---@field merit number
---@field use core.PlaceUse

--- Claims room for a copy of the group on the best node that the quotas allow.
---@param group rebalance.Group
---@param preferred string?
---@param quotas core.PlaceQuota[]?
---@return rebalance.Option?
function Trial:claim(group, preferred, quotas)
  local ask = group.ask
  ask.preferred, ask.quotas = preferred, quotas
  ask.group_on, ask.job_on = group.residents, ask.job_constraints and group.job.residents
  self.spent = self.spent + COST_OF_RUN + #group.job.allocs // 4
  local found = place.run(self.db.store, ask)[1]
  if not found then
    return nil
  end
  local ports = {}
  for position, port in ipairs(found.ports) do
    ports[position] =
      { HostIP = port.ip, Value = port.value, IgnoreCollision = ask.ports[position].ignore_collision }
  end
  local cpu = ask.cpu
  for _, units in ipairs(found.units or {}) do
    cpu = cpu + units.cpu
  end
  return {
    node = found.node,
    merit = policy.merit(found.scores),
    use = {
      cpu = cpu,
      memory = ask.memory,
      disk = ask.disk,
      ports = ports,
      units = found.units,
      priority = ask.priority,
    },
  }
end

--- The merit of a node for a copy that holds `use` there, were it placed now. No node is ruled out for
--- this, since an even spread is scored against all the nodes that could be had.
---@param group rebalance.Group
---@param node string
---@param use core.PlaceUse
---@return number? merit nil if the node would not take it
function Trial:merit(group, node, use)
  local store = self.db.store
  place.release(store, node, use)
  local option = self:claim(group, node)
  if option then
    place.release(store, option.node, option.use)
  end
  place.claim(store, node, use, true)
  return option and option.node == node and option.merit or nil
end

--- Finds another node for a copy. If `accepts` takes it, it stays claimed until `undo` is called,
--- which must be in the same slice.
---@param group rebalance.Group
---@param alloc table that is live
---@param allowed core.PlaceQuota?
---@param accepts fun(gain: number?): boolean given the change in merit; nil if the copy's node takes no new work
---@return string? node, function? undo, ("no room"|"refused")? failure
function Trial:relocate(group, alloc, allowed, accepts)
  local db, head = self.db, group.job.head
  count(group, alloc.NodeID, -1)
  local staying = self:merit(group, alloc.NodeID, state.allocs.use(alloc))
    or not place.matches(db.store, alloc.NodeID, group.ask) and -math.huge -- it no longer suits the group
    or nil
  local quotas = { { reason = "runs the copy", nodes = { [alloc.NodeID] = 0 }, others = true }, allowed }
  if group.ask.volumes then
    local owner, planned =
      { Namespace = head.Namespace, JobID = head.ID }, { Name = alloc.TaskGroup, Ask = group.ask }
    local volumes = require("server.volumes").of_group(db, owner, planned)
    tables.extend(quotas, (volumes:quotas({ Name = alloc.Name, Node = "" }, nil, group.residents)))
  end
  local option = self:claim(group, nil, tables.extend(quotas, group.screens))
  local going = option and self:merit(group, option.node, option.use)
  count(group, option and option.node or alloc.NodeID, 1)
  if not option then
    return nil, nil, "no room"
  end
  self.claims[option] = true
  local function undo()
    self.claims[option] = nil
    place.release(db.store, option.node, option.use)
    count(group, option.node, -1)
    count(group, alloc.NodeID, 1)
  end
  if not accepts(staying and (going or option.merit) - staying) then
    undo()
    return nil, nil, "refused"
  end
  return option.node, undo
end

return Trial
