--- Allocations, as the servers know them.
local api = require("api")
local demands = require("acl.demands")
local schema = require("schema")
local state = require("server.state")
require("schema.allocation")

schema.record("AllocStubFields", { { "Resources", "bool" }, { "TaskStates", "?bool" } })

api.method("Alloc.List", {
  doc = "Lists allocations.",
  route = "GET /v1/allocations",
  request = { { "Fields", "?AllocStubFields" } },
  query = { resources = "Fields.Resources", task_states = "Fields.TaskStates" },
  reply = { { "Allocations", "[]AllocListStub" } },
  result = "Allocations",
  allow = { namespace = "read-job", lists = "namespace" },
  filters = true,
  read = function(db, request)
    local allocs = state.allocs
    return allocs.rows:page(db, request, "Allocations", "Allocation", function(packed)
      return allocs.stub(packed, request.Fields)
    end, function(packed)
      return allocs.whole(db, allocs.brief(packed))
    end)
  end,
})

api.method("Alloc.GetAlloc", {
  doc = "Reads an allocation, with its job.",
  route = "GET /v1/allocation/{AllocID}",
  request = { { "AllocID", "string" } },
  reply = { { "Alloc", "?Allocation" } },
  result = "Alloc",
  missing = "alloc not found",
  allow = { namespace = "read-job", of = "alloc", or_node = demands.related_alloc },
  read = function(db, request)
    local alloc = state.allocs.get(db, request.AllocID)
    return alloc and { Alloc = state.allocs.whole(db, alloc), Index = alloc.ModifyIndex } or {}
  end,
})

api.method("Alloc.Stop", {
  doc = "Stops an allocation, which is then replaced.",
  route = "PUT /v1/allocation/{AllocID}/stop",
  request = { { "AllocID", "string" }, { "NoShutdownDelay", "bool" }, { "Reschedule", "bool" } },
  query = { no_shutdown_delay = "NoShutdownDelay", reschedule = "Reschedule" },
  reply = { { "EvalID", "string" } },
  allow = { namespace = "alloc-lifecycle", of = "alloc" },
  write = function(db, request)
    local alloc = state.allocs.get(db, request.AllocID)
    if not alloc then
      return nil, ("Unknown allocation %q"):format(request.AllocID), 404
    end
    local transition =
      { Migrate = true, NoShutdownDelay = request.NoShutdownDelay, Reschedule = request.Reschedule }
    state.allocs.request(db, alloc, transition)
    return { EvalID = state.evals.create(db, state.allocs.job_of(db, alloc), "alloc-stop") }
  end,
})
