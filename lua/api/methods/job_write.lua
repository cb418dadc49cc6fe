--- Changing jobs.
local api = require("api")
local demands = require("acl.demands")
local schema = require("schema")
local state = require("server.state")
require("schema.evaluation")
require("schema.job.diff")
require("schema.job.spec")
require("schema.job_status")

local JOB_ID = { "JobID", "string" }
local VETTED = { "Warnings", "string", json = false, doc = "Set by the leader, for the reply." }
local MOST_SCALING_EVENTS = 20

local REGISTERED = {
  { "EvalID", "string" },
  { "EvalCreateIndex", "uint" },
  { "JobModifyIndex", "uint" },
  { "Warnings", "string" },
}

schema.record("JobRegisterOptions", {
  { "EnforceIndex", "bool", doc = "Refuse unless the job's JobModifyIndex is the one given; 0 for none." },
  { "JobModifyIndex", "uint" },
  { "EvalPriority", "int" },
  { "PolicyOverride", "bool" },
  { "PreserveCounts", "bool", doc = "Keep the counts of the groups that exist." },
  { "PreserveResources", "bool", doc = "Keep the resources of the tasks that exist." },
  { "Submission", "?JobSubmission" },
})

--- Gives a job from HTTP its stored form, and settles its region and namespace.
---@param request table
---@param query table<string, string>
---@return table? request, string? problem, integer? status
local function job_from_http(request, query)
  local spec = request.Job
  if not spec then
    return nil, "Job must be specified", 400
  elseif (spec.ID or "") == "" then
    return nil, "Job ID hasn't been provided", 400
  elseif request.JobID and request.JobID ~= spec.ID then
    return nil, "Job ID does not match name", 400
  end
  if request.Region == "" and spec.Region ~= "global" then
    request.Region = spec.Region or ""
  end
  if (query.namespace or "") == "" and (spec.Namespace or "") ~= "" then
    request.Namespace = spec.Namespace
  end
  request.Job = require("jobspec.canonical")(spec)
  return request
end

