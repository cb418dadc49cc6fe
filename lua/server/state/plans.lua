--- Carries out a plan on the writer. It checks only what the plan relied on, so a large and busy job
--- cannot starve.
local codec = require("core.codec")
local place = require("core.place")
local schema = require("schema")
local placing = require("server.placing")
local preemption = require("server.preemption")
local state = require("server.state")
local tables = require("util.tables")

---@class state.plans
local plans = {}

--- Failures this close together share the evaluation that reschedules them.
local DELAY_WINDOW = 5 * require("util.duration").SECOND

---@param db server.Db
---@param plan table
---@return table<string, table>? allocs those that it touches, by ID; nil if it is stale
local function check(db, plan)
  local allocs, fresh, mine = {}, true, tables.set(plan.Progress.Indexes)
  local function load(seen)
    local alloc = allocs[seen.ID] or state.allocs.get(db, seen.ID)
    allocs[seen.ID] = alloc
    -- An earlier slice of this plan may have changed it, and then its own index shows that.
    fresh = fresh
      and alloc ~= nil
      and (alloc.AllocModifyIndex == seen.AllocModifyIndex or mine[alloc.AllocModifyIndex])
    if fresh and seen.NodeStatus ~= "" then
      local node = state.nodes.brief(db, assert(alloc).NodeID)
      fresh = (node and node.Status or "purged") == seen.NodeStatus
        and assert(alloc).ClientStatus == seen.ClientStatus
    end
  end
  for _, list in ipairs({ plan.Stop or {}, plan.Delay or {}, plan.Contact or {} }) do
    for _, seen in ipairs(list) do
      load(seen)
    end
  end
  for _, group in ipairs(plan.Groups or {}) do
    for _, seen in ipairs(group.Update or {}) do
      load(seen)
    end
    for _, wanted in ipairs(group.Place or {}) do
      if wanted.Previous then
        load(wanted.Previous)
      end
    end
  end
  return fresh and allocs or nil
end

---@param db server.Db
---@param plan table
---@return boolean
local function job_is_unchanged(db, plan)
  local head, seen = state.jobs.head(db, plan.Namespace, plan.JobID), plan.SeenDeployment
  return (head and head.JobModifyIndex or 0) == plan.JobIndex
    and (not seen or (state.deployments.edit(db, seen.ID) or {}).Status == seen.Status)
end

