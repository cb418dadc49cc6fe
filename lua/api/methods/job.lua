--- Reading jobs, and what belongs to them.
local api = require("api")
local codec = require("core.codec")
local schema = require("schema")
local state = require("server.state")
require("schema.deployment")
require("schema.evaluation")
require("schema.job.diff")
require("schema.job_status")

local READ = { namespace = "read-job" }
local JOB_ID, ALL = { "JobID", "string" }, { "All", "bool", doc = "Also those of a purged job of this name." }

api.method("Job.List", {
  doc = "Lists jobs.",
  route = "GET /v1/jobs",
  request = { { "Fields", "?JobStubFields" } },
  query = { meta = "Fields.Meta" },
  reply = { { "Jobs", "[]JobListStub" } },
  result = "Jobs",
  allow = { namespace = "list-jobs", lists = "namespace" },
  filters = true,
  read = function(db, request)
    return state.stubs.jobs(db, request)
  end,
})

api.method("Job.GetJob", {
  doc = "Reads a job.",
  route = "GET /v1/job/{JobID}",
  request = { JOB_ID },
  reply = { { "Job", "?Job" } },
  result = "Job",
  missing = "job not found",
  allow = READ,
  read = function(db, request)
    local job, index = state.jobs.current(db, request.Namespace, request.JobID)
    return { Job = job, Index = index }
  end,
})

api.method("Job.Summary", {
  doc = "Counts a job's allocations by group and status.",
  route = "GET /v1/job/{JobID}/summary",
  request = { JOB_ID },
  reply = { { "JobSummary", "?JobSummary" } },
  result = "JobSummary",
  missing = "job not found",
  allow = READ,
  read = function(db, request)
    local summary = db:get_as(state.keys.summaries(request.Namespace, request.JobID), "JobSummary")
    return { JobSummary = summary, Index = summary and summary.ModifyIndex }
  end,
})

api.method("Job.GetJobVersions", {
  doc = "Lists the versions of a job that are kept, from new to old.",
  route = "GET /v1/job/{JobID}/versions",
  request = {
    JOB_ID,
    { "Diffs", "bool", doc = "Compare each with the one before it." },
    { "DiffVersion", "?uint", doc = "Compare each with this one instead." },
    { "DiffTagName", "string" },
  },
  query = { diffs = "Diffs", diff_version = "DiffVersion", diff_tag = "DiffTagName" },
  reply = { { "Versions", "[]Job" }, { "Diffs", "[]JobDiff" } },
  allow = READ,
  read = function(db, request)
    local head = state.jobs.head(db, request.Namespace, request.JobID)
    if not head then
      return nil, "job versions not found", 404
    end
    local versions, diffs, base = {}, nil, nil
    for position, version in ipairs(state.jobs.history(db, head)) do
      local job = position == 1 and state.jobs.decode(db, head) or schema.type("Job"):unpack(version.packed)
      local tagged = job.VersionTag and job.VersionTag.Name == request.DiffTagName
      versions[position], base = job, (job.Version == request.DiffVersion or tagged) and job or base
    end
    if not base and (request.DiffVersion or request.DiffTagName ~= "") then
      return nil, "the version to compare with was not found", 404
    end
    for position = 1, request.Diffs and #versions - (base and 0 or 1) or 0 do
      diffs = diffs or {}
      diffs[position] = require("jobspec.diff").jobs(base or versions[position + 1], versions[position], true)
    end
    return { Versions = versions, Diffs = diffs, Index = head.ModifyIndex }
  end,
})

api.method("Job.GetJobSubmission", {
  doc = "Reads the text that a version of a job was made from.",
  route = "GET /v1/job/{JobID}/submission",
  request = {
    JOB_ID,
    { "Version", "?uint" },
    { "Optional", "bool", doc = "If no text was kept, give an empty one rather than 404." },
  },
  query = { version = "Version", optional = "Optional" },
  from_http = function(request)
    return request.Version and request, "Unable to parse job submission version parameter", 400
  end,
  reply = { { "Submission", "?JobSubmission" } },
  result = "Submission",
  missing = "job source not found",
  allow = READ,
  read = function(db, request)
    local _, values = db:scan(state.keys.submissions(request.Namespace, request.JobID))
    for _, packed in ipairs(values) do
      local submission = assert(schema.type("JobSubmission"):unpack(packed))
      if submission.Version == (request.Version or 0) then
        return { Submission = submission, Index = submission.JobModifyIndex }
      end
    end
    return { Submission = request.Optional and { Source = "" } or nil }
  end,
})

