--- `job why`: gathers what is known of a job, tries what it lacks on the placer, and has the rules put it in words.
local codec = require("core.codec")
local planner = require("server.planner")
local policy = require("policies.why")
local resources = require("server.resources")
local schema = require("schema")
local sources = require("server.why.sources")
local state = require("server.state")
local tables = require("util.tables")

local why = {}

local MOST_GROUPS, RECENT_EVALS = 32, 8

---@param alloc table
---@param db server.Db
---@return table<string, table>
local function tasks_of(db, alloc)
  local packed = state.allocs.rows:get(db, alloc.ID)
  local field = packed and codec.field(packed, "TaskStates")
  return field and schema.type("map[TaskState]"):unpack(field) or {}
end

---@param db server.Db
---@param request table
---@return server.WhyCase?
local function read(db, request)
  local namespace, id = request.Namespace, request.JobID
  local case = state.jobs.head(db, namespace, id) and planner.read(db, namespace, id) --[[@as server.WhyCase]]
  if not case then
    return nil
  end
  case.summary, case.blocked =
    db:get_as(state.keys.summaries(namespace, id), "StoredSummary"), state.evals.blocked(db, namespace, id)
  case.shows_nodes, case.paused = request.ShowsNodes, state.scheduling.config(db).PauseEvalBroker
  for _, packed in ipairs(state.evals.rows:of_job(db, namespace, id, RECENT_EVALS)) do
    local eval = assert(schema.type("Evaluation"):unpack(packed))
    case.pending = case.pending or eval.Status == "pending" and eval.WaitUntil <= case.now
    case.latest = case.latest or (eval.Status == "complete" or eval.Status == "failed") and eval or nil
  end
  return case
end

--- What every question to the placer about the job has.
---@param case server.WhyCase
---@return table request of Job.Survey
local function question_of(case)
  local job = case.job
  return {
    Namespace = job.Namespace,
    JobID = job.ID,
    JobType = job.Type,
    JobPriority = job.Priority,
    ShowsNodes = case.shows_nodes,
    Residents = planner.residents(case),
  }
end

---@param case server.WhyCase
---@param group table
---@param wanted integer
---@return table WhyGroup
local function group_of(case, group, wanted)
  local job, live = case.job, {}
  for _, alloc in ipairs(case.allocations) do
    live[#live + 1] = alloc.TaskGroup == group.Name and state.allocs.is_live(alloc) and alloc or nil
  end
  return {
    Name = group.Name,
    Wanted = wanted,
    NextName = require("policies.reconcile.names").free(job, group, live)(),
    Ask = (resources.ask(job, group)),
    Rating = case.steering and case.steering:rate(tables.merge(job, { TaskGroups = { group } })),
  }
end

--- The groups for which the scheduler found no node.
---@param case server.WhyCase
---@return table[] WhyGroups
local function lacking(case)
  local groups, failed = {}, case.latest and case.latest.FailedTGAllocs or {}
  for _, group in ipairs(not (case.held or case.job.Stop) and case.job.TaskGroups or {}) do
    local queued = case.summary.Summary[group.Name].Queued
    local probed = failed[group.Name] and case.job.Type:find("^sys") and case.summary.Live == 0
    if (queued > 0 or probed) and #groups < MOST_GROUPS then
      groups[#groups + 1] = group_of(case, group, math.max(queued, 1))
    end
  end
  return groups
end

---@param server server.Access
---@param case server.WhyCase
---@param node string
---@return table[]? WhyNodes, string? problem, integer? status
local function explain_node(server, case, node)
  local found, question = {}, question_of(case)
  for position = 1, math.min(#case.job.TaskGroups, MOST_GROUPS) do
    question.Groups = { group_of(case, case.job.TaskGroups[position], 1) }
    local own, problem, status =
      server:write_and_read("Job.SurveyNode", tables.merge(question, { NodeID = node }))
    if not own then
      return nil, problem, status
    end
    local best = server:write_and_read("Job.SurveyBest", question)
    found[position], own.Node.BestScore = own.Node, best and best.Score
  end
  return found
end

--- All of the answer but the lines of the log.
---@param server server.Access
---@param request table of Job.Diagnose
---@return table? JobWhy, string? problem, integer? status
function why.diagnose(server, request)
  local case = server:look(read, request)
  if not case then
    return nil, "job not found", 404
  elseif case.scripts.filter_node or case.scripts.score_node then
    case.steering = require("server.scripts.steering").new(server, case, case.scripts)
  end
  local answer, groups = { JobID = case.job.ID, Namespace = case.job.Namespace, Reasons = {} }, lacking(case)
  local problem, status
  if groups[1] then
    local reply
    reply, problem, status =
      server:write_and_read("Job.Survey", tables.merge(question_of(case), { Groups = groups }))
    answer.Placements = reply and reply.Placements
  end
  if request.NodeID ~= "" and not problem then
    answer.Node, problem, status = explain_node(server, case, request.NodeID)
  end
  if problem then
    return nil, problem, status
  end
  case.placements = answer.Placements or {}
  server:look(function(db)
    local function say(reason)
      table.insert(answer.Reasons, reason)
    end
    case.tasks = function(alloc)
      return tasks_of(db, alloc)
    end
    sources(db, case, say)
    answer.Failure = policy.explain(case, say)
    local node = answer.Failure and case.shows_nodes and state.nodes.brief(db, answer.Failure.NodeID)
    if node then
      answer.Failure.NodeName = node.Name
    end
  end)
  answer.Fine, answer.Summary = not answer.Reasons[1], policy.summary(case, answer.Reasons)
  return answer
end

return why