---@param db server.Db
---@param plan table
---@param allocs table<string, table>
---@return string[]? ids
local function misfits_of(db, plan, allocs)
  local misfits = {}
  for _, group in ipairs(plan.Groups or {}) do
    for _, seen in ipairs(group.Update or {}) do
      misfits[#misfits + 1] = not place.matches(db.store, allocs[seen.ID].NodeID, group.Ask) and seen.ID
        or nil
    end
  end
  return misfits[1] and misfits
end

---@param db server.Db
---@param plan table
---@param alloc table
---@param seen table
---@param dry boolean?
local function stop(db, plan, alloc, seen, dry)
  if state.allocs.is_live(alloc) then
    placing.count_resident(plan, alloc.TaskGroup, alloc.NodeID, -1)
  end
  local changes = { DesiredStatus = "stop", DesiredDescription = seen.Reason }
  if seen.Lost then
    changes.ClientStatus, changes.EndTime = "lost", plan.Now
    changes.FollowupEvalID = ""
  elseif dry then
    changes.Holding = false -- it would soon end, and make room
  end
  state.allocs.update(db, alloc, changes, true)
end

---@param db server.Db
---@param plan table
---@param group table
---@param alloc table
local function update_in_place(db, plan, group, alloc)
  local changes = {
    EvalID = plan.EvalID,
    JobVersion = group.JobVersion,
    JobIndex = group.JobIndex,
    JobPriority = plan.JobPriority,
  }
  if group.DeploymentID ~= "" and group.DeploymentID ~= alloc.DeploymentID then
    changes.DeploymentID, changes.DeploymentStatus = group.DeploymentID, codec.null
    placing.join(db, state.deployments.edit(db, group.DeploymentID), group.Name)
  end
  state.allocs.update(db, alloc, changes, true)
end

---@param db server.Db
---@param plan table
---@param allocs table<string, table>
local function delay(db, plan, allocs)
  table.sort(plan.Delay, function(a, b)
    return a.RetryAt > b.RetryAt
  end)
  local id, at
  for _, seen in ipairs(plan.Delay) do
    if not at or at - seen.RetryAt > DELAY_WINDOW then
      at = seen.RetryAt
      id = state.evals.create(db, state.allocs.job_of(db, allocs[seen.ID]), "alloc-reschedule", {
        WaitUntil = at,
        PreviousEval = plan.EvalID,
        StatusDescription = "created for delayed rescheduling",
      })
    end
    state.allocs.update(db, allocs[seen.ID], { FollowupEvalID = id, RetryAt = seen.RetryAt })
  end
end

--- Marks allocations unknown, or known again.
---@param db server.Db
---@param plan table
---@param allocs table<string, table>
local function change_contact(db, plan, allocs)
  local awaited = {}
  for _, seen in ipairs(plan.Contact) do
    local alloc = allocs[seen.ID]
    ---@type table
    local changes = { UnknownSince = 0, NextAllocation = "", FollowupEvalID = "", RetryAt = 0 }
    if not seen.Known then
      local since = alloc.ClientStatus == "unknown" and alloc.UnknownSince or plan.Now
      changes = { ClientStatus = "unknown", ExpiresAt = seen.RetryAt, UnknownSince = since }
      changes.ClientDescription = "alloc is unknown since its node is disconnected"
    end
    changes.AllocStates =
      schema.type("[]AllocState"):unpack(codec.field(alloc.packed, "AllocStates") or "\x90")
    table.insert(changes.AllocStates, { Value = changes.ClientStatus or alloc.ClientStatus, Time = db.now })
    state.allocs.update(db, alloc, changes, true)
    if seen.RetryAt > 0 and not awaited[seen.RetryAt] then
      awaited[seen.RetryAt] =
        state.evals.create(db, state.allocs.job_of(db, alloc), "max-disconnect-timeout", {
          WaitUntil = seen.RetryAt,
          StatusDescription = "created for delayed disconnect timeout",
        })
    end
  end
end

--- Records the outcome, and leaves one blocked evaluation if anything is still to place.
---@param db server.Db
---@param plan table
---@param eval table
local function conclude(db, plan, eval)
  local evals, progress = state.evals, plan.Progress
  local summary = state.summaries.edit(db, plan.Namespace, plan.JobID)
  local failed = plan.Waiting ~= "" and not plan.Held
  for _, count in pairs(progress.Queued) do
    failed = failed or count > 0
  end
  for name, counts in pairs(plan.Held and plan.Annotations.DesiredTGUpdates or {}) do
    progress.Queued[name] = counts.Place
  end
  for name, counts in pairs(summary and summary.Summary or {}) do
    counts.Queued = progress.Queued[name] or 0
  end
  for name in pairs(plan.Annotations.DesiredTGUpdates or {}) do
    progress.Queued[name] = progress.Queued[name] or 0
  end
  for _, id in ipairs(plan.Superseded or {}) do
    local needless = evals.get(db, id)
    if needless and needless.Status == "pending" then
      evals.close(db, needless, "canceled", "canceled after more recent eval was processed")
    end
  end
  local description = plan.Waiting ~= "" and plan.Waiting or "created to place remaining allocations"
  local quota = state.quotas.reached(db, plan.Namespace, progress.Failed)
  if failed and eval.Status == "blocked" then
    if eval.StatusDescription ~= description or state.quotas.is_outdated(eval, progress.Failed) then
      eval.QuotaLimitReached = quota
      eval.StatusDescription, eval.FailedTGAllocs = description, next(progress.Failed) and progress.Failed
      evals.save(db, eval)
    end
    return
  end

  local blocked = evals.blocked(db, plan.Namespace, plan.JobID)
  if blocked and blocked.ID ~= eval.ID then
    local reason = failed and ("existing blocked evaluation exists for job %q"):format(plan.JobID)
    evals.close(db, blocked, "canceled", reason or ("evaluation %q successful"):format(eval.ID))
  end
  eval.FailedTGAllocs = next(progress.Failed) and progress.Failed
  if failed then
    eval.BlockedEval =
      evals.create(db, assert(state.jobs.head(db, plan.Namespace, plan.JobID)), "queued-allocs", {
        Status = "blocked",
        StatusDescription = description,
        Priority = eval.Priority,
        PreviousEval = eval.ID,
        SnapshotIndex = plan.SnapshotIndex,
        FailedTGAllocs = eval.FailedTGAllocs,
        QuotaLimitReached = quota,
      })
    if plan.TriedAt > 0 and plan.TriedAt ~= db.index then
      evals.unblock(db) -- room may have come since, while nothing waited for it
    end
  end
  eval.DeploymentID = progress.DeploymentID ~= "" and progress.DeploymentID or eval.DeploymentID
  eval.QueuedAllocations, eval.PlanAnnotations, eval.SnapshotIndex =
    progress.Queued, plan.Annotations, plan.SnapshotIndex
  evals.close(db, eval, "complete", (plan.Held or plan.TriedAt > 0) and plan.Waiting or nil)
end

---@param db server.Db
---@param plan table
---@param dry boolean? it is a trial of a job that is not stored, and the write will be undone
---@return table PlanOutcome
function plans.apply(db, plan, dry)
  local eval = not dry and state.evals.get(db, plan.EvalID)
  local allocs = (dry or eval and state.evals.is_open(eval) and job_is_unchanged(db, plan))
    and (dry or not plan.Gated or require("server.state.holds").admit(db, plan))
    and check(db, plan)
  local misfits = allocs and misfits_of(db, plan, allocs)
  if not allocs or misfits then
    return { Stale = not allocs, Misfits = misfits or nil }
  end
  local progress, status, seen = plan.Progress, plan.DeploymentStatus, plan.SeenDeployment
  progress.Failed, progress.Queued = progress.Failed or {}, progress.Queued or {}

  if status and not dry then
    state.deployments.set_status(
      db,
      assert(state.deployments.edit(db, seen.ID)),
      status.Status,
      status.Description
    )
  end
  if plan.NewDeployment then
    state.deployments.create(db, plan.NewDeployment)
    progress.DeploymentID = plan.NewDeployment.ID
  elseif seen and not status and seen.Status == "running" then
    progress.DeploymentID = seen.ID
  end
  for _, each in ipairs(plan.Stop or {}) do
    stop(db, plan, allocs[each.ID], each, dry)
  end
  if plan.Contact and not dry then
    change_contact(db, plan, allocs)
  end
  if plan.Delay and not dry then
    delay(db, plan, allocs)
  end
  if plan.Moves then
    require("server.state.moves").note(db, plan)
  end
  for _, group in ipairs(plan.Groups or {}) do
    for _, each in ipairs(not dry and group.Update or {}) do
      update_in_place(db, plan, group, allocs[each.ID])
    end
    if group.Place and group.Place[1] then
      placing.place(db, plan, group, dry)
    end
  end
  if plan.Gang and not dry and plan.incomplete then
    db.undone = true
    return { UndoneAt = db.index, Progress = { Failed = progress.Failed, Queued = progress.Queued } }
  elseif not plan.Annotations then
    progress.Indexes = tables.extend(progress.Indexes or {}, { db.index })
    return { Progress = progress }
  end
  preemption.annotate(plan)
  if eval then
    conclude(db, plan, eval)
  end
  return {
    Progress = { Failed = progress.Failed },
    Annotations = dry and progress.Preempted and plan.Annotations or nil,
  }
end

return plans
