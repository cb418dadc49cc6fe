--- Reports of how much the cluster is used.
local api = require("api")
local duration = require("util.duration")
local keys = require("server.state.keys")
local schema = require("schema")
local sys = require("core.sys")
local utilization = require("server.utilization")

schema.record("UtilizationBundle", {
  { "Format", "int" },
  { "Region", "string" },
  { "Time", "time" },
  { "Snapshots", "[]UtilizationSnapshot" },
})

api.method("Operator.RecordUtilization", {
  doc = "Stores a snapshot of the cluster's use, and drops those that are too old.",
  request = { { "Counts", "map[int]" }, { "Retention", "duration" } },
  allow = "internal",
  write = function(db, request)
    local oldest = keys.utilization(keys.number(math.max(db.now - request.Retention, 0)))
    for _, key in ipairs((db:scan(keys.utilization(), nil, 1000))) do
      if key < oldest then
        db:delete(key)
      end
    end
    local snapshot = { Time = db.now, Version = sys.version, Counts = request.Counts }
    db:put(keys.utilization(keys.number(db.now)), schema.type("UtilizationSnapshot"):pack(snapshot))
    return {}
  end,
})

api.method("Operator.Utilization", {
  doc = "Exports the snapshots of the cluster's use, and first takes one if it is due.",
  route = "POST /v1/operator/utilization",
  query = { today = "TodayOnly", message = "Message" },
  request = {
    { "TodayOnly", "bool", doc = "Only those of the last 24 hours." },
    { "Message", "string", doc = "For the leader's log." },
  },
  reply = { { "Bundle", "bytes", doc = "A JSON document." } },
  allow = { operator = "write" },
  leader = function(request, ctx)
    local server, now = assert(ctx.server), sys.now()
    local done, problem = utilization.keep_up(server)
    if not done then
      return nil, problem
    end
    local snapshots = server:look(utilization.list, request.TodayOnly and now - 24 * duration.HOUR or 0)
    local bundle = { Format = 1, Region = server.settings.region, Time = now, Snapshots = snapshots }
    require("log").named("reporting"):info("reporting bundle generated", "message", request.Message)
    return { Bundle = schema.type("UtilizationBundle"):to_json(bundle, true) .. "\n" }
  end,
})
