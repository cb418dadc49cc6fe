--- What jobs wait for. A job that is waited for has one row of verdicts, and its dependents are looked at again
--- only when those change, a slice in each write.
local keys = require("server.state.keys")
local policy = require("policies.order.dependency")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.queue")

---@class state.dependencies
local dependencies = {}

local MOST_AT_ONCE, LAUNCHES_AT_ONCE = 100, 200
local PERIODIC = "/periodic-"

schema.record("AwaitedJob", {
  { "Verdicts", "map[DependencyVerdict]", doc = 'By condition, and under "" for the usual one.' },
  { "Stale", "bool", doc = "The job has changed since, and a timer is set." },
  { "Cursor", "bytes", doc = "The key of the next dependent that has not heard of the verdicts." },
  {
    "Unchecked",
    "bytes",
    doc = "The key of the next dispatched job to judge. Those before it are complete.",
  },
})

local Awaited = schema.type("AwaitedJob")

---@param db server.Db
---@param namespace string
---@param id string
---@return boolean
local function is_due(db, namespace, id)
  local at = db:get(keys.next_launches(namespace, id))
  return at ~= nil and tonumber(at, 16) <= (db.now or require("core.sys").now())
end

---@param db server.Db
---@param parent table the head of a periodic job
---@return table? head
local function last_launch(db, parent)
  local _, last = db:scan(keys.jobs(parent.Namespace) .. parent.ID .. PERIODIC, nil, 1, true)
  local head = last[1] and assert(schema.type("JobHead"):unpack(last[1]))
  return head and head.ParentID == parent.ID and head or nil
end

--- The part of a parameterized job's launches that one write judges.
---@class state.LaunchSlice
---@field from string? the key of its first
---@field next string? that of the first beyond it, once all of it has been gone through

--- Goes through the heads of the launches that a parent stands for.
---@param db server.Db
---@param parent table its head
---@param slice state.LaunchSlice
---@return fun(): table?
local function launches_of(db, parent, slice)
  local from, given = slice.from, 0
  return function()
    given = given + 1
    if not parent.ParameterizedJob then
      return given == 1 and last_launch(db, parent) or nil
    end
    local head, key = state.children.first(db, parent, from)
    if db.edits and given > LAUNCHES_AT_ONCE then -- a read gives way as it goes, and a write cannot
      slice.next = key
      return nil
    end
    from = key and key .. "\0"
    return head
  end
end

---@generic T
---@param read fun(): T
---@return fun(): T
local function once(read)
  local value
  return function()
    value = value or read()
    return value
  end
end

---@param db server.Db
---@param head table?
---@param slice state.LaunchSlice?
---@return drover.Upstream?
local function upstream_of(db, head, slice)
  if not head then
    return nil
  end
  slice = slice or {}
  local namespace, id = head.Namespace, head.ID
  return {
    head = head,
    summary = db:get_as(keys.summaries(namespace, id), "StoredSummary")
      or schema.type("StoredSummary"):copy({}),
    hold = db:get_as(keys.holds(namespace, id), "JobHold"),
    due = head.Periodic and is_due(db, namespace, id),
    groups = once(function()
      local packed = assert(state.jobs.version(db, namespace, id, head.JobModifyIndex))
      return assert(schema.type("JobOutline"):unpack(packed)).TaskGroups
    end),
    deployment = function()
      return state.deployments.latest(db, namespace, id)
    end,
    allocations = once(function()
      return state.allocs.of_job(db, namespace, id)
    end),
    launches = function()
      local next_head = launches_of(db, head, slice)
      return function()
        return upstream_of(db, next_head())
      end
    end,
    has_more = function()
      return slice.next ~= nil
    end,
  }
end

--- How a job stands now, whatever is stored about it.
---@param db server.Db
---@param namespace string
---@param id string
---@param condition string
---@return table DependencyVerdict
function dependencies.judge(db, namespace, id, condition)
  return policy.judge(upstream_of(db, state.jobs.head(db, namespace, id)), id, condition)
end

---@param db server.Db
---@param namespace string
---@param id string
---@param at integer
local function wake_at(db, namespace, id, at)
  state.timers.set(db, at, "dependencies", namespace .. "/" .. id)
end

--- Brings the verdicts on a job up to date.
---@param db server.Db
---@param namespace string
---@param id string
---@param awaited table an AwaitedJob
local function refresh(db, namespace, id, awaited)
  local slice = { from = not awaited.Stale and awaited.Unchecked ~= "" and awaited.Unchecked or nil }
  local upstream, before = upstream_of(db, state.jobs.head(db, namespace, id), slice), awaited.Verdicts
  awaited.Stale, awaited.Verdicts = false, { [""] = policy.judge(upstream, id, "") }
  for _, condition in ipairs(policy.CONDITIONS) do
    awaited.Verdicts[condition] = policy.judge(upstream, id, condition)
  end
  awaited.Unchecked = slice.next
  if slice.next then
    wake_at(db, namespace, id, 0)
  end
  if before and not tables.deep_equal(before, awaited.Verdicts) then
    awaited.Cursor = keys.dependents(namespace, id)
    wake_at(db, namespace, id, 0)
  end
  db:put(keys.awaited(namespace, id), Awaited:pack(awaited))
