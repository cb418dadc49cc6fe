--- The scaling policies of the current version of each job, where autoscalers can list and watch them.
local attachments = require("server.state.attachments")
local keys = require("server.state.keys")
local schema = require("schema")
local sys = require("core.sys")

---@class state.scaling
local scaling = { rows = attachments("ScalingPolicy", keys.scaling_policies, keys.job_policies) }

local NONE = {}

---@param job table a Job or its outline
---@return { policy: table, group: string, task: string? }[]
local function policies_of(job)
  local found = {}
  for _, group in ipairs(job.TaskGroups or NONE) do
    found[#found + 1] = group.Scaling and { policy = group.Scaling, group = group.Name }
    for _, task in ipairs(group.Tasks or NONE) do
      for _, policy in ipairs(task.ScalingPolicies or NONE) do
        found[#found + 1] = { policy = policy, group = group.Name, task = task.Name }
      end
    end
  end
  return found
end

---@param policy table
---@return string what stays the same from one version of a job to the next
local function identity(policy)
  return table.concat({ policy.Type, policy.Target.Group, policy.Target.Task or "" }, "\0")
end

--- Makes the stored policies those of a job's next version. Stopping a job turns them off.
---@param db server.Db
---@param outline table
---@param packed string the Job
---@return string packed with the IDs of its policies
function scaling.adopt(db, outline, packed)
  local former = {}
  for _, policy in ipairs(scaling.rows:of_job(db, outline)) do
    former[identity(policy)] = policy.ID
  end
  if policies_of(outline)[1] then
    local job = assert(schema.type("Job"):unpack(packed))
    for _, each in ipairs(policies_of(job)) do
      local policy = each.policy
      policy.Target = { Namespace = job.Namespace, Job = job.ID, Group = each.group, Task = each.task }
      policy.ID, policy.Enabled = former[identity(policy)] or sys.uuid(), policy.Enabled and not job.Stop
      former[identity(policy)] = nil
      scaling.rows:save(db, job, policy)
    end
    packed = schema.type("Job"):pack(job)
  end
  for _, id in pairs(former) do
    scaling.rows:remove(db, outline, id)
  end
  return packed
end

return scaling
