--- Removes what has ended and is no longer needed. Each phase does a slice, starting at a key, and
--- returns the key for the next.
local codec = require("core.codec")
local keys = require("server.state.keys")
local schema = require("schema")
local state = require("server.state")

---@class state.garbage
local garbage = {}

local MOST_JOBS, MOST_NODES, MOST_BYTES = 50, 200, 256 * 1024
local ALLOCS_AT_ONCE = 200

--- A job with fewer allocations is read again each time, which costs less than noting that it is tidy.
local LEAST_TO_NOTE = 10

--- What a slice may write beyond that for each row of a job that it had to read, and in all.
local BYTES_PER_ROW, MOST_EXTRA = 128, 8 * 1024 * 1024

---@param db server.Db
---@param rows integer? that another slice would have to read again
---@return boolean
local function is_full(db, rows)
  return db.store:size() > MOST_BYTES + math.min((rows or 0) * BYTES_PER_ROW, MOST_EXTRA)
end

--- Whether the reconciler would act differently without it.
---@param alloc table
---@param head table?
---@return boolean
local function holds_a_place(alloc, head)
  if not head or head.Stop or alloc.JobCreateIndex ~= head.CreateIndex then
    return false
  elseif alloc.NextAllocation ~= "" then
    return false
  elseif head.Type:find("batch") then
    local asked = alloc.DesiredTransition
    return alloc.JobVersion == head.Version
      and (alloc.DesiredStatus == "run" or asked.MigrateDisablePlacement or asked.Reschedule or false)
  end
  return alloc.DesiredStatus == "run" and alloc.ClientStatus == "failed"
end

---@param db server.Db
---@param head table
---@param allocs table[]
---@param is_old fun(time: integer, kind: string): boolean
---@return boolean
local function is_over(db, head, allocs, is_old)
  local last = head.SubmitTime
  for _, alloc in ipairs(allocs) do
    if not state.allocs.has_ended(alloc) then
      return false
    end
    last = math.max(last, alloc.ModifyTime)
  end
  local finishes = head.Stop or head.Type:find("batch") ~= nil
  return head.Status == "dead"
    and finishes
    and is_old(last, "job")
    and not db:has_any(keys.open_evals(head.Namespace, head.ID))
    and not db:has_any(keys.version_tags(head.Namespace, head.ID))
    and not (db:has_any(keys.awaited(head.Namespace)) and require("server.state.dependencies").need(db, head))
end

---@param db server.Db
---@param namespace string
---@param id string
---@param head table?
---@param needed table<integer|string, true>
local function collect_versions(db, namespace, id, head, needed)
  for _, version in ipairs(head and state.jobs.history(db, head) or {}) do
    needed[version.JobModifyIndex] = true
  end
  local versions = db:scan(keys.job_versions(namespace, id))
  -- The collector visits a job until it has no version, so one stays while anything else does.
  local last = #versions - (next(needed) and 1 or 0)
  for _, key in ipairs(table.move(versions, 1, last, 1, {})) do
    if not needed[tonumber(keys.last_part(key), 16)] and not is_full(db) then
      db:delete(key)
      db:delete(keys.submissions() .. key:sub(2))
    end
  end
end

---@param db server.Db
---@param alloc table
---@param head table?
---@return string? kind of the age at which it goes; nil if it is still needed
local function kind_of_garbage(db, alloc, head)
  local awaited = head and alloc.ClientStatus == "lost" and alloc.RetryAt > db.now
  if state.allocs.has_ended(alloc) and not awaited and not holds_a_place(alloc, head) then
    return alloc.JobType == "batch" and "batch_eval" or "eval"
  end
end

