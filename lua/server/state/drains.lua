--- Emptying nodes. Services leave at the pace of their `migrate` block, batch work is waited for,
--- and system jobs go last; at the deadline everything goes. Nothing polls: each change to an
--- allocation takes the next step.
local keys = require("server.state.keys")
local state = require("server.state")
local tables = require("util.tables")

---@class state.drains
local drains = {}

--- The row of a draining node holds this, or nothing.
local OVERLAPS = "overlap"

--- What follows a job's allocations while the job has rows in a table, and is not loaded until then.
local FOLLOWERS =
  { [keys.open_moves()] = "server.state.moves", [keys.restart_turns()] = "server.state.restart_turns" }

---@return true
local function always()
  return true
end

--- Runs `step` when the write ends, once however often it is asked for.
---@param db server.Db
---@param name string
---@param step fun()
local function later(db, name, step)
  db:edit(name, always, step)
end

---@param db server.Db
---@param allocs table[]
local function move(db, allocs)
  local evaluated = {}
  for _, alloc in ipairs(allocs) do
    local job = keys.jobs(alloc.Namespace, alloc.JobID)
    if state.allocs.is_live(alloc) and not alloc.DesiredTransition.Migrate then
      state.allocs.request(
        db,
        alloc,
        { Migrate = true, MigrateDisablePlacement = alloc.JobType:find("batch") and true }
      )
      evaluated[job] = evaluated[job] or state.evals.create(db, state.allocs.job_of(db, alloc), "node-drain")
    end
  end
end

--- CSI plugins leave last, since the others need them to give up their volumes.
---@param db server.Db
---@param alloc table
---@return boolean
local function is_plugin(db, alloc)
  return db:get(keys.csi_jobs(alloc.Namespace, alloc.JobID)) ~= nil
    and require("server.state.csi_plugins").is_run_by(db, alloc)
end

