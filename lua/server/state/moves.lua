--- The record of moves with no dip. Drains and rebalances open them, `policies.reconcile.moves` starts and
--- stops the copies, and this follows what becomes of those.
local duration = require("util.duration")
local keys = require("server.state.keys")
local overlap = require("policies.reconcile.overlap")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.move")

local moves = {}

local Move = schema.type("Move")
local OPEN = tables.set({ "waiting", "starting" })

--- The pause after a replacement that was not healthy doubles from the first to the second.
local FIRST_PAUSE, LONGEST_PAUSE = 15 * duration.SECOND, 8 * duration.MINUTE

---@param db server.Db
---@param alloc table
---@return table? move its latest, open or not
function moves.of_alloc(db, alloc)
  return db:get_as(keys.moves(alloc.Namespace, alloc.JobID, alloc.ID), "Move")
end

--- The open moves of a job; with no job, of the cluster.
---@param db server.Db
---@param ... string the namespace and the job
---@return table[]
function moves.open(db, ...)
  return tables.map(db:scan(keys.open_moves(...)), function(key)
    return db:get_as(keys.moves() .. key:sub(2), "Move")
  end)
end

--- A job's open moves, by the IDs of the allocations that are to leave.
---@param db server.Db
---@param namespace string
---@param job string
---@return table<string, table>
function moves.by_alloc(db, namespace, job)
  local found = {}
  for _, move in ipairs(moves.open(db, namespace, job)) do
    found[move.AllocID] = move
  end
  return found
end

---@param db server.Db
---@param move table
---@param status string
---@param description string
local function save(db, move, status, description)
  local path = keys.moves(move.Namespace, move.JobID, move.AllocID):sub(2)
  move.Status, move.StatusDescription = status, description
  if Move:pack(move) == db:get(keys.moves() .. path) then
    return
  end
  move.ModifyIndex, move.ModifyTime = db.index, db.now
  db:put(keys.moves() .. path, Move:pack(move))
  if OPEN[status] then
    db:put(keys.open_moves() .. path, "")
  else
    db:delete(keys.open_moves() .. path)
    state.timers.set_for_alloc(db, db.now + db.settings.gc.eval, "moves", move)
  end
end

--- Has the scheduler take the next step. One write makes one evaluation.
---@param db server.Db
---@param move table
local function evaluate(db, move)
  local name, head =
    "move " .. keys.jobs(move.Namespace, move.JobID), state.jobs.head(db, move.Namespace, move.JobID)
  if head and not db.edits[name] then
    db.edits[name] = state.evals.create(db, head, move.Cause == "drain" and "node-drain" or "rebalance")
  end
end

--- A move that is not stored yet.
---@param db server.Db
---@param alloc table
---@param cause string
---@param target string? the ID of the node that it is to go to
---@return table
function moves.new(db, alloc, cause, target)
  return Move:copy({
    AllocID = alloc.ID,
    Namespace = alloc.Namespace,
    JobID = alloc.JobID,
    TaskGroup = alloc.TaskGroup,
    Name = alloc.Name,
    Cause = cause,
    FromNodeID = alloc.NodeID,
    FromNodeName = state.nodes.name(db, alloc.NodeID),
    ToNodeID = target,
    ToNodeName = target and state.nodes.name(db, target),
    Status = "planned",
    CreateIndex = db.index,
    CreateTime = db.now,
  })
end

---@param db server.Db
---@param move table from `new`
function moves.begin(db, move)
  save(db, move, "waiting", "waiting for the scheduler")
  evaluate(db, move)
end

--- Why an allocation cannot have its replacement beside it, by the job as it is and as the allocation runs it.
---@param db server.Db
---@param alloc table
---@param head table of its job
---@param group table in that version
---@return string?
function moves.obstacle(db, alloc, head, group)
  local own = alloc.JobIndex ~= head.JobModifyIndex
    and tables.find(state.allocs.job_version(db, alloc).TaskGroups, "Name", group.Name)
  return overlap.obstacle(group)
    or own and overlap.obstacle(own)
    or (alloc.DeploymentStatus or {}).Canary and "it is a canary"
    or nil