--- Goes on with the allocations of a job that filled a slice, and reads only as many as it gets to.
---@param db server.Db
---@param from string a key of `job_allocs`
---@param is_old fun(time: integer, kind: string): boolean
---@return string next
local function collect_allocs(db, from, is_old)
  local namespace, id = from:match("^.([^\0]*)\0([^\0]*)\0")
  local head = state.jobs.head(db, namespace, id)
  local found = db:scan(keys.job_allocs(namespace, id), from, ALLOCS_AT_ONCE + 1)
  for position = 1, math.min(#found, ALLOCS_AT_ONCE) do
    local alloc = state.allocs.brief(assert(db:get(keys.allocs(keys.last_part(found[position])))))
    local kind = kind_of_garbage(db, alloc, head)
    if kind and is_old(alloc.ModifyTime, kind) then
      state.allocs.remove(db, alloc)
    end
  end
  return found[ALLOCS_AT_ONCE + 1] or keys.swept_jobs(namespace, id)
end

--- A job is tidy if nothing of it can become garbage by age alone. It stays so for as long as this is the same.
---@param db server.Db
---@param head table?
---@return string?
local function stamp_of(db, head)
  if not head or db:has_any(keys.version_tags(head.Namespace, head.ID)) then
    return nil
  end
  local summary = codec.field(assert(db:get(keys.summaries(head.Namespace, head.ID))), "ModifyIndex")
  local newest = db:scan(keys.job_evals(head.Namespace, head.ID), nil, 1, true)[1]
  local parts =
    { head.ModifyIndex, db.settings.tracked_versions, newest and keys.last_part(newest) or "", summary }
  return table.concat(parts, " ")
end

---@param db server.Db
---@param namespace string
---@param id string
---@param is_old fun(time: integer, kind: string): boolean
---@return string? next if the slice is full
local function collect_job(db, namespace, id, is_old)
  local head, was_tidy = state.jobs.head(db, namespace, id), db:get(keys.tidy_jobs(namespace, id))
  if was_tidy and was_tidy == stamp_of(db, head) then
    return
  end
  local allocs = state.allocs.of_job(db, namespace, id)
  local tidy = #allocs >= LEAST_TO_NOTE
  local over = head and is_over(db, head, allocs, is_old)
  if head and over then
    state.jobs.purge(db, head)
    head = nil
  end
  local needed = {}
  ---@return boolean
  local function goes(time, kind, rows)
    return (over or is_old(time, kind)) and not is_full(db, rows)
  end

  for _, alloc in ipairs(allocs) do
    local kind = kind_of_garbage(db, alloc, head)
    if kind and goes(alloc.ModifyTime, kind) then
      state.allocs.remove(db, alloc)
    else
      needed[alloc.JobIndex], needed[alloc.EvalID], needed[alloc.DeploymentID] = true, true, true
      tidy = tidy
        and head ~= nil
        and alloc.JobCreateIndex == head.CreateIndex
        and not state.allocs.has_ended(alloc)
    end
  end
  if is_full(db) and #allocs > ALLOCS_AT_ONCE then
    return keys.job_allocs(namespace, id)
  end
  local evals = state.evals.rows:of_job(db, namespace, id)
  for _, packed in ipairs(evals) do
    local eval = assert(schema.type("EvaluationStub"):unpack(packed))
    local kind = eval.Type == "batch" and "batch_eval" or "eval"
    if
      not state.evals.is_open(eval)
      and not needed[eval.ID]
      and goes(eval.ModifyTime, kind, #allocs + #evals)
    then
      state.evals.rows:remove(db, eval)
    else
      tidy = tidy and needed[eval.ID] and not state.evals.is_open(eval)
      needed[eval.ID] = true
    end
  end
  for _, packed in ipairs(state.deployments.rows:of_job(db, namespace, id)) do
    local deployment = assert(schema.type("Deployment"):unpack(packed))
    -- Without the deployment of its version, a job would start another.
    local current = head and not head.Stop and deployment.JobSpecModifyIndex == head.JobModifyIndex
    if
      not (current or state.deployments.is_active(deployment) or needed[deployment.ID])
      and goes(deployment.ModifyTime, "deployment")
    then
      state.deployments.rows:remove(db, deployment)
    else
      tidy = tidy and (current or needed[deployment.ID])
      needed[deployment.ID] = true
    end
  end
  collect_versions(db, namespace, id, head, needed)
  if is_full(db) then
    return keys.swept_jobs(namespace, id)
  elseif not head and not db:has_any(keys.job_versions(namespace, id)) then
    db:delete(keys.swept_jobs(namespace, id))
  elseif db:get(keys.holds(namespace, id)) then
    local holds = require("server.state.holds")
    holds.rest(db, assert(holds.get(db, namespace, id)))
  end
  local stamp = tidy and stamp_of(db, head)
  if stamp then
    db:put(keys.tidy_jobs(namespace, id), stamp)
  end
end

---@param db server.Db
---@param force boolean
---@return fun(time: integer, kind: string): boolean
local function age_test(db, force)
  return function(time, kind)
    return force or db.now - time > db.settings.gc[kind]
  end
end

---@param db server.Db
---@param from string?
---@param force boolean whatever their age
---@return string? next
function garbage.jobs(db, from, force)
  if from and from:byte() == keys.job_allocs():byte() then
    return collect_allocs(db, from, age_test(db, force))
  end
  for _ = 1, MOST_JOBS do
    local key = db:scan(keys.swept_jobs(), from, 1)[1]
    if not key then
      return nil
    end
    local namespace, id = key:match("^.([^\0]*)\0([^\0]*)\0")
    local unfinished = collect_job(db, namespace, id, age_test(db, force))
    if unfinished then
      return unfinished
    end
    from = key .. "\255"
  end
  return from
end

---@param db server.Db
---@param from string?
---@param force boolean
---@return string? next
function garbage.nodes(db, from, force)
  local found, values = db:scan(keys.nodes(), from, MOST_NODES + 1)
  for position = 1, math.min(#found, MOST_NODES) do
    local node = assert(schema.type("NodeBrief"):unpack(values[position]))
    local unused = node.Status == "down" and age_test(db, force)(node.StatusUpdatedAt * 1000000000, "node")
    for _, alloc in ipairs(unused and state.allocs.of_node(db, node.ID) or {}) do
      unused = unused and state.allocs.has_ended(alloc)
    end
    if unused then
      state.nodes.remove(db, assert(state.nodes.get(db, node.ID)))
    end
  end
  return found[MOST_NODES + 1]
end

---@param db server.Db
---@param from string?
---@param force boolean
---@return string? next
function garbage.csi_plugins(db, from, force)
  return db:has_any(keys.csi_plugins()) and require("server.state.csi_plugins").collect(db, from, force)
    or nil
end

garbage.tokens = require("server.state.tokens").collect
garbage.one_time_tokens = require("server.state.tokens").collect_one_time

return garbage