--- Moves as many of a service job's allocations off draining nodes as leaves each group with all but
--- `max_parallel` of its count.
---@param db server.Db
---@param namespace string
---@param id string
local function advance_job(db, namespace, id)
  later(db, "drain " .. keys.jobs(namespace, id), function()
    local overlapping = false
    local steady, leaving, head = {}, {}, state.jobs.head(db, namespace, id)
    for _, alloc in ipairs(head and state.allocs.of_job(db, namespace, id) or {}) do
      if
        state.allocs.is_live(alloc)
        and not alloc.DesiredTransition.Migrate
        and alloc.ClientStatus ~= "unknown"
      then
        local judged = (alloc.DeploymentStatus or {}).Healthy ~= nil
        steady[alloc.TaskGroup] = (steady[alloc.TaskGroup] or 0) + (judged and 1 or 0)
        local drain = db:get(keys.draining(alloc.NodeID))
        if drain and not is_plugin(db, alloc) then
          overlapping = overlapping or drain == OVERLAPS
          leaving[alloc.TaskGroup] = tables.extend(leaving[alloc.TaskGroup] or {}, { alloc })
        end
      end
    end
    if not next(leaving) then
      db:delete(keys.draining_jobs(namespace, id))
    elseif not db:get(keys.draining_jobs(namespace, id)) then
      db:put(keys.draining_jobs(namespace, id), "")
    end
    local moving = {}
    for _, group in ipairs(head and next(leaving) and state.jobs.decode(db, head).TaskGroups or {}) do
      local allocs = leaving[group.Name] or {}
      if allocs[1] and (overlapping or group.Overlap) then
        local needless
        allocs, needless = require("server.state.moves").drain(db, assert(head), group, allocs)
        tables.extend(moving, needless)
      end
      local spare = (steady[group.Name] or 0)
        - (group.Count - (group.Migrate and group.Migrate.MaxParallel or 1))
      table.move(allocs, 1, math.min(spare, #allocs), #moving + 1, moving)
    end
    move(db, moving)
  end)
end

---@param db server.Db
---@param node table
---@param status string
---@param message string
---@param details table<string, string>?
---@return string[] eval_ids
local function conclude(db, node, status, message, details)
  node.DrainStrategy, node.LastDrain.Status, node.LastDrain.UpdatedAt = nil, status, db.now
  db:delete(keys.draining(node.ID))
  if status == "canceled" and db:has_any(keys.open_moves()) then
    require("server.state.moves").cancel_drain(db, node.ID)
  end
  state.nodes.note(
    db,
    node,
    { Message = message, Subsystem = "Drain", Details = details, Timestamp = db.now }
  )
  return state.nodes.save(db, node)
end

--- Takes the next step of a node's drain, if it has one.
---@param db server.Db
---@param id string
---@param routine boolean? only an allocation has ended; jobs that wait are moved on by their own
function drains.advance(db, id, routine)
  later(db, (routine and "routine drain " or "drain ") .. id, function()
    local node = db:get(keys.draining(id)) and state.nodes.get(db, id)
    if not node then
      return
    end
    local strategy, ordinary, system, plugins = node.DrainStrategy, {}, {}, {}
    for _, alloc in ipairs(state.allocs.of_node(db, id)) do
      local is_system = alloc.JobType == "system"
      if not state.allocs.has_ended(alloc) and not (is_system and strategy.IgnoreSystemJobs) then
        table.insert(is_plugin(db, alloc) and plugins or is_system and system or ordinary, alloc)
      end
    end
    local overdue = strategy.ForceDeadline > 0 and strategy.ForceDeadline <= db.now
    local forced = overdue or node.Status == "down"
    if ordinary[1] and not forced then
      for _, alloc in ipairs(ordinary) do
        local seen_to = routine
          and (alloc.DesiredTransition.Migrate or db:get(keys.draining_jobs(alloc.Namespace, alloc.JobID)))
        if alloc.JobType == "service" and not seen_to then
          advance_job(db, alloc.Namespace, alloc.JobID)
        end
      end
      return
    elseif plugins[1] and not forced and db:has_any(keys.csi_node_claims(id)) then
      return move(db, system)
    elseif node.ModifyIndex == db.index then
      -- Nomad's monitor waits for a change after the write that began the drain, so it ends in another.
      return state.timers.set(db, db.now, "drains", id)
    end
    local left = tables.extend(tables.extend(ordinary, system), plugins)
    conclude(
      db,
      node,
      "complete",
      "Node drain complete",
      overdue and left[1] and { deadline_reached = "true" } or nil
    )
    move(db, left)
  end)
end

drains.on_timer = drains.advance

--- The tables in FOLLOWERS that have rows, so that a write asks once for all its allocations.
---@param db server.Db
---@return string[] prefixes
local function followed(db)
  local found = db.edits.followed
  if not found then
    found = {}
    for prefix in pairs(FOLLOWERS) do
      found[#found + 1] = db:has_any(prefix) and prefix or nil
    end
    db.edits.followed = found
  end
  return found
end

--- Called when an allocation has ended, has been stopped, or has been judged.
---@param db server.Db
---@param alloc table
function drains.notice(db, alloc)
  for _, prefix in ipairs(followed(db)) do
    local rows = prefix .. keys.jobs(alloc.Namespace, alloc.JobID):sub(2)
    if db:has_any(rows) then
      later(db, "follow " .. rows, function()
        require(FOLLOWERS[prefix]).follow(db, alloc.Namespace, alloc.JobID)
      end)
    end
  end
  if db:has_any(keys.draining()) then
    local concerned = db:get(keys.draining(alloc.NodeID))
      or db:get(keys.draining_jobs(alloc.Namespace, alloc.JobID))
    if alloc.JobType == "service" and concerned then
      advance_job(db, alloc.Namespace, alloc.JobID)
    end
    if state.allocs.has_ended(alloc) then
      drains.advance(db, alloc.NodeID, true)
    end
  end
end

---@param db server.Db
---@param node table
---@param spec table? a DrainSpec; nil ends the drain
---@param mark_eligible boolean
---@param meta table<string, string>?
---@return string[] eval_ids
function drains.set(db, node, spec, mark_eligible, meta)
  local current = node.DrainStrategy
  if current then
    node.LastDrain.Meta = meta or node.LastDrain.Meta
  end
  if not spec then
    node.SchedulingEligibility = mark_eligible and "eligible" or node.SchedulingEligibility
    return current and conclude(db, node, "canceled", "Node drain disabled") or state.nodes.save(db, node)
  end

  local deadline = spec.Deadline ~= 0
      and db.now + math.min(math.max(spec.Deadline, 0), math.maxinteger - db.now)
    or 0
  node.SchedulingEligibility = "ineligible"
  node.DrainStrategy =
    tables.merge(spec, { ForceDeadline = deadline, StartedAt = current and current.StartedAt or db.now })
  node.LastDrain = current and node.LastDrain or { StartedAt = db.now, Status = "draining", Meta = meta }
  node.LastDrain.UpdatedAt = db.now
  local message = current and "Node drain strategy updated" or "Node drain strategy set"
  state.nodes.note(db, node, { Message = message, Subsystem = "Drain", Timestamp = db.now })
  db:put(keys.draining(node.ID), spec.Overlap and OVERLAPS or "")
  if deadline > db.now then
    state.timers.set(db, deadline, "drains", node.ID)
  end
  drains.advance(db, node.ID)
  return state.nodes.save(db, node)
end

return drains
