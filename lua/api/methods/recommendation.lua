--- Recommendations: sizes that an autoscaler proposes for tasks, and that an operator applies or dismisses.
local api = require("api")
local demands = require("acl.demands")
local schema = require("schema")
local state = require("server.state")
local sys = require("core.sys")
local tables = require("util.tables")
require("schema.scaling")

local RECOMMENDATION = { "Recommendation", "?Recommendation" }
local LEAST = { CPU = 1, MemoryMB = 10 }

api.method("Recommendation.ListRecommendations", {
  doc = "Lists recommendations.",
  route = "GET /v1/recommendations",
  request = { { "JobID", "string" }, { "Group", "string" }, { "Task", "string" } },
  query = { job = "JobID", group = "Group", task = "Task" },
  reply = { { "Recommendations", "[]Recommendation" } },
  result = "Recommendations",
  allow = { namespace = "read-job submit-job submit-recommendation", lists = "namespace" },
  filters = true,
  read = function(db, request)
    if request.Group ~= "" and request.JobID == "" or request.Task ~= "" and request.Group == "" then
      return nil, "a task needs its group to be given, and a group its job", 400
    end
    return state.recommendations.rows:page(db, request, "Recommendations", function(each)
      return (request.JobID == "" or request.JobID == each.JobID)
        and (request.Group == "" or request.Group == each.Group)
        and (request.Task == "" or request.Task == each.Task)
    end)
  end,
})

api.method("Recommendation.GetRecommendation", {
  doc = "Reads a recommendation.",
  route = "GET /v1/recommendation/{RecommendationID}",
  request = { { "RecommendationID", "string" } },
  reply = { RECOMMENDATION },
  result = "Recommendation",
  missing = "recommendation not found",
  allow = { namespace = "read-job", of = "recommendation" },
  read = function(db, request)
    local found = state.recommendations.rows:get(db, request.RecommendationID)
    return { Recommendation = found, Index = found and found.ModifyIndex }
  end,
})

--- The stored recommendation for the same resource of the same task.
---@param db server.Db
---@param head table
---@param proposal table
---@return table?
local function rival_of(db, head, proposal)
  return tables.filter(state.recommendations.rows:of_job(db, head), function(each)
    return each.Group == proposal.Group and each.Task == proposal.Task and each.Resource == proposal.Resource
  end)[1]
end

api.method("Recommendation.UpsertRecommendation", {
  doc = "Proposes a size for a resource of a task, in place of any earlier proposal.",
  route = "PUT /v1/recommendation",
  request = { RECOMMENDATION },
  body = { { embed = "RecommendationProposal" } },
  from_http = function(request)
    request.Recommendation = schema.type("RecommendationProposal"):copy(request)
    return request
  end,
  reply = { RECOMMENDATION },
  result = "Recommendation",
  allow = { namespace = "submit-job submit-recommendation" },
  write = function(db, request)
    local new = request.Recommendation
    if not new or new.JobID == "" or new.Group == "" or new.Task == "" then
      return nil, "a recommendation needs a JobID, a Group and a Task", 400
    elseif not LEAST[new.Resource] then
      return nil, ('Resource must be "CPU" or "MemoryMB", not %q'):format(new.Resource), 400
    elseif new.Value < LEAST[new.Resource] then
      return nil, ("the Value for %s must be at least %d"):format(new.Resource, LEAST[new.Resource]), 400
    end
    local head = state.jobs.head(db, request.Namespace, new.JobID)
    local resources = head and state.recommendations.resources(state.jobs.decode(db, head), new)
    if not head then
      return nil, ("job %q not found"):format(new.JobID), 404
    elseif not resources then
      return nil, ("job %q has no task %q in a group %q"):format(new.JobID, new.Task, new.Group), 400
    end
    local rival = rival_of(db, head, new)
    if new.ID ~= "" and new.ID ~= (rival and rival.ID) then
      return nil, ("that resource of that task has no recommendation %q"):format(new.ID), 404
    end
    new.ID, new.Region, new.Namespace = rival and rival.ID or sys.uuid(), db.settings.region, head.Namespace
    new.JobVersion, new.Current, new.SubmitTime = head.Version, resources[new.Resource], db.now
    state.recommendations.rows:save(db, head, new)
    return { Recommendation = new }
  end,
})

