--- The deployment of a job's version: when one starts, what it holds back, and when it has succeeded.
local rollout = {}

---@class drover.Rollout
---@field deployment table? of this version, unless it has succeeded
---@field halted boolean it is paused or has failed
---@field rejected table<string, true> canaries that will never be promoted
---@field package situation drover.Situation
---@field package outcome drover.Outcome
---@field package may_start boolean
---@field package started table<string, table>
---@field package unfinished boolean?
local Rollout = {}
Rollout.__index = Rollout

---@param situation drover.Situation
---@param outcome drover.Outcome
---@return drover.Rollout
function rollout.begin(situation, outcome)
  local job, latest = situation.job, situation.deployment
  local stopped = not job or job.Stop
  local current = job
    and latest
    and latest.JobCreateIndex == job.CreateIndex
    and latest.JobVersion == job.Version
  local status, rejected = latest and latest.Status, {}
  if not current and (status == "running" or status == "paused") then
    outcome.deployment_status = {
      Status = "cancelled",
      Description = stopped and "Cancelled because job is stopped" or "Cancelled due to newer version of job",
    }
  end
  for _, group in pairs(latest and (not current or status == "failed") and latest.TaskGroups or {}) do
    for _, id in ipairs(not group.Promoted and group.PlacedCanaries or {}) do
      rejected[id] = true
    end
  end
  return setmetatable({
    situation = situation,
    outcome = outcome,
    deployment = current and status ~= "successful" and latest or nil,
    halted = current and (status == "paused" or status == "failed") or false,
    rejected = rejected,
    may_start = job and not stopped and not current and (job.Type == "service" or job.Type == "system"),
    started = {},
  }, Rollout)
end

--- Whether a group's changes go through a deployment.
---@param group table
---@return boolean
function Rollout:governs(group)
  local rolling = group.Update ~= nil and group.Update.MaxParallel > 0
  return rolling and (self.may_start or self:state_of(group) ~= nil)
end

---@param group table
---@return table? DeploymentState
function Rollout:state_of(group)
  return self.deployment and self.deployment.TaskGroups[group.Name]
end

--- The IDs of a group's canaries, until they are promoted.
---@param group table
---@return table<string, true>
function Rollout:on_trial(group)
  local state, ids = self:state_of(group), {}
  for _, id in ipairs(state and not state.Promoted and state.PlacedCanaries or {}) do
    ids[id] = true
  end
  return ids
end

--- How many more of a group's allocations may be replaced before some turn healthy.
---@param group table
---@param holders table[]
---@param placing integer new ones that this outcome has already
---@return integer
function Rollout:room(group, holders, placing)
  if not self:governs(group) then
    return #holders
  end
  local room, id = group.Update.MaxParallel - placing, self.deployment and self.deployment.ID
  for _, alloc in ipairs(holders) do
    local healthy = alloc.DeploymentStatus and alloc.DeploymentStatus.Healthy
    if alloc.DeploymentID == id and not healthy then
      room = healthy == false and 0 or room - 1
    end
  end
  return room
end

--- Tells of a group's changes, which start the deployment if it is yet to start.
---@param group table
---@param total integer allocations that are to run this version
---@param canaries integer
---@param settled boolean nothing is left to place, move or update, and all are healthy
function Rollout:report(group, total, canaries, settled)
  local state = self:state_of(group)
  if state then
    local promoted = state.DesiredCanaries == 0 or state.Promoted
    self.unfinished = self.unfinished or not (settled and promoted)
  elseif total > 0 and self:governs(group) then
    local update = group.Update
    self.started[group.Name] = {
      AutoRevert = update.AutoRevert,
      AutoPromote = update.AutoPromote,
      ProgressDeadline = update.ProgressDeadline,
      DesiredTotal = total,
      DesiredCanaries = canaries,
    }
  end
end

---@param groups table<string, table>
---@return string
local function describe(groups)
  local description = "Deployment is running"
  for _, state in pairs(groups) do
    if state.DesiredCanaries > 0 and not state.AutoPromote then
      return "Deployment is running but requires manual promotion"
    elseif state.DesiredCanaries > 0 then
      description = "Deployment is running pending automatic promotion"
    end
  end
  return description
end

function Rollout:finish()
  local outcome, status = self.outcome, self.deployment and self.deployment.Status
  if next(self.started) then
    outcome.new_deployment =
      { TaskGroups = self.started, Status = "running", StatusDescription = describe(self.started) }
  elseif status == "running" and not self.unfinished then
    outcome.deployment_status = { Status = "successful", Description = "Deployment completed successfully" }
  end
  outcome.deploying = outcome.new_deployment ~= nil or status == "running" or status == "paused"
end

return rollout
