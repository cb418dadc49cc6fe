--- Turns in rolling restarts. A node asks for one when a template has changed, restarts when it has it, and
--- says how that went. The rows are all the state there is, so a new leader goes on where the last one was.
local duration = require("util.duration")
local keys = require("server.state.keys")
local policy = require("policies.order.restarts")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.move")

local turns = {}

local Turn = schema.type("RestartTurn")

--- How often a lost turn is looked at, since its job can change without any of its allocations changing.
local REVIEW = duration.MINUTE

--- How many of a job's turns are read in search of one that waits.
local GLANCE = 32

--- What a node can say, and how that is shown.
turns.DESCRIPTIONS = {
  waiting = "waiting for its turn",
  restarting = "waiting for it to be healthy again",
  unhealthy = "it was not healthy by healthy_deadline",
  done = "",
}

---@param turn table
---@return string
local function key_of(turn)
  return keys.restart_turns(turn.Namespace, turn.JobID, turn.AllocID)
end

--- In the order in which they were asked for.
---@param db server.Db
---@param namespace string
---@param job string
---@return table[]
function turns.of_job(db, namespace, job)
  local found = tables.map(select(2, db:scan(keys.restart_turns(namespace, job))), function(packed)
    return assert(Turn:unpack(packed))
  end)
  table.sort(found, function(a, b)
    return a.CreateIndex < b.CreateIndex or a.CreateIndex == b.CreateIndex and a.AllocID < b.AllocID
  end)
  return found
end

---@param db server.Db
---@param alloc table
---@return table?
function turns.of_alloc(db, alloc)
  return db:get_as(keys.restart_turns(alloc.Namespace, alloc.JobID, alloc.ID), "RestartTurn")
end

---@param db server.Db
---@param turn table
local function save(db, turn)
  turn.ModifyIndex, turn.ModifyTime = db.index, db.now
  db:put(key_of(turn), Turn:pack(turn))
end

