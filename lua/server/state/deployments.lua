--- Deployments: counting health, promoting, failing and reverting. The reconciler starts them, and
--- finds them complete.
local collection = require("server.state.collection")
local keys = require("server.state.keys")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.deployment")

---@class state.deployments
local deployments = { rows = collection.new(keys.deployments, keys.deployment_ages, keys.job_deployments) }

local Deployment = schema.type("Deployment")

---@param deployment table
---@return boolean
function deployments.is_active(deployment)
  return deployment.Status == "running" or deployment.Status == "paused"
end

---@param db server.Db
---@param namespace string
---@param job string
---@return table?
function deployments.latest(db, namespace, job)
  local packed = deployments.rows:of_job(db, namespace, job, 1)[1]
  return packed and assert(Deployment:unpack(packed))
end

---@param db server.Db
---@param deployment table
local function save(db, deployment)
  if Deployment:pack(deployment) ~= deployments.rows:get(db, deployment.ID) then
    deployment.ModifyIndex, deployment.ModifyTime = db.index, db.now
    deployments.rows:replace(db, deployment, Deployment:pack(deployment))
  end
end

--- The deployment to change. It is stored when the write ends.
---@param db server.Db
---@param id string
---@return table?
function deployments.edit(db, id)
  return db:edit(keys.deployment_ages(id), function()
    local packed = deployments.rows:get(db, id)
    return packed and assert(Deployment:unpack(packed))
  end, save)
end

---@param db server.Db
---@param deployment table
function deployments.create(db, deployment)
  deployment.CreateIndex, deployment.ModifyIndex = db.index, db.index
  deployment.CreateTime, deployment.ModifyTime = db.now, db.now
  deployments.rows:insert(
    db,
    deployment.ID,
    deployment.Namespace,
    deployment.JobID,
    Deployment:pack(deployment)
  )
end

--- The job, unless it has been purged since.
---@param db server.Db
---@param deployment table
---@return table? head
local function job_of(db, deployment)
  local head = state.jobs.head(db, deployment.Namespace, deployment.JobID)
  return head and head.CreateIndex == deployment.JobCreateIndex and head or nil
end

--- Has the scheduler take the next step. One write makes one evaluation.
---@param db server.Db
---@param deployment table from `edit`
---@return string? eval_id
function deployments.evaluate(db, deployment)
  local head = not deployment.eval_id and job_of(db, deployment)
  if head then
    local fields = { DeploymentID = deployment.ID, Priority = deployment.EvalPriority }
    deployment.eval_id = state.evals.create(db, head, "deployment-watcher", fields)
  end
  return deployment.eval_id
end

--- Starts a group's time for progress again.
---@param db server.Db
---@param deployment table
---@param group table its DeploymentState
function deployments.renew(db, deployment, group)
  if group.ProgressDeadline > 0 then
    if group.RequireProgressBy <= db.now then -- else a timer is set, and will set the next
      state.timers.set(db, db.now + group.ProgressDeadline, "deployments", deployment.ID)
    end
    group.RequireProgressBy = db.now + group.ProgressDeadline
  end
end

---@param db server.Db
---@param deployment table
---@param status string
---@param description string
function deployments.set_status(db, deployment, status, description)
  deployment.Status, deployment.StatusDescription = status, description
  if status == "paused" and db:has_any(keys.open_moves(deployment.Namespace, deployment.JobID)) then
    deployments.evaluate(db, deployment) -- moves wait for an update only while it goes on
  end
  local head = status == "successful" and job_of(db, deployment)
  if head then
    state.jobs.set_stable(db, head, deployment.JobSpecModifyIndex, true)
  end
end

---@param db server.Db
---@param head table
---@return string outcome, integer? version
local function revert(db, head)
  local stable = tables.find(state.jobs.history(db, head), "Stable", true)
  if not stable then
    return "no stable job version to auto revert to"
  elseif
    not require("jobspec.diff").changed(schema.type("Job"):unpack(stable.packed), state.jobs.decode(db, head))
  then
    return ("not rolling back to stable job version %d as current job has same specification"):format(
      stable.Version
    )
  end
  state.jobs.store_from(db, head, stable.JobModifyIndex, {})
  return ("rolling back to job version %d"):format(stable.Version), stable.Version
end

---@param db server.Db
---@param deployment table
---@param reason string
---@param culprits table[] the groups at fault, any of which may ask for the job to be reverted
---@return integer? version that the job was reverted to
function deployments.fail(db, deployment, reason, culprits)
  local head, version = job_of(db, deployment), nil
  if
    head
    and head.JobModifyIndex == deployment.JobSpecModifyIndex
    and tables.find(culprits, "AutoRevert", true)
  then
    local outcome
    outcome, version = revert(db, head)
    reason = reason .. " - " .. outcome
  end
  deployments.set_status(db, deployment, "failed", reason)
  deployments.evaluate(db, deployment)
  return version