api.method("Recommendation.DeleteRecommendations", {
  doc = "Forgets those of some recommendations that still exist.",
  request = { { "Recommendations", "[]string" } },
  reply = {},
  allow = "internal",
  write = function(db, request)
    for _, id in ipairs(request.Recommendations or {}) do
      local found = state.recommendations.rows:get(db, id)
      if found then
        state.recommendations.remove(db, found)
      end
    end
    return {}
  end,
})

schema.record("RecommendationOutcome", {
  { "Namespace", "string" },
  { "JobID", "string" },
  { "Recommendations", "[]string" },
})
schema.record("RecommendationFailure", { { embed = "RecommendationOutcome" }, { "Error", "string" } })
schema.record("RecommendationSuccess", {
  { embed = "RecommendationOutcome" },
  { "JobModifyIndex", "uint" },
  { "EvalID", "string" },
  { "EvalCreateIndex", "uint" },
  { "Warnings", "string" },
})

--- The jobs as the recommendations would leave them, each with the IDs of its own.
---@param db server.Db
---@param request table
---@return table<string, { job: table, ids: string[] }>? changes, string? problem, integer? status
local function resized_jobs(db, request)
  local changes, applied, dismissed = {}, tables.set(request.Apply), tables.set(request.Dismiss)
  for id in tables.sorted(tables.merge(applied, dismissed)) do
    local found = state.recommendations.rows:get(db, id)
    if not found then
      return nil, ("recommendation %q not found"):format(id), 404
    elseif applied[id] and dismissed[id] then
      return nil, ("recommendation %q cannot be both applied and dismissed"):format(id), 400
    elseif applied[id] then
      local key = state.keys.jobs(found.Namespace, found.JobID)
      changes[key] = changes[key]
        or { job = state.jobs.decode(db, assert(state.jobs.head(db, found.Namespace, found.JobID))), ids = {} }
      assert(state.recommendations.resources(changes[key].job, found))[found.Resource] = found.Value
      table.insert(changes[key].ids, id)
    end
  end
  return changes
end

--- Registers a resized job under the same rules as any other, unless it has changed meanwhile.
---@param server server.Server
---@param job table
---@return table? reply, string? problem
local function register(server, job)
  local admission = require("jobspec.admission")
  local admitted, notes = admission.run(job, server.settings, server:judges(job.Namespace, "register"))
  if not admitted then
    return nil, admission.error_text(notes)
  end
  return server:write_and_read("Job.Store", {
    Namespace = job.Namespace,
    JobID = job.ID,
    NodePool = admitted.NodePool,
    PackedJob = schema.type("Job"):pack(admitted),
    Warnings = admission.warning_text(notes),
    EnforceIndex = true,
    JobModifyIndex = job.JobModifyIndex,
  })
end

api.method("Recommendation.ApplyRecommendations", {
  doc = "Applies and dismisses recommendations. Each job gets one new version, or an entry in Errors.",
  route = "PUT /v1/recommendations/apply",
  request = { { "Apply", "[]string" }, { "Dismiss", "[]string" }, { "PolicyOverride", "bool" } },
  reply = { { "UpdatedJobs", "[]RecommendationSuccess" }, { "Errors", "[]RecommendationFailure" } },
  allow = { when = demands.recommendations },
  leader = function(request, ctx)
    local server = assert(ctx.server)
    if not (request.Apply or {})[1] and not (request.Dismiss or {})[1] then
      return nil, "give recommendations to apply or to dismiss", 400
    end
    local changes, problem, status = server:look(resized_jobs, request)
    if not changes then
      return nil, problem, status
    end
    local updated, errors, spent = {}, {}, tables.extend({}, request.Dismiss)
    for _, change in tables.sorted(changes) do
      local reply, failure = register(server, change.job)
      local outcome =
        { Namespace = change.job.Namespace, JobID = change.job.ID, Recommendations = change.ids }
      table.insert(reply and updated or errors, tables.merge(outcome, reply or { Error = failure }))
      tables.extend(spent, reply and change.ids)
    end
    local done
    done, problem, status =
      server:write_and_read("Recommendation.DeleteRecommendations", { Recommendations = spent })
    return done and { UpdatedJobs = updated, Errors = errors, Index = done.Index }, problem, status
  end,
})
