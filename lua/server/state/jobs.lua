--- Jobs. Each version is stored once, under its JobModifyIndex, and allocations refer to it. A small
--- head row holds what lists show and what changes without a new version.
local codec = require("core.codec")
local keys = require("server.state.keys")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.job_status")

---@class state.jobs
local jobs = {}

--- Keys are bounded, and a job's ID is part of several.
jobs.MOST_ID = 256

schema.record("JobHead", { { embed = "JobListStub" }, { "Version", "uint" } })
schema.record(
  "JobStanding",
  { { "Status", "string" }, { "ModifyIndex", "uint" }, { "JobModifyIndex", "uint" } }
)
schema.record(
  "TaskOutline",
  { { "ScalingPolicies", "[]any" }, { "CSIPluginConfig", "?TaskCSIPluginConfig" } }
)
schema.record("GroupOutline", {
  { "Name", "string" },
  { "Count", "int" },
  { "Scaling", "any" },
  { "Tasks", "[]TaskOutline" },
})
schema.record("JobOutline", {
  { "ID", "string" },
  { "Namespace", "string" },
  { "Periodic", "any" },
  { "ParameterizedJob", "any" },
  { "Dispatched", "bool" },
  { "Dependencies", "any" },
  { "Queue", "any" },
  { "TaskGroups", "[]GroupOutline" },
})
schema.record("JobVersionOutline", {
  { "Version", "uint" },
  { "Stable", "bool" },
  { "CreateIndex", "uint" },
  { "JobModifyIndex", "uint" },
})

local Job, Head = schema.type("Job"), schema.type("JobHead")

---@param db server.Db
---@param namespace string
---@param id string
---@return table? JobHead
function jobs.head(db, namespace, id)
  return db:get_as(keys.jobs(namespace, id), "JobHead")
end

---@param db server.Db
---@param head table
function jobs.save_head(db, head)
  if head.ParentID ~= "" then
    local old = jobs.head(db, head.Namespace, head.ID)
    state.children.count(db, head, old and old.Status, head.Status)
  end
  head.ModifyIndex = db.index
  db:put(keys.jobs(head.Namespace, head.ID), Head:pack(head))
end

---@param db server.Db
---@param namespace string
---@param id string
---@param job_index integer the version's JobModifyIndex
---@return string? packed
function jobs.version(db, namespace, id, job_index)
  return db:get(keys.job_versions(namespace, id, keys.number(job_index)))
end

--- The current version, for a reply.
---@param db server.Db
---@param head table
---@return any
function jobs.raw(db, head)
  local packed = assert(jobs.version(db, head.Namespace, head.ID, head.JobModifyIndex))
  return codec.raw(packed, { Status = head.Status, ModifyIndex = head.ModifyIndex })
end

--- The same, for a caller that needs nothing else of the head.
---@param db server.Db
---@param namespace string
---@param id string
---@return any job, integer? modify_index
function jobs.current(db, namespace, id)
  local standing = db:get_as(keys.jobs(namespace, id), "JobStanding")
  if standing then
    local packed = assert(jobs.version(db, namespace, id, standing.JobModifyIndex))
    return codec.raw(packed, standing), standing.ModifyIndex
  end
end

---@param db server.Db
---@param head table
---@return table Job
function jobs.decode(db, head)
  return Job:copy(jobs.raw(db, head))
end

--- One field of the current version, without decoding the rest; nil if it is empty.
---@param db server.Db
---@param head table
---@param name string
---@return any
function jobs.field(db, head, name)
  local packed = codec.field(assert(jobs.version(db, head.Namespace, head.ID, head.JobModifyIndex)), name)
  return packed and assert(schema.type(schema.get("Job").by_name[name].type):unpack(packed))
end

