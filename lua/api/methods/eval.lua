--- Evaluations.
local api = require("api")
local codec = require("core.codec")
local schema = require("schema")
local state = require("server.state")
require("schema.evaluation")

local READ = { namespace = "read-job" }

---@param db server.Db
---@param request table
---@return table? reply, string? problem, integer? status
local function list(db, request)
  local text = schema.type("string")
  local job = request.FilterJobID ~= "" and text:pack(request.FilterJobID)
  local status = request.FilterEvalStatus ~= "" and text:pack(request.FilterEvalStatus)
  return state.evals.rows:page(db, request, "Evaluations", "Evaluation", function(packed)
    local wanted = (not job or codec.field(packed, "JobID") == job)
      and (not status or codec.field(packed, "Status") == status)
    return wanted and codec.raw(packed)
  end)
end

local FILTERS = { { "FilterJobID", "string" }, { "FilterEvalStatus", "string" } }
local FILTER_PARAMETERS = { job = "FilterJobID", status = "FilterEvalStatus" }

api.method("Eval.List", {
  doc = "Lists evaluations.",
  route = "GET /v1/evaluations",
  request = FILTERS,
  query = FILTER_PARAMETERS,
  reply = { { "Evaluations", "[]Evaluation" } },
  result = "Evaluations",
  allow = READ,
  filters = true,
  read = list,
})

api.method("Eval.Count", {
  doc = "Counts evaluations.",
  route = "GET /v1/evaluations/count",
  request = FILTERS,
  query = FILTER_PARAMETERS,
  reply = { { "Count", "int" } },
  allow = READ,
  filters = true,
  read = function(db, request)
    request.PerPage, request.NextToken = 0, ""
    local page, problem, status = list(db, request)
    return page and { Count = #page.Evaluations }, problem, status
  end,
})

api.method("Eval.GetEval", {
  doc = "Reads an evaluation.",
  route = "GET /v1/evaluation/{EvalID}",
  request = { { "EvalID", "string" }, { "IncludeRelated", "bool" } },
  query = { related = "IncludeRelated" },
  reply = { { "Eval", "?Evaluation" } },
  result = "Eval",
  missing = "eval not found",
  allow = READ,
  read = function(db, request)
    local eval = state.evals.get(db, request.EvalID)
    if eval and request.IncludeRelated then
      eval.RelatedEvals = state.evals.related(db, eval)
    end
    return { Eval = eval, Index = eval and eval.ModifyIndex }
  end,
})

api.method("Eval.Allocations", {
  doc = "Lists the allocations that an evaluation made or updated.",
  route = "GET /v1/evaluation/{EvalID}/allocations",
  request = { { "EvalID", "string" } },
  reply = { { "Allocations", "[]AllocListStub" } },
  result = "Allocations",
  allow = READ,
  read = function(db, request)
    local eval = state.evals.get(db, request.EvalID)
    return { Allocations = eval and state.allocs.stubs_with(db, eval, "EvalID") }
  end,
})