--- The rows that belong to the job as it is now, unless the request asks for all.
---@param db server.Db
---@param request table
---@param rows state.Collection
---@return any[]
local function rows_of(db, request, rows)
  local head = not request.All and state.jobs.head(db, request.Namespace, request.JobID)
  local created, found = head and schema.type("uint"):pack(head.CreateIndex), {}
  for _, packed in ipairs(rows:of_job(db, request.Namespace, request.JobID)) do
    if not created or codec.field(packed, "JobCreateIndex") == created then
      found[#found + 1] = codec.raw(packed)
    end
  end
  return found
end

api.method("Job.Allocations", {
  doc = "Lists a job's allocations.",
  route = "GET /v1/job/{JobID}/allocations",
  request = { JOB_ID, ALL },
  query = { all = "All" },
  reply = { { "Allocations", "[]AllocListStub" } },
  result = "Allocations",
  allow = READ,
  read = function(db, request)
    return { Allocations = rows_of(db, request, state.allocs.rows) }
  end,
})

api.method("Job.Evaluations", {
  doc = "Lists a job's evaluations.",
  route = "GET /v1/job/{JobID}/evaluations",
  request = { JOB_ID },
  reply = { { "Evaluations", "[]Evaluation" } },
  result = "Evaluations",
  allow = READ,
  read = function(db, request)
    local rows = state.evals.rows:of_job(db, request.Namespace, request.JobID)
    return { Evaluations = require("util.tables").map(rows, codec.raw) }
  end,
})

api.method("Job.Deployments", {
  doc = "Lists a job's deployments.",
  route = "GET /v1/job/{JobID}/deployments",
  request = { JOB_ID, ALL },
  query = { all = "All" },
  reply = { { "Deployments", "[]Deployment" } },
  result = "Deployments",
  allow = READ,
  read = function(db, request)
    return { Deployments = rows_of(db, request, state.deployments.rows) }
  end,
})

api.method("Job.LatestDeployment", {
  doc = "Reads a job's most recent deployment.",
  route = "GET /v1/job/{JobID}/deployment",
  request = { JOB_ID, ALL },
  query = { all = "All" },
  reply = { { "Deployment", "?Deployment" } },
  result = "Deployment",
  allow = READ,
  read = function(db, request)
    return { Deployment = table.remove(rows_of(db, request, state.deployments.rows)) }
  end,
})

api.method("Job.ScaleStatus", {
  doc = "Reads the counts and the scaling events of a job's groups.",
  route = "GET /v1/job/{JobID}/scale",
  request = { JOB_ID },
  reply = { { "JobScaleStatus", "?JobScaleStatus" } },
  result = "JobScaleStatus",
  missing = "job not found",
  allow = { namespace = "read-job-scaling read-job" },
  read = function(db, request)
    local head = state.jobs.head(db, request.Namespace, request.JobID)
    if not head then
      return {}
    end
    local events = db:get_as(state.keys.scaling_events(head.Namespace, head.ID), "map[[]ScalingEvent]") or {}
    local groups = {}
    for _, group in ipairs(state.jobs.decode(db, head).TaskGroups) do
      groups[group.Name] = {
        Desired = group.Count,
        Placed = 0,
        Running = 0,
        Healthy = 0,
        Unhealthy = 0,
        Events = events[group.Name],
      }
    end
    for _, alloc in ipairs(state.allocs.of_job(db, head.Namespace, head.ID)) do
      local group = state.allocs.is_live(alloc) and groups[alloc.TaskGroup]
      if group then
        local healthy = (alloc.DeploymentStatus or {}).Healthy
        group.Placed = group.Placed + 1
        group.Running = group.Running + (alloc.ClientStatus == "running" and 1 or 0)
        group.Healthy = group.Healthy + (healthy == true and 1 or 0)
        group.Unhealthy = group.Unhealthy + (healthy == false and 1 or 0)
      end
    end
    return {
      JobScaleStatus = {
        JobID = head.ID,
        Namespace = head.Namespace,
        JobCreateIndex = head.CreateIndex,
        JobModifyIndex = head.ModifyIndex,
        JobStopped = head.Stop,
        TaskGroups = groups,
      },
    }
  end,
})

schema.record("JobAction", { { embed = "Action" }, { "TaskName", "string" }, { "TaskGroupName", "string" } })

api.method("Job.GetActions", {
  doc = "Lists the actions of a job's tasks.",
  route = "GET /v1/job/{JobID}/actions",
  request = { JOB_ID },
  reply = { { "Actions", "[]JobAction" } },
  result = "Actions",
  missing = "job not found",
  allow = READ,
  read = function(db, request)
    local head, actions = state.jobs.head(db, request.Namespace, request.JobID), {}
    for _, group in ipairs(head and state.jobs.decode(db, head).TaskGroups or {}) do
      for _, task in ipairs(group.Tasks or {}) do
        for _, action in ipairs(task.Actions or {}) do
          action.TaskName, action.TaskGroupName, actions[#actions + 1] = task.Name, group.Name, action
        end
      end
    end
    return { Actions = head and actions }
  end,
})
