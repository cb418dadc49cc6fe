--- Says whether a job is as those that depend on it need it. A reason holds no count, so that it changes seldom:
--- each change is passed on to every job that waits.
local quote = require("drover.location").quote

local dependency = { CONDITIONS = { "healthy", "complete", "ended" } }

--- A job that is depended on. What costs more than a row is read only when it is asked for.
---@class drover.Upstream
---@field head table the job as lists show it, with its Version
---@field summary table its JobSummary
---@field hold table? its JobHold
---@field due boolean it is periodic, and about to be launched
---@field groups fun(): { Name: string, Count: integer }[]
---@field deployment fun(): table? its latest
---@field allocations fun(): table[]
---@field launches fun(): fun(): drover.Upstream? the last of a periodic job, or all that are kept of a parameterized one
---@field has_more fun(): boolean `launches` stopped short, and the job will be judged again by the rest

---@param state "met"|"waiting"|"failed"
---@param id string
---@param words string
---@return table DependencyVerdict
local function verdict(state, id, words)
  local reason = ("job %s %s"):format(quote(id), words)
  return { State = state, Reason = reason, Cause = state == "failed" and reason or "" }
end

--- The failure, however far upstream, that keeps a job from starting.
---@param hold table? a JobHold
---@return string?
function dependency.cause(hold)
  for _, status in ipairs(hold and hold.Dependencies or {}) do
    if status.State == "failed" then
      return status.Cause
    end
  end
end

---@param upstream drover.Upstream
---@param field string of a TaskGroupSummary
---@return integer
local function total(upstream, field)
  local sum = 0
  for _, counts in pairs(upstream.summary.Summary or {}) do
    sum = sum + counts[field]
  end
  return sum
end

--- The copies that it is to have. A system job's depend on the nodes, and one will do.
---@param upstream drover.Upstream
---@return integer
local function wanted(upstream)
  local sum = 0
  for _, group in ipairs(upstream.groups()) do
    sum = sum + group.Count
  end
  return upstream.head.Type:find("^sys") and math.min(sum, 1) or sum
end

--- Counts the allocations of its current version by status. One that is yet to prove healthy is pending.
---@param upstream drover.Upstream
---@return table<string, integer>
local function tally(upstream)
  local counts = { pending = 0, running = 0, complete = 0, failed = 0 }
  for _, alloc in ipairs(upstream.allocations()) do
    local counts_here = alloc.JobIndex == upstream.head.JobModifyIndex and alloc.NextAllocation == ""
    if counts_here and alloc.DesiredStatus == "run" then
      local unproven = alloc.DeploymentID ~= "" and not (alloc.DeploymentStatus or {}).Healthy
      local status = alloc.ClientStatus == "running" and unproven and "pending" or alloc.ClientStatus
      counts[status] = (counts[status] or 0) + 1
    end
  end
  return counts
end

---@type table<string, fun(upstream: drover.Upstream, id: string): table>
local JUDGES = {}

function JUDGES.ended(upstream, id)
  local ended = upstream.head.Status == "dead"
    and total(upstream, "Starting") + total(upstream, "Running") == 0
  return ended and verdict("met", id, "has ended") or verdict("waiting", id, "has not ended")
end

function JUDGES.complete(upstream, id)
  local head = upstream.head
  if not head.Type:find("batch") then
    return verdict("failed", id, ("is a %s job, which never completes"):format(head.Type))
  elseif head.Status ~= "dead" then
    return verdict("waiting", id, "has not completed")
  end
  local counts = tally(upstream)
  if counts.failed > 0 then
    return verdict("failed", id, "has failed")
  end
  return counts.complete >= wanted(upstream) and verdict("met", id, "is complete")
    or verdict("failed", id, "ended before all its copies completed")
end

function JUDGES.healthy(upstream, id)
  local head, deployment = upstream.head, upstream.deployment()
  local status = deployment and deployment.JobSpecModifyIndex == head.JobModifyIndex and deployment.Status
  local once, needed = head.Type:find("batch"), wanted(upstream)
  if status == "failed" then
    return verdict("failed", id, "has a deployment that failed")
  elseif head.Status == "dead" and once then
    return JUDGES.complete(upstream, id)
  elseif head.Status == "dead" and needed > 0 then
    return verdict("failed", id, "has failed")
  elseif needed == 0 then
    return verdict("waiting", id, "has a count of 0")
  end
  local likely = status ~= "running"
    and status ~= "paused"
    and total(upstream, "Starting") == 0
    and total(upstream, "Running") + (once and total(upstream, "Complete") or 0) >= needed
  local counts = likely and tally(upstream)
  return counts
      and counts.running + (once and counts.complete or 0) >= needed
      and verdict("met", id, "is healthy")
    or verdict("waiting", id, "is not healthy")
end

--- A periodic or parameterized job stands for what it has launched.
---@param upstream drover.Upstream
---@param id string
---@param condition string
---@return table DependencyVerdict
local function judge_launches(upstream, id, condition)
  local children = upstream.summary.Children
  if condition == "healthy" then
    return verdict("failed", id, "only launches other jobs, and is never healthy itself")
  elseif upstream.due or children.Pending + children.Running > 0 then
    return verdict("waiting", id, "has launches that have not ended")
  end
  local found = verdict("waiting", id, "has not been launched")
  for child in upstream.launches() do
    if condition == "ended" then
      return verdict("met", id, "has ended")
    end
    local own = dependency.judge(child, child.head.ID, condition)
    if own.State ~= "met" then
      return own
    end
    found = verdict("met", id, "is complete")
  end
  return upstream.has_more() and verdict("waiting", id, "has launches that are being checked") or found
end

---@param upstream drover.Upstream? nil if there is no such job
---@param id string
---@param condition string "" for the usual one of its type
---@return table DependencyVerdict
function dependency.judge(upstream, id, condition)
  if not upstream then
    return verdict("waiting", id, "does not exist")
  end
  local head, cause = upstream.head, dependency.cause(upstream.hold)
  condition = condition ~= "" and condition or head.Type:find("batch") and "complete" or "healthy"
  if cause then
    local stuck = verdict("failed", id, "cannot start, because " .. cause)
    stuck.Cause = cause
    return stuck
  elseif head.Stop and condition ~= "ended" then
    return verdict("failed", id, "was stopped")
  elseif head.Periodic or head.ParameterizedJob then
    return judge_launches(upstream, id, condition)
  end
  return JUDGES[condition](upstream, id)
end

return dependency
