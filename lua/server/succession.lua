--- The rules for a change to a job that depend on the state, and so are checked on the writer.
local codec = require("core.codec")
local keys = require("server.state.keys")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")

local succession = {}

---@param db server.Db
---@param old table? the stored job
---@param namespace string
---@param pool string
---@param new table? needed if there is an old one, if the namespace has capabilities, or if it can be held back
---@return string? problem, integer? status
function succession.check(db, old, namespace, pool, new)
  local forbidden = new and state.namespaces.forbidden(db, new)
    or new and (new.Dependencies or new.Queue) and require("server.state.holds").refusal(db, new)
  if not db:get(keys.namespaces(namespace)) then
    return ("nonexistent namespace %q"):format(namespace), 400
  elseif not db:get(keys.node_pools(pool)) then
    return ("the job is in nonexistent node pool %q"):format(pool), 400
  elseif forbidden then
    return forbidden, 400
  elseif not old or not new then
    return nil
  elseif old.Type ~= new.Type then
    return ("cannot update job from type %q to %q"):format(old.Type, new.Type), 400
  end
  for field, word in pairs({ Periodic = "periodic", ParameterizedJob = "parameterized" }) do
    if (old[field] == nil) ~= (new[field] == nil) then
      return (old[field] and "cannot update %s job to being non-%s" or "cannot update non-%s job to being %s"):format(
        word,
        word
      ),
        400
    end
  end
end

---@param old table
---@param new table
---@param request table
local function preserve(old, new, request)
  for _, group in ipairs(new.TaskGroups) do
    local before = tables.find(old.TaskGroups, "Name", group.Name)
    group.Count = before and request.PreserveCounts and before.Count or group.Count
    for _, task in ipairs(before and request.PreserveResources and group.Tasks or {}) do
      task.Resources = (tables.find(assert(before).Tasks, "Name", task.Name) or task).Resources
    end
  end
end

--- What a registration is to store: nothing, if the job is unchanged.
---@param db server.Db
---@param head table?
---@param request table
---@return string? packed, string? problem, integer? status
function succession.next_version(db, head, request)
  local held = codec.field(request.PackedJob, "Dependencies") or codec.field(request.PackedJob, "Queue")
  if
    head
    and not held
    and head.JobModifyIndex == request.ComparedWith
    and not (request.PreserveCounts or request.PreserveResources)
  then
    local problem, status = succession.check(db, nil, request.Namespace, request.NodePool)
    return not problem and (request.Changed and request.PackedJob) or nil, problem, status
  end
  local Job = schema.type("Job")
  local old = head and state.jobs.decode(db, head)
  local new = (head or held or state.namespaces.capabilities(db, request.Namespace))
    and assert(Job:unpack(request.PackedJob))
  local problem, status = succession.check(db, old, request.Namespace, request.NodePool, new)
  if problem or not old then
    return not problem and request.PackedJob or nil, problem, status
  elseif request.PreserveCounts or request.PreserveResources then
    preserve(old, new, request)
  end
  return require("jobspec.diff").changed(old, new) and Job:pack(new) or nil
end

--- Does the comparing of `next_version` on a snapshot, which spares the writer unless the job changes meanwhile.
---@param db server.Db
---@param request table
function succession.compare_ahead(db, request)
  local head = state.jobs.head(db, request.Namespace, request.JobID)
  local packed, problem = succession.next_version(db, head, request)
  if head and not problem then
    request.ComparedWith, request.Changed = head.JobModifyIndex, packed ~= nil
  end
end

---@param total integer
---@return string? problem
local function gang_limit(total)
  local most = require("policies.validate.order").MOST_IN_GANG
  return total > most and ("a gang can have %d copies, not %d"):format(most, total) or nil
end

--- The group that a scaling request names, if the request may go ahead.
---@param db server.Db
---@param job table
---@param request table
---@return table? group, string? problem
function succession.group_to_scale(db, job, request)
  local name, count = (request.Target or {}).Group, request.Count
  local group = tables.find(job.TaskGroups, "Name", name)
  if not name then
    return nil, "missing task group name for scaling action"
  elseif not group then
    return nil, ("task group %q specified for scaling does not exist in job"):format(name)
  elseif not count then
    return group
  end
  local total, most, policy = count - group.Count, db.settings.max_count, group.Scaling
  for _, each in ipairs(job.TaskGroups) do
    total = total + each.Count
  end
  local deployment = state.deployments.latest(db, job.Namespace, job.ID)
  local problem = request.Error and "scaling action should not contain count if error is true"
    or count < 0 and "scaling action count can't be negative"
    or most > 0 and (total > most or count > most) and ("total count was greater than configured job_max_count: %d > %d"):format(
      total,
      most
    )
    or job.Gang and job.Gang.Enabled and gang_limit(total)
    or policy and count < policy.Min and ("group count was less than scaling policy minimum: %d < %d"):format(
      count,
      policy.Min
    )
    or policy and count > policy.Max and ("group count was greater than scaling policy maximum: %d > %d"):format(
      count,
      policy.Max
    )
    or deployment
      and deployment.JobCreateIndex == job.CreateIndex
      and state.deployments.is_active(deployment)
      and "job scaling blocked due to active deployment"
  return not problem and group or nil, problem or nil
end

return succession