end

--- How each of a job's dependencies stands. A verdict that a write goes by is the stored one, so none is missed.
---@param db server.Db
---@param namespace string
---@param list { Job: string, Condition: string }[]?
---@return table[] statuses, boolean met all of them
function dependencies.examine(db, namespace, list)
  local statuses, met = {}, true
  for position, each in ipairs(list or {}) do
    local awaited = db.edits and db:get_as(keys.awaited(namespace, each.Job), "AwaitedJob")
    if awaited and (awaited.Stale or is_due(db, namespace, each.Job)) then
      refresh(db, namespace, each.Job, awaited)
    end
    local verdict = awaited and awaited.Verdicts[each.Condition]
      or dependencies.judge(db, namespace, each.Job, each.Condition)
    statuses[position] = tables.merge(verdict, { Job = each.Job, Condition = each.Condition })
    met = met and verdict.State == "met"
  end
  return statuses, met
end

--- Has a job told of changes to those that it depends on.
---@param db server.Db
---@param hold table a JobHold
---@param place string orders it among their dependents
function dependencies.watch(db, hold, place)
  for _, each in ipairs(hold.Dependencies) do
    db:put(keys.dependents(hold.Namespace, each.Job, place), hold.JobID)
    if not db:get(keys.awaited(hold.Namespace, each.Job)) then
      refresh(db, hold.Namespace, each.Job, {})
    end
  end
end

---@param db server.Db
---@param hold table
---@param place string
function dependencies.unwatch(db, hold, place)
  for _, each in ipairs(hold.Dependencies) do
    db:delete(keys.dependents(hold.Namespace, each.Job, place))
    if not db:has_any(keys.dependents(hold.Namespace, each.Job)) then
      db:delete(keys.awaited(hold.Namespace, each.Job))
    end
  end
end

--- Says that a job may have changed. It is judged in a write of its own, which sees all of this one.
---@param db server.Db
---@param namespace string
---@param id string
function dependencies.notice(db, namespace, id)
  local awaited = db:get_as(keys.awaited(namespace, id), "AwaitedJob")
  if awaited and not awaited.Stale then
    awaited.Stale = true
    db:put(keys.awaited(namespace, id), Awaited:pack(awaited))
    wake_at(db, namespace, id, 0)
  end
end

---@param db server.Db
---@param name string
function dependencies.on_timer(db, name)
  local namespace, id = name:match("^([^/]*)/(.*)$")
  local awaited = db:get_as(keys.awaited(namespace, id), "AwaitedJob")
  if awaited and (awaited.Stale or (awaited.Unchecked or "") ~= "") then
    refresh(db, namespace, id, awaited)
  end
  if not awaited or (awaited.Cursor or "") == "" then
    return
  end
  local found, ids = db:scan(keys.dependents(namespace, id), awaited.Cursor, MOST_AT_ONCE + 1)
  awaited.Cursor = found[MOST_AT_ONCE + 1]
  db:put(keys.awaited(namespace, id), Awaited:pack(awaited))
  if awaited.Cursor then
    wake_at(db, namespace, id, db.now)
  end
  for position = 1, math.min(#ids, MOST_AT_ONCE) do
    require("server.state.holds").review(db, namespace, ids[position])
  end
end

--- Whether a job's outcome is still to be asked for, so that it must not be collected.
---@param db server.Db
---@param head table
---@return boolean
function dependencies.need(db, head)
  local parent = head.ParentID ~= ""
    and db:get(keys.awaited(head.Namespace, head.ParentID))
    and state.jobs.head(db, head.Namespace, head.ParentID)
  return db:get(keys.awaited(head.Namespace, head.ID)) ~= nil
    or parent and (parent.ParameterizedJob or (last_launch(db, parent) or {}).ID == head.ID)
    or false
end

--- The way by which a job would come to depend on itself. A stopped job is checked when it starts again.
---@param db server.Db
---@param job table that is not stored yet
---@return string[]? ids from the job, back to it
function dependencies.cycle(db, job)
  local reached, reached_from = { job.ID }, {}
  for _, id in ipairs(reached) do
    local head = id ~= job.ID and state.jobs.head(db, job.Namespace, id)
    local list = id == job.ID and job.Dependencies
      or head and not head.Stop and state.jobs.field(db, head, "Dependencies")
    for _, each in ipairs(list or {}) do
      if each.Job == job.ID then
        local way, step = { job.ID }, id
        while step do
          table.insert(way, 1, step)
          step = reached_from[step]
        end
        return way
      elseif not reached_from[each.Job] then
        reached[#reached + 1], reached_from[each.Job] = each.Job, id
      end
    end
  end
end

return dependencies
