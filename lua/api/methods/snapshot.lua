--- Backing up the cluster's state, and putting it back.
local api = require("api")
local errors = require("api.errors")
require("schema.backup")

local SCHEDULE = { "Schedule", "SnapshotSchedule" }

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

api.method("Operator.SnapshotSchedule", {
  doc = "Reads the leader's schedule of snapshots, and the latest that were taken.",
  route = "GET /v1/operator/snapshot/schedule",
  reply = { SCHEDULE },
  result = "Schedule",
  allow = { operator = "read" },
  read = function(db)
    return { Schedule = require("snapshot.schedule").status(db) }
  end,
})

api.method("Operator.SnapshotRecord", {
  doc = "Stores the same.",
  request = { SCHEDULE },
  allow = "internal",
  write = function(db, request)
    request.Schedule.ModifyIndex = db.index
    local packed = require("schema").type("SnapshotSchedule"):pack(request.Schedule)
    db:put(require("server.state.keys").snapshot_schedule("schedule"), packed)
    return {}
  end,
})
