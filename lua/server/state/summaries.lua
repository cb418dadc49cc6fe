--- Each job's count of allocations by status, and the job's own status, which follows from it.
local jobs = require("server.state.jobs")
local keys = require("server.state.keys")
local schema = require("schema")

---@class state.summaries
local summaries = {}

schema.record("StoredSummary", {
  { embed = "JobSummary" },
  { "Live", "int", doc = "Allocations that are meant to run and have not ended." },
  { "Hold", "string", doc = "The State of the job's JobHold, if it has one." },
})

local Summary = schema.type("StoredSummary")

local COUNTERS = {
  pending = "Starting",
  running = "Running",
  unknown = "Unknown",
  complete = "Complete",
  failed = "Failed",
  lost = "Lost",
}
local CHILD_COUNTERS = { pending = "Pending", running = "Running", dead = "Dead" }
local PASSING = { pending = true, running = true, unknown = true }

---@param db server.Db
---@param head table
---@param summary table
---@return string
local function status_of(db, head, summary)
  if summary.Hold == "dependencies" or summary.Hold == "queued" then
    return "pending"
  elseif jobs.is_parent(head) or head.Type == "system" then
    return head.Stop and "dead" or "running"
  elseif summary.Live > 0 then
    return "running"
  end
  return not head.Stop and db:has_any(keys.open_evals(head.Namespace, head.ID)) and "pending" or "dead"
end

---@param db server.Db
---@param summary table
local function save(db, summary)
  local head = jobs.head(db, summary.Namespace, summary.JobID)
  if not head then
    return
  end
  local key, status = keys.summaries(summary.Namespace, summary.JobID), status_of(db, head, summary)
  if status == "dead" and summary.Hold == "released" then
    require("server.state.holds").wind_up(db, summary)
  end
  jobs.tell_dependents(db, summary.Namespace, summary.JobID)
  if Summary:pack(summary) ~= db:get(key) then
    summary.ModifyIndex = db.index
    db:put(key, Summary:pack(summary))
  end
  if status ~= head.Status then
    head.Status = status
    jobs.save_head(db, head)
  end
end

--- The summary to change; nil if the job is gone. The job's status is brought up to date with it.
---@param db server.Db
---@param namespace string
---@param id string
---@param fresh table? what to start from if there is none
---@return table?
function summaries.edit(db, namespace, id, fresh)
  local key = keys.summaries(namespace, id)
  return db.edits[key]
    or db:edit(key, function()
      return db:get_as(key, "StoredSummary") or fresh
    end, save)
end

---@param db server.Db
---@param head table
---@param groups { Name: string }[]?
function summaries.add_groups(db, head, groups)
  local fresh =
    { JobID = head.ID, Namespace = head.Namespace, CreateIndex = db.index, Live = 0, Summary = {} }
  local summary = assert(summaries.edit(db, head.Namespace, head.ID, fresh))
  for _, group in ipairs(groups or {}) do
    summary.Summary[group.Name] = summary.Summary[group.Name] or schema.type("TaskGroupSummary"):copy({})
  end
end

--- Counts allocations that have changed status.
---@param db server.Db
---@param alloc table which says whose they are
---@param from string? their ClientStatus before; nil if they are new
---@param to string
---@param live integer the change in the number of live ones
---@param count integer?
function summaries.count(db, alloc, from, to, live, count)
  local summary = summaries.edit(db, alloc.Namespace, alloc.JobID)
  if not summary or summary.CreateIndex ~= alloc.JobCreateIndex then
    return -- they belong to a job of the same name that was purged
  end
  summary.Live = summary.Live + live
  local group = summary.Summary[alloc.TaskGroup]
  if from ~= to then
    group[COUNTERS[to]] = group[COUNTERS[to]] + (count or 1)
    if PASSING[from] then
      group[COUNTERS[from]] = group[COUNTERS[from]] - (count or 1)
    end
  end
end

--- Counts again from what is stored. Allocations and children that have been collected no longer count.
---@param db server.Db
---@param head table
function summaries.recount(db, head)
  local summary, state = assert(summaries.edit(db, head.Namespace, head.ID)), require("server.state")
  summary.Live, summary.Children = 0, schema.type("JobChildrenSummary"):copy({})
  for name, counts in pairs(summary.Summary) do
    summary.Summary[name] = schema.type("TaskGroupSummary"):copy({ Queued = counts.Queued })
  end
  for _, alloc in ipairs(state.allocs.of_job(db, head.Namespace, head.ID)) do
    summaries.count(db, alloc, nil, alloc.ClientStatus, state.allocs.is_live(alloc) and 1 or 0)
  end
  for _, child in ipairs(state.children.of(db, head)) do
    summaries.count_child(db, child, nil, child.Status)
  end
end

--- Counts a launched job's change of status in its parent's summary.
---@param db server.Db
---@param child table its head
---@param from string? nil if it is new
---@param to string
function summaries.count_child(db, child, from, to)
  local summary = summaries.edit(db, child.Namespace, child.ParentID)
  -- An older child belongs to a job of the same name that was purged.
  if summary and summary.CreateIndex <= child.CreateIndex then
    local counts = summary.Children or schema.type("JobChildrenSummary"):copy({})
    summary.Children, counts[CHILD_COUNTERS[to]] = counts, counts[CHILD_COUNTERS[to]] + 1
    if from then
      counts[CHILD_COUNTERS[from]] = counts[CHILD_COUNTERS[from]] - 1
    end
  end
end

return summaries