--- The versions that the job's history shows, from new to old: the latest few, and those with a tag. Each
--- outline has its `packed` job.
---@param db server.Db
---@param head table
---@return table[]
function jobs.history(db, head)
  local shown, left = state.tags.of(db, head), db.settings.tracked_versions
  local prefix = keys.job_versions(head.Namespace, head.ID)
  for _, key in ipairs((db:scan(prefix, nil, left + #tables.keys(shown), true))) do
    local job_index = tonumber(keys.last_part(key), 16)
    if left > 0 and not shown[job_index] then
      shown[job_index], left = "", left - 1
    end
  end
  local history, indexes = {}, tables.keys(shown)
  for position = #indexes, 1, -1 do
    local packed = assert(jobs.version(db, head.Namespace, head.ID, indexes[position]))
    local version = assert(schema.type("JobVersionOutline"):unpack(packed))
    version.packed = packed
    history[#history + 1] = version.CreateIndex == head.CreateIndex and version or nil
  end
  return history
end

--- The system jobs that are not stopped.
---@param db server.Db
---@return table[] heads
function jobs.system(db)
  local heads = {}
  for position, key in ipairs((db:scan(keys.system_jobs()))) do
    heads[position] = db:get_as(keys.jobs() .. key:sub(2), "JobHead")
  end
  return heads
end

--- Whether any job is not dead.
---@param db server.Db
---@param namespace string? nil for all
---@param pool string? nil for all
---@return boolean
function jobs.any_alive(db, namespace, pool)
  for _, packed in ipairs(select(2, db:scan(keys.jobs(namespace)))) do
    local head = assert(Head:unpack(packed))
    if head.Status ~= "dead" and head.NodePool == (pool or head.NodePool) then
      return true
    end
  end
  return false
end

--- Whether the job only stands for the children that it launches.
---@param head table
---@return boolean
function jobs.is_parent(head)
  return head.Periodic or head.ParameterizedJob
end

--- Keeps the list of the jobs that run CSI plugins.
---@param db server.Db
---@param head table
---@param groups table[]? outlines; none if the job is purged
local function note_plugins(db, head, groups)
  local any = db:get(keys.csi_jobs(head.Namespace, head.ID))
  for _, group in ipairs(groups or {}) do
    for _, task in ipairs(group.Tasks or {}) do
      any = any or task.CSIPluginConfig
    end
  end
  if any then
    require("server.state.csi_plugins").take_job(db, head, groups)
  end
end

--- Has the jobs that wait for one look at it again.
---@param db server.Db
---@param namespace string
---@param id string
function jobs.tell_dependents(db, namespace, id)
  if db:get(keys.awaited(namespace, id)) then
    require("server.state.dependencies").notice(db, namespace, id)
  end
end

--- Stores a job as its next version.
---@param db server.Db
---@param packed string a Job that has been admitted
---@param submission table?
---@return table head
function jobs.store(db, packed, submission)
  local outline = assert(schema.type("JobOutline"):unpack(packed))
  local namespace, id = outline.Namespace, outline.ID
  local old = jobs.head(db, namespace, id)
  packed = Job:pack(codec.raw(state.scaling.adopt(db, outline, packed), {
    Version = old and old.Version + 1 or 0,
    VersionTag = codec.null,
    Stable = false,
    Status = old and old.Status or "pending",
    SubmitTime = db.now,
    CreateIndex = old and old.CreateIndex or db.index,
    ModifyIndex = db.index,
    JobModifyIndex = db.index,
  }))
  db:put(keys.job_versions(namespace, id, keys.number(db.index)), packed)
  if not old then
    db:put(keys.swept_jobs(namespace, id), "")
  end

  local head = Head:copy(codec.raw(packed, {
    Periodic = outline.Periodic ~= nil,
    ParameterizedJob = outline.ParameterizedJob ~= nil and not outline.Dispatched,
  }))
  jobs.save_head(db, head)
  if head.Type == "system" and not head.Stop then
    db:put(keys.system_jobs(namespace, id), "")
  elseif head.Type == "system" then
    db:delete(keys.system_jobs(namespace, id))
  end
  state.summaries.add_groups(db, head, outline.TaskGroups)
  note_plugins(db, head, outline.TaskGroups)
  if outline.Dependencies or outline.Queue or old and db:get(keys.holds(namespace, id)) then
    require("server.state.holds").follow(db, head)
  end
  if head.Periodic then
    state.periodic.schedule(db, head)
  end
  if old then
    state.recommendations.follow(db, head)
  end
  if submission then
    submission.Namespace, submission.JobID = namespace, id
    submission.Version, submission.JobModifyIndex = head.Version, db.index
    db:put(
      keys.submissions(namespace, id, keys.number(db.index)),
      schema.type("JobSubmission"):pack(submission)
    )
  end
  return head
end

--- Stores a new version that is an existing one with some changes. It keeps that one's source.
---@param db server.Db
---@param head table
---@param job_index integer
---@param changes table
---@return table head
function jobs.store_from(db, head, job_index, changes)
  local packed = assert(jobs.version(db, head.Namespace, head.ID, job_index))
  local source = db:get_as(keys.submissions(head.Namespace, head.ID, keys.number(job_index)), "JobSubmission")
  return jobs.store(db, Job:pack(codec.raw(packed, changes)), source)
end

--- Changes what is said about a version, and makes no new one.
---@param db server.Db
---@param head table
---@param job_index integer
---@param changes table
function jobs.amend(db, head, job_index, changes)
  local key = keys.job_versions(head.Namespace, head.ID, keys.number(job_index))
  changes.ModifyIndex = db.index
  db:put(key, Job:pack(codec.raw(assert(db:get(key)), changes)))
  if job_index == head.JobModifyIndex then
    jobs.save_head(db, head)
  end
end

---@param db server.Db
---@param head table
---@param job_index integer
---@param stable boolean
function jobs.set_stable(db, head, job_index, stable)
  jobs.amend(db, head, job_index, { Stable = stable })
end

--- Forgets a job. Its versions stay until the collector finds that no allocation needs them.
---@param db server.Db
---@param head table
function jobs.purge(db, head)
  if head.ParentID ~= "" then
    state.children.forget(db, head)
  end
  note_plugins(db, head)
  if db:get(keys.holds(head.Namespace, head.ID)) then
    require("server.state.holds").forget(db, head.Namespace, head.ID)
  end
  jobs.tell_dependents(db, head.Namespace, head.ID)
  jobs.tell_dependents(db, head.Namespace, head.ParentID)
  state.scaling.rows:clear(db, head)
  state.recommendations.rows:clear(db, head)
  for _, table_of in ipairs({
    keys.jobs,
    keys.summaries,
    keys.scaling_events,
    keys.system_jobs,
    keys.next_launches,
    keys.draining_jobs,
    keys.tidy_jobs,
  }) do
    db:delete(table_of(head.Namespace, head.ID))
  end
  for _, table_of in ipairs({ keys.submissions, keys.version_tags, keys.volume_claims }) do
    for _, key in ipairs((db:scan(table_of(head.Namespace, head.ID)))) do
      db:delete(key)
    end
  end
end

return jobs
