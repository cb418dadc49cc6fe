--- Rolling restarts after a change of a template.
local api = require("api")
local codec = require("core.codec")
local errors = require("api.errors")
local state = require("server.state")
require("schema.move")

local JOB_ID, ALLOC_ID = { "JobID", "string" }, { "AllocID", "string" }
local LONGEST_TICKET = 64

api.method("RestartTurn.List", {
  doc = "Lists the allocations that wait for a turn to restart, or have one.",
  route = "GET /v1/rolling-restarts",
  request = { JOB_ID },
  query = { job = "JobID" },
  reply = { { "Turns", "[]RestartTurn" } },
  result = "Turns",
  allow = { namespace = "read-job", lists = "namespace" },
  filters = true,
  read = function(db, request)
    local all, job = request.Namespace == "*", request.JobID ~= "" and request.JobID or nil
    return state.listing.page(db, request, "Turns", {
      prefix = all and state.keys.restart_turns() or state.keys.restart_turns(request.Namespace, job),
      record = "RestartTurn",
      item = function(packed, key)
        return (not job or job == key:match("^.[^\0]*\0([^\0]*)")) and codec.raw(packed) or nil
      end,
      token = state.listing.hex_token,
      resume = state.listing.hex_key,
    })
  end,
})

api.method("RestartTurn.Resume", {
  doc = "Passes on the turns that a job's unhealthy and lost copies hold.",
  route = "PUT /v1/rolling-restarts/resume/{JobID}",
  request = { JOB_ID },
  reply = { { "Passed", "int", doc = "How many turns." } },
  allow = { namespace = "alloc-lifecycle" },
  write = function(db, request)
    if not state.jobs.head(db, request.Namespace, request.JobID) then
      return nil, "job not found", 404
    end
    return { Passed = require("server.state.restart_turns").resume(db, request.Namespace, request.JobID) }
  end,
})

api.method("RestartTurn.Report", {
  doc = "A node asks for an allocation's turn, or says how its restart goes.",
  request = {
    ALLOC_ID,
    { "Ticket", "string" },
    { "Status", "string", doc = "waiting, restarting, unhealthy or done." },
  },
  allow = "client",
  write = function(db, request)
    local turns, alloc = require("server.state.restart_turns"), state.allocs.get(db, request.AllocID)
    if not alloc or alloc.NodeID ~= request.CallingNode then
      return nil, errors.DENIED
    elseif not turns.DESCRIPTIONS[request.Status] then
      return nil, ("%q is not a status that a node can report"):format(request.Status), 400
    elseif request.Ticket == "" or #request.Ticket > LONGEST_TICKET then
      return nil, ("a ticket must be 1 to %d bytes long"):format(LONGEST_TICKET), 400
    end
    turns.report(db, alloc, request.Ticket, request.Status)
    return {}
  end,
})

api.method("RestartTurn.Get", {
  doc = "Tells a node whether an allocation has its turn.",
  request = { ALLOC_ID },
  reply = { { "Turn", "?RestartTurn" } },
  allow = "client",
  read = function(db, request)
    local alloc = state.allocs.get(db, request.AllocID)
    if not alloc or alloc.NodeID ~= request.CallingNode then
      return nil, errors.DENIED
    end
    local turn = require("server.state.restart_turns").of_alloc(db, alloc)
    return { Turn = turn, Index = turn and turn.ModifyIndex }
  end,
})
