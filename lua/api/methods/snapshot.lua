--- Backing up the cluster's state, and putting it back.
local api = require("api")
local errors = require("api.errors")

api.method("Operator.SnapshotSave", {
  doc = "Gives the whole state of the region as an archive.",
  route = "GET /v1/operator/snapshot",
  allow = { operator = "snapshot-save" },
  streams = true,
  first_header = "Digest",
  content_type = function()
    return "application/x-gzip"
  end,
  stale = true,
  leader = function(request, ctx)
    local server = assert(ctx.server)
    if not request.AllowStale and not server:catch_up() then
      return nil, errors.NO_LEADER
    end
    return require("snapshot").save(server, ctx.send)
  end,
})

api.method("Operator.SnapshotRestore", {
  doc = "Replaces the whole state of the region with that of the archive in the body.",
  route = "PUT /v1/operator/snapshot",
  allow = "management",
  streams = true,
  uploads = true,
  leader = function(_, ctx)
    return require("snapshot").restore(assert(ctx.server), ctx.receive)
  end,
})
