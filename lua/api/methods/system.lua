--- Housekeeping.
local api = require("api")

api.method("System.GarbageCollect", {
  doc = "Removes all that has ended, however recently.",
  route = "PUT /v1/system/gc",
  allow = { management = "write" },
  leader = function(_, ctx)
    return require("server.collector").collect(assert(ctx.server), true)
  end,
})