end

---@param db server.Db
---@param move table
---@param obstacle string
local function refuse(db, move, obstacle)
  local sequel = move.Cause == "drain" and "it stops before its replacement starts" or "it stays"
  save(db, move, "refused", ("%s, and cannot overlap, since %s"):format(sequel, obstacle))
end

--- Takes on those of a group's allocations on draining nodes that are to overlap, and can.
---@param db server.Db
---@param head table
---@param group table
---@param allocs table[]
---@return table[] others to be stopped first, at the drain's pace
---@return table[] needless replacements, which leave at once
function moves.drain(db, head, group, allocs)
  local others, needless, open, replacing = {}, {}, {}, {}
  for _, move in ipairs(moves.open(db, head.Namespace, head.ID)) do
    open[move.AllocID], replacing[move.ReplacementID] = move, true
  end
  for _, alloc in ipairs(allocs) do
    local move = open[alloc.ID]
    if replacing[alloc.ID] then
      needless[#needless + 1] = alloc
    elseif db:get(keys.draining(alloc.NodeID)) == "" and not (group.Overlap or {}).Enabled then
      others[#others + 1] = alloc
    elseif move then
      move.Cause = "drain"
      save(db, move, move.Status, move.StatusDescription)
    else
      local obstacle, last = moves.obstacle(db, alloc, head, group), moves.of_alloc(db, alloc)
      others[#others + 1] = obstacle and alloc or nil
      if not obstacle then
        moves.begin(db, moves.new(db, alloc, "drain"))
      elseif not (last and last.Status == "refused" and last.Cause == "drain") then
        refuse(db, moves.new(db, alloc, "drain"), obstacle)
      end
    end
  end
  return others, needless
end

--- Stops a replacement that will not take over, so that it is neither kept nor rescheduled.
---@param db server.Db
---@param new table?
---@param reason string
local function dismiss(db, new, reason)
  if new and new.DesiredStatus == "run" then
    state.allocs.update(db, new, { DesiredStatus = "stop", DesiredDescription = reason }, true)
  end
end

--- Ends an open move, and stops its replacement.
---@param db server.Db
---@param move table
---@param reason string
function moves.cancel(db, move, reason)
  local old = state.allocs.get(db, move.AllocID)
  dismiss(
    db,
    state.allocs.get(db, move.ReplacementID),
    "alloc is no longer needed, since its move was canceled"
  )
  if old then
    state.allocs.update(db, old, {}, true) -- so that a plan that would stop it is stale
  end
  move.ReplacementID = ""
  save(db, move, "canceled", reason)
  evaluate(db, move)
end

--- Cancels the moves of a drain that is called off.
---@param db server.Db
---@param node string
function moves.cancel_drain(db, node)
  for _, move in ipairs(moves.open(db)) do
    if move.FromNodeID == node and move.Cause == "drain" then
      moves.cancel(db, move, "the drain was canceled")
    end
  end
end

--- Stores what the reconciler says of the moves that it has not started.
---@param db server.Db
---@param plan table
function moves.note(db, plan)
  for _, said in ipairs(plan.Moves) do
    local move = db:get_as(keys.moves(plan.Namespace, plan.JobID, said.ID), "Move")
    if move and move.Status == "waiting" and said.Refused then
      refuse(db, move, said.Reason)
      state.drains.advance(db, move.FromNodeID)
    elseif move and move.Status == "waiting" then
      save(db, move, "waiting", said.Reason)
    end
  end
end

--- Notes a replacement that has been placed.
---@param db server.Db
---@param move table
---@param id string
---@param node string
function moves.started(db, move, id, node)
  move.ReplacementID, move.ToNodeID, move.ToNodeName = id, node, state.nodes.name(db, node)
  save(db, move, "starting", "waiting for its replacement to be healthy")
end

--- Notes a replacement that found no node.
---@param db server.Db
---@param move table
---@param over_quota boolean
function moves.found_no_room(db, move, over_quota)
  if move.Cause == "drain" then
    local place = over_quota and "its namespace's quota to have" or "a node with"
    return save(db, move, "waiting", ("waiting for %s room for its replacement"):format(place))
  end
  save(
    db,
    move,
    "failed",
    over_quota and "its namespace's quota has no room for a replacement"
      or "the chosen node can no longer take it"
  )
  evaluate(db, move)
end

---@param db server.Db
---@param move table
---@param old table? that has stopped
---@param new table?
local function conclude(db, move, old, new)
  if old and new and state.allocs.is_live(new) then
    -- Only now, since a node holds an allocation back until its previous one has ended.
    state.allocs.update(db, new, { PreviousAllocation = old.ID })
    state.allocs.update(db, old, { NextAllocation = new.ID })
    local proven = (new.DeploymentStatus or {}).Healthy
    return save(db, move, "complete", proven and "" or "it stopped before its replacement was healthy")
  end
  move.ReplacementID = ""
  local forced = old and old.DesiredTransition.Migrate
  save(db, move, "canceled", forced and "it had to stop with no replacement beside it" or "it has stopped")
end

--- A drain tries again. A rebalance is not worth more failures, so the rest of it is called off.
---@param db server.Db
---@param move table
---@param new table? its replacement, which has failed or been stopped
---@param open table[] all of the job's moves
local function lose_replacement(db, move, new, open)
  local faulty = new and (new.DesiredStatus == "run" or (new.DeploymentStatus or {}).Healthy == false)
  local fault = ("its replacement %s did not become healthy"):format(move.ReplacementID:sub(1, 8))
  move.ReplacementID = ""
  dismiss(db, new, "alloc has failed, so the one that it was to replace stays")
  if not faulty then
    return save(db, move, "waiting", "waiting for the scheduler")
  end
  move.Failures = move.Failures + 1
  if move.Cause == "drain" then
    move.RetryAt = db.now + math.min(FIRST_PAUSE << math.min(move.Failures - 1, 16), LONGEST_PAUSE)
    state.timers.set_for_alloc(db, move.RetryAt, "moves", move)
    return save(db, move, "waiting", "waiting to try again, since " .. fault)
  end
  save(db, move, "failed", fault)
  for _, other in ipairs(open) do
    if other.Status == "waiting" and other.Cause ~= "drain" and other.TaskGroup == move.TaskGroup then
      moves.cancel(db, other, ("the move of %s failed"):format(move.Name))
    end
  end
end

--- Brings a job's moves in step with its allocations.
---@param db server.Db
---@param namespace string
---@param job string
function moves.follow(db, namespace, job)
  local open = moves.open(db, namespace, job)
  for _, move in ipairs(open) do
    local old, new = state.allocs.get(db, move.AllocID), state.allocs.get(db, move.ReplacementID)
    local news = OPEN[move.Status]
    if news and not (old and state.allocs.is_live(old)) then
      conclude(db, move, old, new)
    elseif move.Status == "starting" and not (new and state.allocs.is_live(new)) then
      lose_replacement(db, move, new, open)
    else
      news = new and (new.DeploymentStatus or {}).Healthy ~= nil
    end
    if news then
      evaluate(db, move)
    end
  end
end

--- A move's pause is over, or it ended long enough ago to be forgotten.
---@param db server.Db
---@param id string
function moves.on_timer(db, id)
  local key = state.timers.alloc_key(keys.moves, id)
  local move = db:get_as(key, "Move")
  if move and move.Status == "waiting" then
    evaluate(db, move)
  elseif move and not OPEN[move.Status] and move.ModifyTime + db.settings.gc.eval <= db.now then
    db:delete(key)
  end
end

return moves