end

---@param db server.Db
---@param group table
---@return table[] briefs
local function healthy_canaries(db, group)
  local healthy = {}
  for _, id in ipairs(group.PlacedCanaries or {}) do
    local alloc = state.allocs.get(db, id)
    healthy[#healthy + 1] = alloc and state.allocs.is_live(alloc) and alloc.DeploymentStatus.Healthy and alloc
      or nil
  end
  return healthy
end

---@param deployment table
---@return table<string, table>
local function awaiting_promotion(deployment)
  local groups = {}
  for name, group in pairs(deployment.TaskGroups) do
    groups[name] = group.DesiredCanaries > 0 and not group.Promoted and group or nil
  end
  return groups
end
deployments.awaiting_promotion = awaiting_promotion

---@param db server.Db
---@param deployment table
---@param only table<string, true>? the groups to promote; nil for all
---@return true?, string?
function deployments.promote(db, deployment, only)
  local canaries, problems = {}, {}
  for name, group in tables.sorted(awaiting_promotion(deployment)) do
    if not only or only[name] then
      canaries[group] = healthy_canaries(db, group)
      if #canaries[group] < group.DesiredCanaries then
        problems[#problems + 1] = ("Task group %q has %d/%d healthy allocations"):format(
          name,
          #canaries[group],
          group.DesiredCanaries
        )
      end
    end
  end
  if problems[1] or not next(canaries) then
    return nil, problems[1] and require("jobspec.admission").error_text(problems) or "no canaries to promote"
  end
  for _, group in pairs(deployment.TaskGroups) do
    if group.RequireProgressBy > 0 then
      deployments.renew(db, deployment, group)
    end
  end
  for group, healthy in pairs(canaries) do
    group.Promoted = true
    for _, alloc in ipairs(healthy) do
      local status = tables.merge(alloc.DeploymentStatus, { Canary = false, ModifyIndex = db.index })
      state.allocs.update(db, alloc, { DeploymentStatus = status }, true)
    end
  end
  if deployment.Status == "running" and not next(awaiting_promotion(deployment)) then
    deployment.StatusDescription = "Deployment is running"
  end
  deployments.evaluate(db, deployment)
  return true
end

--- Counts an allocation that has just been found healthy or unhealthy.
---@param db server.Db
---@param alloc table
---@param was boolean? its health before
function deployments.count_health(db, alloc, was)
  local deployment = deployments.edit(db, alloc.DeploymentID)
  local group = deployment and deployment.TaskGroups[alloc.TaskGroup]
  if not deployment or not group then
    return
  end
  local healthy = alloc.DeploymentStatus.Healthy
  group.HealthyAllocs = group.HealthyAllocs + (healthy and 1 or 0) - (was == true and 1 or 0)
  group.UnhealthyAllocs = group.UnhealthyAllocs + (healthy and 0 or 1) - (was == false and 1 or 0)
  -- A system allocation is not rescheduled, so no progress can follow.
  local final = alloc.JobType == "system" and alloc.DesiredStatus == "run"
  if not deployments.is_active(deployment) then
    return
  elseif not healthy and (group.ProgressDeadline == 0 or final) then
    deployments.fail(db, deployment, "Failed due to unhealthy allocations", { group })
  elseif healthy then
    deployments.renew(db, deployment, group)
    local automatic, complete = true, true
    for _, waiting in pairs(awaiting_promotion(deployment)) do
      automatic = automatic and waiting.AutoPromote
      complete = complete and waiting.HealthyAllocs >= waiting.DesiredCanaries
    end
    automatic = automatic and alloc.DeploymentStatus.Canary
    if automatic and complete and state.scripts.by_hook(db, deployment.Namespace).gate_promotion then
      db:put(keys.gated_deployments(deployment.ID), keys.number(db.index))
    elseif automatic then
      deployments.promote(db, deployment) -- refused until the last canary is healthy
    end
    deployments.evaluate(db, deployment)
  end
end

---@param db server.Db
---@param id string
function deployments.on_timer(db, id)
  local deployment = deployments.edit(db, id)
  if not deployment or deployment.Status ~= "running" then
    return
  end
  local late, waiting = {}, awaiting_promotion(deployment)
  for name, group in pairs(deployment.TaskGroups) do
    if group.RequireProgressBy > db.now then
      state.timers.set(db, group.RequireProgressBy, "deployments", id)
    elseif group.RequireProgressBy > 0 then
      late[#late + 1] = group.HealthyAllocs < (waiting[name] and group.DesiredCanaries or group.DesiredTotal)
          and group
        or nil
    end
  end
  if late[1] then
    deployments.fail(db, deployment, "Failed due to progress deadline", late)
  end
end

return deployments