--- Runs the admission policies on the request's job.
---@param request table
---@param ctx api.Context
---@param operation string
---@return string? warnings, string? problem, integer? status
local function admit(request, ctx, operation)
  local admission, settings, job = require("jobspec.admission"), assert(ctx.server).settings, request.Job
  if not job then
    return nil, "Job must be specified", 400
  elseif #job.ID > state.jobs.MOST_ID then
    return nil, ("the job's ID is longer than %d bytes"):format(state.jobs.MOST_ID), 400
  elseif job.Periodic and #job.ID > state.periodic.MOST_ID then
    return nil, ("a periodic job's ID is longer than %d bytes"):format(state.periodic.MOST_ID), 400
  end
  job.Region, job.Namespace = settings.region, request.Namespace
  local admitted, notes = admission.run(job, settings, assert(ctx.server):judges(job.Namespace, operation))
  if not admitted then
    return nil, admission.error_text(notes)
  end
  request.Job = admitted
  require("util.tables").extend(notes, assert(ctx.server):look(state.scheduling.warnings, admitted))
  local source = request.Submission
  if source and #(source.Source or "") + #(source.Variables or "") > settings.max_source then
    notes[#notes + 1] = ("the job's source exceeds %d bytes, and is not kept"):format(settings.max_source)
    request.Submission = nil
  end
  return admission.warning_text(notes)
end

--- Has scripts validate the job that a change to a stored one would make.
---@param operation "revert"|"scale"
---@return fun(request: table, server: server.Access): string?
local function vetted(operation)
  return function(request, server)
    local judges = server:judges(request.Namespace, operation)
    request.Warnings = ""
    return judges and require("server.scripts.jobs").vet(server, judges, operation, request)
  end
end

---@param db server.Db
---@param priority integer
---@return true?, string?, integer?
local function check_priority(db, priority)
  local most = db.settings.max_priority
  return priority >= 0 and priority <= most or nil,
    ("Eval priority must be between 1 and %d"):format(most),
    400
end

--- Makes the evaluation that follows a change to a job, and the reply that tells of it.
---@param db server.Db
---@param head table
---@param trigger string
---@param priority integer?
---@return table reply
local function evaluated(db, head, trigger, priority)
  local id = not state.jobs.is_parent(head) and state.evals.create(db, head, trigger, { Priority = priority })
    or nil
  return { EvalID = id, EvalCreateIndex = id and db.index, JobModifyIndex = head.JobModifyIndex }
end

---@param job table
---@return boolean
local function has_gateway(job)
  for _, group in ipairs(job.TaskGroups or {}) do
    for _, service in ipairs(group.Services or {}) do
      if service.Connect and service.Connect.Gateway then
        return true
      end
    end
  end
  return false
end

---@param head table?
---@param expected integer
---@return true?, string?
local function enforce_index(head, expected)
  local problem = not head and expected ~= 0 and "job does not exist"
    or head and expected == 0 and "job already exists"
    or head
      and expected ~= head.JobModifyIndex
      and "job exists with conflicting job modify index: " .. head.JobModifyIndex
  return not problem or nil, ("Enforcing job modify index %d: %s"):format(expected, problem)
end

--- All that can refuse an admitted job, and what it would store.
---@param db server.Db
---@param request table of Job.Store
---@return table? head, string? packed, string? problem, integer? status
local function successor(db, request)
  local head = state.jobs.head(db, request.Namespace, request.JobID)
  local ok, problem, status = check_priority(db, request.EvalPriority)
  if ok then
    ok, problem, status = state.scheduling.accepts_jobs(db)
  end
  if ok and request.EnforceIndex then
    ok, problem, status = enforce_index(head, request.JobModifyIndex)
  end
  if not ok then
    return nil, nil, problem, status
  end
  return head, require("server.succession").next_version(db, head, request)
end

--- Tells Consul of a job's gateways, unless the job is going to be refused.
---@param request table of Job.Store
---@param server server.Access
---@return string? problem, integer? status
local function announce_gateways(request, server)
  local refusal = server:look(function(db)
    return { select(3, successor(db, request)) }
  end)
  return refusal[1] or require("consul.connect.entries").write(server.config, request.Job), refusal[2]
end

--- The entries of gateways go back with the job.
---@param request table of Job.Revert
---@param server server.Access
---@return string? problem
local function vet_revert(request, server)
  local problem = vetted("revert")(request, server)
  local job = not problem
    and server:look(function(db)
      local head = state.jobs.head(db, request.Namespace, request.JobID)
      local allowed = head
        and state.scheduling.accepts_jobs(db)
        and (request.EnforcePriorVersion or head.Version) == head.Version
      local version = allowed
        and require("util.tables").find(state.jobs.history(db, assert(head)), "Version", request.JobVersion)
      return version and schema.type("Job"):unpack(version.packed)
    end)
  return problem
    or job and has_gateway(job) and require("consul.connect.entries").write(server.config, job)
    or nil
end

api.method("Job.Register", {
  doc = "Creates or updates a job. An unchanged job gets no new version.",
  route = { "PUT /v1/jobs", "PUT /v1/job/{JobID}" },
  request = { { "Job", "?Job" }, { embed = "JobRegisterOptions" } },
  body = { { "Job", "?JobSpec" }, { embed = "JobRegisterOptions" } },
  from_http = job_from_http,
  heavy = api.LARGE,
  portable = true,
  reply = REGISTERED,
  allow = { namespace = "submit-job register-job", when = demands.job },
  leader = function(request, ctx)
    local server = assert(ctx.server)
    if server.relay and request.Job and has_gateway(request.Job) then
      return server:relay(api.find("Job.Register"), request) -- the main loop keeps Consul's certificates current
    end
    local warnings, problem, status = admit(request, ctx, "register")
    if not warnings then
      return nil, problem, status
    end
    request.JobID, request.Warnings = request.Job.ID, warnings
    request.PackedJob, request.NodePool = schema.type("Job"):pack(request.Job), request.Job.NodePool
    if #request.PackedJob > api.LARGE then
      server:look(require("server.succession").compare_ahead, request)
    end
    if has_gateway(request.Job) then
      problem, status = announce_gateways(request, server)
    end
    if problem then
      return nil, problem, status
    end
    return server:write("Job.Store", request)
  end,
})

api.method("Job.Store", {
  doc = "Stores a job that has been admitted, and its evaluation, as one entry.",
  request = {
    JOB_ID,
    { "PackedJob", "bytes" },
    { "ComparedWith", "uint", doc = "The JobModifyIndex of the version that Changed is about." },
    { "Changed", "bool" },
    { "NodePool", "string" },
    { "Warnings", "string" },
    { embed = "JobRegisterOptions" },
  },
  reply = REGISTERED,
  allow = "internal",
  write = function(db, request)
    local head, packed, problem, status = successor(db, request)
    if problem then
      return nil, problem, status
    end
    head = packed and state.jobs.store(db, packed, request.Submission) or head
    local reply = evaluated(db, assert(head), "job-register", request.EvalPriority)
    reply.Warnings = request.Warnings
    return reply
  end,
})

api.method("Job.Plan", {
  doc = "Shows what registering a job would do, and changes nothing.",
  route = "PUT /v1/job/{JobID}/plan",
  request = { { "Job", "?Job" }, { "Diff", "bool" }, { "PolicyOverride", "bool" } },
  body = { { "Job", "?JobSpec" }, { "Diff", "bool" }, { "PolicyOverride", "bool" } },
  from_http = job_from_http,
  heavy = api.LARGE,
  reply = {
    { "Annotations", "?PlanAnnotations" },
    { "FailedTGAllocs", "map[AllocMetric]" },
    { "JobModifyIndex", "uint" },
    { "CreatedEvals", "[]Evaluation" },
    { "Diff", "?JobDiff" },
    { "NextPeriodicLaunch", "time" },
    { "Warnings", "string" },
  },
  allow = { namespace = "submit-job plan-job", when = demands.override },
  leader = function(request, ctx)
    local steering = ctx.agent and assert(ctx.server):scripts(request.Namespace)
    if steering and (steering.reconcile or steering.filter_node or steering.score_node) then
      return require("api.aside").handle(assert(api.find("Job.Plan")), request, ctx) -- off the main loop
    end
    local warnings, problem, status = admit(request, ctx, "plan")
    if not warnings then
      return nil, problem, status
    end
    local reply
    reply, problem, status = require("server.rehearsal")(assert(ctx.server), request.Job, request.Diff)
    if reply then
      local gap = reply.Warnings and warnings ~= "" and "\n\n" or ""
      reply.Warnings = warnings .. gap .. (reply.Warnings or "")
    end
    return reply, problem, status
  end,
})

api.method("Job.Deregister", {
  doc = "Stops a job, or with Purge forgets it as well.",
  route = "DELETE /v1/job/{JobID}",
  request = {
    JOB_ID,
    { "Purge", "bool" },
    { "Global", "bool" },
    { "NoShutdownDelay", "bool" },
    { "EvalPriority", "int" },
  },
  query = {
    purge = "Purge",
    global = "Global",
    no_shutdown_delay = "NoShutdownDelay",
    eval_priority = "EvalPriority",
  },
  reply = {
    { "EvalID", "string" },
    { "EvalCreateIndex", "uint" },
    { "JobModifyIndex", "uint" },
    { "VolumeEvalID", "string" },
    { "VolumeEvalIndex", "uint" },
  },
  allow = { namespace = "submit-job deregister-job purge-job", when = demands.purge },
  write = function(db, request)
    local head = state.jobs.head(db, request.Namespace, request.JobID)
    local ok, problem, status = check_priority(db, request.EvalPriority)
    if not ok or not head then
      return ok and {}, problem, status
    end
    for _, alloc in ipairs(request.NoShutdownDelay and state.allocs.of_job(db, head.Namespace, head.ID) or {}) do
      if state.allocs.is_live(alloc) then
        state.allocs.request(db, alloc, { NoShutdownDelay = true })
      end
    end
    if request.Purge then
      state.jobs.purge(db, head)
      head.JobModifyIndex = db.index
    else
      head = state.jobs.store_from(db, head, head.JobModifyIndex, { Stop = true })
    end
    return evaluated(db, head, "job-deregister", request.EvalPriority)
  end,
})

schema.record("JobEvalOptions", { { "ForceReschedule", "bool" } })

api.method("Job.Evaluate", {
  doc = "Has the scheduler look at a job again.",
  route = "PUT /v1/job/{JobID}/evaluate",
  request = { JOB_ID, { "EvalOptions", "JobEvalOptions" } },
  reply = REGISTERED,
  allow = { namespace = "submit-job evaluate-job" },
  write = function(db, request)
    local head = state.jobs.head(db, request.Namespace, request.JobID)
    if not head then
      return nil, "job not found", 404
    elseif state.jobs.is_parent(head) then
      return nil, ("can't evaluate %s job"):format(head.Periodic and "periodic" or "parameterized"), 400
    end
    local forced = request.EvalOptions.ForceReschedule
    for _, alloc in ipairs(forced and state.allocs.of_job(db, head.Namespace, head.ID) or {}) do
      if alloc.ClientStatus == "failed" and alloc.NextAllocation == "" then
        state.allocs.request(db, alloc, { ForceReschedule = true })
      end
    end
    return evaluated(db, head, "job-register")
  end,
})

api.method("Job.Revert", {
  doc = "Makes an earlier version of a job the next one.",
  route = "PUT /v1/job/{JobID}/revert",
  request = { JOB_ID, { "JobVersion", "uint" }, { "EnforcePriorVersion", "?uint" }, VETTED },
  reply = REGISTERED,
  allow = { namespace = "submit-job revert-job" },
  vet = vet_revert,
  write = function(db, request)
    local head = state.jobs.head(db, request.Namespace, request.JobID)
    if not state.scheduling.accepts_jobs(db) then
      return state.scheduling.accepts_jobs(db)
    elseif not head then
      return nil, ("job %q not found"):format(request.JobID), 404
    elseif request.JobVersion == head.Version then
      return nil, "can't revert to current version", 400
    elseif (request.EnforcePriorVersion or head.Version) ~= head.Version then
      return nil,
        ("Current job has version %d; enforcing version %d"):format(head.Version, request.EnforcePriorVersion)
    end
    local version = require("util.tables").find(state.jobs.history(db, head), "Version", request.JobVersion)
    if not version then
      return nil,
        ("job %q in namespace %q at version %d not found"):format(head.ID, head.Namespace, request.JobVersion),
        404
    end
    local job = assert(schema.type("Job"):unpack(version.packed))
    local problem, status = require("server.succession").check(db, nil, job.Namespace, job.NodePool, job)
    if problem then
      return nil, problem, status
    end
    local reply = evaluated(db, state.jobs.store_from(db, head, version.JobModifyIndex, {}), "job-register")
    reply.Warnings = request.Warnings
    return reply
  end,
})

api.method("Job.Stable", {
  doc = "Says whether a version of a job is one to revert to.",
  route = "PUT /v1/job/{JobID}/stable",
  request = { JOB_ID, { "JobVersion", "uint" }, { "Stable", "bool" } },
  reply = {},
  allow = { namespace = "submit-job stable-job" },
  write = function(db, request)
    local head = state.jobs.head(db, request.Namespace, request.JobID)
    local version = head
      and require("util.tables").find(state.jobs.history(db, head), "Version", request.JobVersion)
    if not head or not version then
      return nil, ("job %q at version %d not found"):format(request.JobID, request.JobVersion), 404
    end
    state.jobs.set_stable(db, head, version.JobModifyIndex, request.Stable)
    return {}
  end,
})

---@param db server.Db
---@param head table
---@param group string
---@param event table
local function note_scaling(db, head, group, event)
  local key = state.keys.scaling_events(head.Namespace, head.ID)
  local events = db:get_as(key, "map[[]ScalingEvent]") or {}
  event.Time, event.CreateIndex = db.now, db.index
  events[group] = table.move(events[group] or {}, 1, MOST_SCALING_EVENTS - 1, 2, { event })
  db:put(key, schema.type("map[[]ScalingEvent]"):pack(events))
end

api.method("Job.Scale", {
  doc = "Sets the count of a group, or with no count only records a scaling event.",
  route = "PUT /v1/job/{JobID}/scale",
  request = {
    JOB_ID,
    { "Count", "?int" },
    { "Target", "map[string]", doc = "Its Group names the group." },
    { "Message", "string" },
    { "Error", "bool" },
    { "Meta", "map[any]" },
    { "PolicyOverride", "bool" },
    { "EnforceIndex", "bool" },
    { "JobModifyIndex", "uint" },
    VETTED,
  },
  reply = REGISTERED,
  allow = { namespace = "submit-job scale-job", when = demands.override },
  vet = vetted("scale"),
  write = function(db, request)
    local head = state.jobs.head(db, request.Namespace, request.JobID)
    if not state.scheduling.accepts_jobs(db) then
      return state.scheduling.accepts_jobs(db)
    elseif not head then
      return nil, ("job %q not found"):format(request.JobID), 404
    end
    if request.EnforceIndex or request.JobModifyIndex > 0 then
      local ok, problem = enforce_index(head, request.JobModifyIndex)
      if not ok then
        return nil, problem
      end
    end
    local job = state.jobs.decode(db, head)
    local group, problem = require("server.succession").group_to_scale(db, job, request)
    if not group then
      return nil, problem, 400
    end
    local event = schema.type("ScalingEvent"):copy(request)
    local reply = { JobModifyIndex = head.JobModifyIndex }
    event.PreviousCount = group.Count
    if request.Count then
      group.Count = request.Count
      head = state.jobs.store_from(db, head, head.JobModifyIndex, { TaskGroups = job.TaskGroups })
      reply = evaluated(db, head, "job-scaling")
    end
    event.EvalID, reply.Warnings = reply.EvalID, request.Warnings
    note_scaling(db, head, group.Name, event)
    return reply
  end,
})
