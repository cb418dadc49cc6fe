--- The cluster in a few numbers, for dashboards.
local api = require("api")
require("schema.overview")

api.method("Totals.Nodes", {
  doc = "Counts nodes, adds up their capacity and its use, and names those with a problem.",
  route = "GET /v1/totals/nodes",
  reply = { { "Totals", "NodeTotals" } },
  result = "Totals",
  allow = { node = "read" },
  read = function(db)
    return { Totals = require("server.overview.nodes").totals(db) }
  end,
})

api.method("Totals.Jobs", {
  doc = "Counts jobs and their allocations, and says which jobs fail or are blocked, and why.",
  route = "GET /v1/totals/jobs",
  reply = { { "Totals", "JobTotals" } },
  result = "Totals",
  allow = { namespace = "read-job", lists = "namespace" },
  read = function(db, request)
    return {
      Totals = require("server.overview.jobs").totals(db, require("server.overview.census").scope(request)),
    }
  end,
})
