--- Moves with no dip, and the rebalances that make them.
local api = require("api")
local codec = require("core.codec")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.move")
require("schema.plan")

local JOB_ID, MOVES = { "JobID", "string" }, { "Moves", "[]Move" }
local DRY_RUN = { "DryRun", "bool", doc = "Only say what would move." }
local REBALANCE = { { embed = "Rebalance" } }

api.method("Move.List", {
  doc = "Lists the moves that are under way, and those that have lately ended.",
  route = "GET /v1/moves",
  request = { JOB_ID, { "NodeID", "string", doc = "Only those off this node." } },
  query = { job = "JobID", node = "NodeID" },
  reply = { MOVES },
  result = "Moves",
  allow = { namespace = "read-job", lists = "namespace" },
  filters = true,
  read = function(db, request)
    local all, job = request.Namespace == "*", request.JobID ~= "" and request.JobID or nil
    return state.listing.page(db, request, "Moves", {
      prefix = all and state.keys.moves() or state.keys.moves(request.Namespace, job),
      record = "Move",
      item = function(packed)
        local move = assert(schema.type("Move"):unpack(packed))
        local shown = (not job or job == move.JobID)
          and (request.NodeID == "" or request.NodeID == move.FromNodeID)
        return shown and codec.raw(packed) or nil
      end,
      token = state.listing.hex_token,
      resume = state.listing.hex_key,
    })
  end,
})

api.method("Move.RebalanceJob", {
  doc = "Moves the copies of a service that are not where its spreads and affinities would now put them.",
  route = "PUT /v1/rebalance/job/{JobID}",
  request = {
    JOB_ID,
    DRY_RUN,
    { "Group", "string", doc = "Only this group." },
    { "Limit", "int", doc = "The most copies to move; 1,000 if 0." },
  },
  reply = REBALANCE,
  allow = { namespace = "alloc-lifecycle" },
  heavy = -1, -- always: it may run scripts over every node, and scripts may call it
  leader = function(request, ctx)
    return require("server.rebalance").job(assert(ctx.server), request)
  end,
})

api.method("Move.RebalanceNodes", {
  doc = "Frees nodes by moving their services to other nodes that are in use. The reply names only the jobs that the caller may read.",
  route = "PUT /v1/rebalance/nodes",
  request = {
    DRY_RUN,
    { "NodeIDs", "[]string", doc = "Free only these." },
    { "NodePool", "string", doc = "Free only nodes of this pool." },
    { "Limit", "int", doc = "The most nodes to free; 1,000 if 0." },
    { "MarkIneligible", "bool", doc = "Keep new work off the nodes that are being freed." },
  },
  reply = REBALANCE,
  allow = { node = "write", lists = "namespace", shows = "read-job" },
  leader = function(request, ctx)
    local result, problem, status = require("server.rebalance").nodes(assert(ctx.server), request)
    for _, list in ipairs(result and request.visible and { result.Moves or {}, result.Obstacles or {} } or {}) do
      for position, each in ipairs(list) do
        if (each.JobID or "") ~= "" and not request.visible(each.Namespace) then
          list[position] = tables.merge(each, {
            AllocID = "",
            Namespace = "",
            JobID = "",
            TaskGroup = "",
            Name = "",
            Reason = each.Reason and "it runs a job that you may not read",
          })
        end
      end
    end
    return result, problem, status
  end,
})

---@param db server.Db
---@param chosen fun(move: table): boolean
---@param ... string a namespace and a job, or nothing for all
---@return table reply
local function cancel(db, chosen, ...)
  local moves = require("server.state.moves")
  local open = tables.filter(moves.open(db, ...), chosen)
  for _, move in ipairs(open) do
    moves.cancel(db, move, "the rebalance was canceled")
  end
  return { Canceled = #open }
end

local CANCELED = { { "Canceled", "int", doc = "How many moves." } }

api.method("Move.CancelJob", {
  doc = "Cancels the moves that rebalances have left for a job, and stops their replacements.",
  route = "DELETE /v1/rebalance/job/{JobID}",
  request = { JOB_ID },
  reply = CANCELED,
  allow = { namespace = "alloc-lifecycle" },
  write = function(db, request)
    if not state.jobs.head(db, request.Namespace, request.JobID) then
      return nil, "job not found", 404
    end
    return cancel(db, function(move)
      return move.Cause ~= "drain"
    end, request.Namespace, request.JobID)
  end,
})

api.method("Move.CancelNodes", {
  doc = "Cancels the moves that are left of a rebalance of nodes, and stops their replacements.",
  route = "DELETE /v1/rebalance/nodes",
  reply = CANCELED,
  allow = { node = "write" },
  write = function(db)
    return cancel(db, function(move)
      return move.Cause == "node-rebalance"
    end)
  end,
})

api.method("Move.Rehearse", {
  doc = "Finds the moves of a rebalance: of a job, or else of the candidates among the nodes.",
  request = {
    { "Ticket", "string", doc = "The caller's name for this trial." },
    { "Continue", "bool", doc = "Go on with one that was unfinished. Only Ticket is read." },
    JOB_ID,
    { "Group", "string" },
    { "Candidates", "[]string" },
    { "InUse", "[]string" },
    { "Limit", "int" },
    { "Ratings", "map[PlanRating]" },
  },
  reply = { { embed = "Rebalance" }, { "Unfinished", "bool" } },
  allow = "internal",
  dry = true,
  write = function(db, request)
    return require("server.rebalance.slices")(db, request)
  end,
})

api.method("Move.Begin", {
  doc = "Begins the moves of a rebalance.",
  request = { MOVES, { "MarkIneligible", "bool" } },
  reply = { MOVES },
  allow = "internal",
  write = function(db, request)
    return require("server.rebalance").begin(db, request)
  end,
})
