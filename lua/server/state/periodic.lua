--- Periodic jobs. A launch and the timer for the next are one write, so no change of leader repeats or
--- drops one. Launches that fall due while there is no leader become a single late one.
local codec = require("core.codec")
local duration = require("util.duration")
local keys = require("server.state.keys")
local state = require("server.state")
local logger = require("log").named("server.periodic")

---@class state.periodic
local periodic = {}

local INFIX = "/periodic-"

--- The longest ID that leaves room for those of the children.
periodic.MOST_ID = require("server.state.jobs").MOST_ID - #INFIX - #"4102444800"

--- The job's timetable, if it is in force. That of a parameterized job is for the jobs dispatched from it.
---@param db server.Db
---@param head table
---@return table? PeriodicConfig
function periodic.in_force(db, head)
  local config = not head.Stop and not head.ParameterizedJob and state.jobs.field(db, head, "Periodic")
  return config and config.Enabled and config or nil
end

---@param db server.Db
---@param head table
---@param at integer
local function wake_at(db, head, at)
  state.timers.set(db, at, "periodic", head.Namespace .. "/" .. head.ID)
end

--- Sets the next launch by the job's current version.
---@param db server.Db
---@param head table
function periodic.schedule(db, head)
  local key, config = keys.next_launches(head.Namespace, head.ID), periodic.in_force(db, head)
  local at, problem
  if config then
    at, problem = require("jobspec.timetable").next(config, db.now)
  end
  if at then
    db:put(key, keys.number(at))
    return wake_at(db, head, at)
  end
  db:delete(key)
  if problem then
    -- The leader that took the job had its time zone, and the next may again.
    logger:error(
      "cannot find a job's next launch",
      "namespace",
      head.Namespace,
      "job",
      head.ID,
      "error",
      problem
    )
    wake_at(db, head, db.now + duration.MINUTE)
  end
end

---@param db server.Db
---@param head table
---@param at integer the time that names the child
---@return string eval_id
function periodic.launch(db, head, at)
  local second = at // duration.SECOND
  -- A forced launch may have taken the name.
  while state.jobs.head(db, head.Namespace, head.ID .. INFIX .. second) do
    second = second + 1
  end
  local changes = { Periodic = codec.null, DispatchIdempotencyToken = "" }
  return assert(state.children.launch(db, head, head.ID .. INFIX .. second, changes, "periodic-job"))
end

---@param db server.Db
---@param name string
function periodic.on_timer(db, name)
  local head = state.jobs.head(db, name:match("^([^/]*)/(.*)$"))
  local config = head and periodic.in_force(db, head)
  if not head or not config then
    return
  end
  local due = db:get(keys.next_launches(head.Namespace, head.ID))
  if due and tonumber(due, 16) > db.now then
    return
  elseif due and config.ProhibitOverlap and state.children.any_open(db, head.Namespace, head.ID .. INFIX) then
    logger:debug("skipping a launch: the last has not ended", "namespace", head.Namespace, "job", head.ID)
  elseif due then
    periodic.launch(db, head, tonumber(due, 16))
  end
  periodic.schedule(db, head)
end

return periodic
