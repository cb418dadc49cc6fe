--- Why a job is not running.
local api = require("api")
local schema = require("schema")
local state = require("server.state")
require("schema.plan")
require("schema.why")

local JOB_ID, NODE_ID = { "JobID", "string" }, { "NodeID", "string" }
local SHOWS_NODES = { "ShowsNodes", "bool", doc = "The caller may read nodes." }

--- Reading more allocations than this would hold up other requests.
local MANY_ALLOCS = 1000

--- Whether a job is large, or has scripts that look at every node.
---@param db server.Db
---@param request table
---@return boolean
local function is_slow(db, request)
  local scripts = state.scripts.by_hook(db, request.Namespace)
  local allocs = db:scan(state.keys.job_allocs(request.Namespace, request.JobID), nil, MANY_ALLOCS)
  return (scripts.filter_node or scripts.score_node or allocs[MANY_ALLOCS]) ~= nil
end

api.method("Job.Why", {
  doc = "Says why a job is not running or not healthy. Nodes and logs are shown only to those who may read them.",
  route = "GET /v1/job/{JobID}/why",
  request = { JOB_ID, { "NodeID", "string", doc = "Also explain this node, which needs `node` read." } },
  query = { node_id = "NodeID" },
  reply = { { "Why", "?JobWhy" } },
  result = "Why",
  allow = {
    namespace = "read-job",
    when = function(caller, request)
      return (request.NodeID or "") == "" or caller:may("node", "read")
    end,
  },
  leader = function(request, ctx)
    local server, caller, method = assert(ctx.server), request.caller, assert(api.find("Job.Diagnose"))
    if not server:catch_up() then
      return nil, require("api.errors").NO_LEADER
    end
    local question = {
      Namespace = request.Namespace,
      JobID = request.JobID,
      NodeID = request.NodeID,
      ShowsNodes = caller:may("node", "read"),
    }
    local run = server:look(is_slow, request) and require("api.aside").handle or require("api.dispatch").run
    local reply, problem, status = run(method, question, ctx)
    if not reply then
      return nil, problem, status
    end
    local answer = schema.type(method.reply_type):copy(reply).Why
    answer.Withheld = { not question.ShowsNodes and "nodes" or nil }
    if answer.Failure and caller:in_namespace(request.Namespace, "read-logs read-fs") then
      require("server.why.logs")(ctx, request, answer.Failure)
    elseif answer.Failure then
      table.insert(answer.Withheld, "logs")
    end
    return { Why = answer }
  end,
})

api.method("Job.Diagnose", {
  doc = "The part of Job.Why that needs only the servers.",
  request = { JOB_ID, NODE_ID, SHOWS_NODES },
  reply = { { "Why", "JobWhy" } },
  allow = "internal",
  leader = function(request, ctx)
    local answer, problem, status = require("server.why").diagnose(assert(ctx.server), request)
    return answer and { Why = answer }, problem, status
  end,
})

schema.record("WhyGroup", {
  { "Name", "string" },
  { "Wanted", "int" },
  { "NextName", "string", doc = "Of its next copy, whose index picks its volumes." },
  { "Ask", "PlanAsk" },
  { "Rating", "?PlanRating" },
})

---@param name string
---@param doc string
---@param result table the one field of its reply
---@param handler fun(survey: table, db: server.Db, request: table): table?, string?, integer?
local function surveying(name, doc, result, handler)
  api.method(name, {
    doc = doc,
    request = {
      JOB_ID,
      NODE_ID,
      SHOWS_NODES,
      { "JobType", "string" },
      { "JobPriority", "int" },
      { "Residents", "map[map[int]]" },
      { "Groups", "[]WhyGroup" },
    },
    reply = { result },
    allow = "internal",
    dry = true,
    write = function(db, request)
      return handler(require("server.why.survey"), db, request)
    end,
  })
end

surveying(
  "Job.Survey",
  "Tries the copies that a job lacks.",
  { "Placements", "[]WhyPlacement" },
  function(survey, db, request)
    return { Placements = survey.placements(db, request) }
  end
)

surveying("Job.SurveyNode", "Tries a copy on one node.", { "Node", "WhyNode" }, function(survey, db, request)
  local node = survey.node(db, request)
  return node and { Node = node }, "node not found", 404
end)

surveying(
  "Job.SurveyBest",
  "Scores the node that a copy would get.",
  { "Score", "float" },
  function(survey, db, request)
    return { Score = survey.best_score(db, request) }
  end
)