--- On the minute, so that setting it twice makes one timer.
---@param db server.Db
---@param turn table
local function review_later(db, turn)
  state.timers.set_for_alloc(db, (db.now // REVIEW + 1) * REVIEW, "restart_turns", turn)
end

--- The groups whose restarts take turns, by name.
---@param db server.Db
---@param namespace string
---@param job string
---@return table<string, table>
local function rolling_groups(db, namespace, job)
  local head, groups = state.jobs.head(db, namespace, job), {}
  for _, group in ipairs(head and not head.Stop and state.jobs.decode(db, head).TaskGroups or {}) do
    groups[group.Name] = group.RollingRestart and group
  end
  return groups
end

---@param db server.Db
---@param turn table
---@param status string
---@param group table?
---@param description string? if not the usual one
local function set_status(db, turn, status, group, description)
  turn.Status, turn.StatusDescription, turn.ReportBy = status, description or turns.DESCRIPTIONS[status], 0
  turn.Holding = policy.holds(status, group)
  if status == "restarting" and group then
    turn.ReportBy = policy.report_by(group, db.now)
    state.timers.set_for_alloc(db, turn.ReportBy, "restart_turns", turn)
  elseif status == "lost" then
    review_later(db, turn)
  end
  save(db, turn)
end

---@param alloc table?
---@return boolean
local function is_reachable(alloc)
  return alloc ~= nil and state.allocs.is_live(alloc) and alloc.ClientStatus ~= "unknown"
end

--- Gives out the turns that are free.
---@param db server.Db
---@param namespace string
---@param job string
---@param groups table<string, table>
local function advance(db, namespace, job, groups)
  local due = policy.due(turns.of_job(db, namespace, job), groups, function(turn)
    return is_reachable(state.allocs.get(db, turn.AllocID))
  end)
  for _, turn in ipairs(due) do
    set_status(db, turn, "restarting", groups[turn.TaskGroup])
  end
end

--- Whether a glance finds another copy of the group waiting, in which case no turn is free. Thousands ask at
--- once, and again each minute, so each must not read the turns of all.
---@param db server.Db
---@param alloc table
---@return boolean
local function has_queue(db, alloc)
  local _, rows = db:scan(keys.restart_turns(alloc.Namespace, alloc.JobID), nil, GLANCE)
  for _, packed in ipairs(rows[GLANCE] and rows or {}) do
    local other = assert(Turn:unpack(packed))
    if other.Status == "waiting" and other.TaskGroup == alloc.TaskGroup then
      return other.AllocID ~= alloc.ID
    end
  end
  return false
end

--- Takes what a node says of an allocation's turn. Saying it again changes nothing.
---@param db server.Db
---@param alloc table
---@param ticket string
---@param status string a key of DESCRIPTIONS
function turns.report(db, alloc, ticket, status)
  local turn, groups = turns.of_alloc(db, alloc), rolling_groups(db, alloc.Namespace, alloc.JobID)
  local held = turn and turn.Holding
  if not state.allocs.is_live(alloc) then
    return
  elseif status == "done" then
    if turn then
      db:delete(key_of(turn))
    end
  elseif not turn or turn.Ticket ~= ticket then
    turn = Turn:copy({
      AllocID = alloc.ID,
      Namespace = alloc.Namespace,
      JobID = alloc.JobID,
      TaskGroup = alloc.TaskGroup,
      Name = alloc.Name,
      NodeID = alloc.NodeID,
      Ticket = ticket,
      CreateIndex = db.index,
      CreateTime = db.now,
    })
    set_status(db, turn, status, groups[alloc.TaskGroup])
  elseif status ~= turn.Status and (status ~= "waiting" or turn.Status ~= "restarting") then
    set_status(db, turn, status, groups[alloc.TaskGroup])
  end
  if held or status ~= "waiting" or not has_queue(db, alloc) then
    advance(db, alloc.Namespace, alloc.JobID, groups)
  end
end

--- Whether the group has made up for a copy that went while it held a turn.
---@param db server.Db
---@param turn table
---@param alloc table? that copy
---@param group table
---@return boolean
local function is_made_up_for(db, turn, alloc, group)
  return policy.is_made_up_for({
    turn = turn,
    failed = alloc ~= nil and alloc.ClientStatus == "failed",
    system = assert(state.jobs.head(db, turn.Namespace, turn.JobID)).Type == "system",
    group = group,
    others = tables.filter(state.allocs.of_job(db, turn.Namespace, turn.JobID), is_reachable),
  })
end

--- Brings a job's turns in step with its allocations.
---@param db server.Db
---@param namespace string
---@param job string
function turns.follow(db, namespace, job)
  local groups = rolling_groups(db, namespace, job)
  for _, turn in ipairs(turns.of_job(db, namespace, job)) do
    local alloc, group = state.allocs.get(db, turn.AllocID), groups[turn.TaskGroup]
    local pauses = turn.Holding and policy.holds("lost", group)
    if is_reachable(alloc) then
      if turn.Status == "lost" then
        set_status(db, turn, "restarting", group)
      elseif turn.Holding and not policy.holds(turn.Status, group) then
        turn.Holding = false -- the job has been changed, and no longer pauses
        save(db, turn)
      end
    elseif not pauses or is_made_up_for(db, turn, alloc, group) then
      db:delete(key_of(turn))
    elseif turn.Status ~= "lost" then
      set_status(
        db,
        turn,
        "lost",
        group,
        "it has ended or is out of touch; waiting for a healthy replacement"
      )
    end
  end
  advance(db, namespace, job, groups)
end

--- Passes on the turns that unhealthy and lost copies hold.
---@param db server.Db
---@param namespace string
---@param job string
---@return integer passed
function turns.resume(db, namespace, job)
  local passed = 0
  for _, turn in ipairs(turns.of_job(db, namespace, job)) do
    if turn.Holding and turn.Status ~= "restarting" then
      passed, turn.Holding = passed + 1, false
      save(db, turn)
    end
  end
  turns.follow(db, namespace, job)
  return passed
end

---@param db server.Db
---@param id string
function turns.on_timer(db, id)
  local key = state.timers.alloc_key(keys.restart_turns, id)
  local turn = db:get_as(key, "RestartTurn")
  if not turn then
    return
  elseif turn.Status == "restarting" and turn.ReportBy > 0 and turn.ReportBy <= db.now then
    local group = rolling_groups(db, turn.Namespace, turn.JobID)[turn.TaskGroup]
    set_status(db, turn, "unhealthy", group, "its node has not said how the restart went")
  end
  turns.follow(db, turn.Namespace, turn.JobID)
  if turn.Status == "lost" and db:get(key) then
    review_later(db, turn)
  end
end

return turns
