--- Housekeeping.
local api = require("api")
local state = require("server.state")

api.method("System.GarbageCollect", {
  doc = "Removes all that has ended, however recently.",
  route = "PUT /v1/system/gc",
  allow = "management",
  leader = function(_, ctx)
    return require("server.collector").collect(assert(ctx.server), true)
  end,
})

local MOST_RECOUNTS = 50

api.method("System.Recount", {
  doc = "Counts the summaries of a slice of the jobs again, and says where the next begins.",
  request = { { "From", "string" } },
  reply = { { "Next", "string" } },
  allow = "internal",
  write = function(db, request)
    local found = db:scan(state.keys.jobs(), request.From ~= "" and request.From or nil, MOST_RECOUNTS + 1)
    for position = 1, math.min(#found, MOST_RECOUNTS) do
      state.summaries.recount(db, db:get_as(found[position], "JobHead"))
    end
    return { Next = found[MOST_RECOUNTS + 1] }
  end,
})

api.method("System.ReconcileJobSummaries", {
  doc = "Counts every job's summary again, from the allocations and children that are kept.",
  route = "PUT /v1/system/reconcile/summaries",
  allow = "management",
  leader = function(_, ctx)
    local from = ""
    repeat
      local reply, problem, status = assert(ctx.server):write_and_read("System.Recount", { From = from })
      if not reply then
        return nil, problem, status
      end
      from = reply.Next
    until from == ""
    return {}
  end,
})
