--- Evaluations.
local api = require("api")
local codec = require("core.codec")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.evaluation")

local READ = { namespace = "read-job", of = "eval" }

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
  allow = { namespace = "read-job", lists = "namespace" },
  filters = true,
  read = list,
})

api.method("Eval.Count", {
  doc = "Counts evaluations.",
  route = "GET /v1/evaluations/count",
  request = FILTERS,
  query = FILTER_PARAMETERS,
  reply = { { "Count", "int" } },
  allow = { namespace = "read-job", lists = "namespace" },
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

local MOST_DELETED_AT_ONCE = 500

api.method("Eval.Remove", {
  doc = "Deletes the evaluations with some IDs, or a slice of those that match a filter.",
  request = { { "EvalIDs", "[]string" }, table.unpack(FILTERS) },
  reply = { { "Count", "int" } },
  allow = "internal",
  write = function(db, request)
    if not state.scheduling.config(db).PauseEvalBroker then
      return nil, "eval broker is enabled; eval broker must be paused to delete evals", 400
    end
    local ids, token = tables.set(request.EvalIDs), nil
    if request.Filter ~= "" then
      local page, problem, status = list(db, request)
      if not page then
        return nil, problem, status
      end
      for _, found in ipairs(page.Evaluations) do
        ids[schema.type("EvaluationStub"):copy(found).ID] = true
      end
      token = page.NextToken
    end
    for id in pairs(ids) do
      local eval = state.evals.get(db, id)
      if not eval then
        return nil, "eval not found", 404
      elseif state.evals.is_open(eval) then
        state.evals.close(db, eval, "canceled")
      end
      state.evals.rows:remove(db, eval)
    end
    return { Count = #tables.keys(ids), NextToken = token }
  end,
})

api.method("Eval.Delete", {
  doc = "Deletes evaluations by ID, or by a filter in every namespace. Scheduling must be paused.",
  route = "DELETE /v1/evaluations",
  request = { { "EvalIDs", "[]string" } },
  body = { { "EvalIDs", "[]string" }, { "Expression", "string", json = "Filter" } },
  from_http = function(request)
    request.Filter = request.Expression or request.Filter
    return request
  end,
  reply = { { "Count", "int" } },
  allow = "management",
  filters = true,
  leader = function(request, ctx)
    if ((request.EvalIDs or {})[1] == nil) == (request.Filter == "") then
      return nil, "evals must be deleted by either ID or filter", 400
    end
    local slice =
      { EvalIDs = request.EvalIDs, Filter = request.Filter, Namespace = "*", PerPage = MOST_DELETED_AT_ONCE }
    local total = { Count = 0 }
    repeat
      local reply, problem, status = assert(ctx.server):write_and_read("Eval.Remove", slice)
      if not reply then
        return nil, problem, status
      end
      total.Count, total.Index, slice.NextToken = total.Count + reply.Count, reply.Index, reply.NextToken
    until reply.NextToken == ""
    return total
  end,
})
