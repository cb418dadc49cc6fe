--- Turns a submitted job into the stored form, ready for admission.
local defaults = require("jobspec.defaults")
local schema = require("schema")

local Job = schema.type("Job")

--- What the servers keep about a job. A submitter cannot set these.
local BOOKKEEPING = {
  ParentID = "",
  Dispatched = false,
  DispatchIdempotencyToken = "",
  NomadTokenID = "",
  Status = "",
  StatusDescription = "",
  Stable = false,
  Version = 0,
  SubmitTime = 0,
  CreateIndex = 0,
  ModifyIndex = 0,
  JobModifyIndex = 0,
}

---@param policy table
local function settle_scaling(policy)
  policy.Max = policy.Max or -1
  policy.Enabled = policy.Enabled ~= false
  policy.ID, policy.CreateIndex, policy.ModifyIndex = nil, nil, nil
end

---@param spec table a JobSpec, which may be sparse; it is used up
---@return table job a Job. An unset priority stays 0, since its default is a setting of the servers.
return function(spec)
  spec.Priority = spec.Priority or 0
  defaults(spec, true)
  for name, zero in pairs(BOOKKEEPING) do
    spec[name] = zero
  end
  -- The groups have inherited the job's `update` block, and Nomad keeps only this much of it.
  local update = spec.Update
  spec.Update = update
      and update.MaxParallel > 0
      and { Stagger = update.Stagger, MaxParallel = update.MaxParallel }
    or nil
  for _, group in ipairs(spec.TaskGroups or {}) do
    if group.Scaling then
      settle_scaling(group.Scaling)
    end
    for _, task in ipairs(group.Tasks or {}) do
      for _, policy in ipairs(task.ScalingPolicies or {}) do
        settle_scaling(policy)
      end
    end
  end
  return Job:copy(spec)
end
