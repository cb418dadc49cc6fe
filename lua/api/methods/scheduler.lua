--- The scheduler's settings.
local api = require("api")
local state = require("server.state")
require("schema.scheduler")

local ROUTE = "/v1/operator/scheduler/configuration"
local ALGORITHMS = { [""] = true, binpack = true, spread = true }

api.method("Operator.SchedulerGetConfiguration", {
  doc = "Reads the scheduler's settings.",
  route = "GET " .. ROUTE,
  reply = { { "SchedulerConfig", "?SchedulerConfiguration" } },
  allow = { operator = "read" },
  read = function(db)
    local config = state.scheduling.config(db)
    return { SchedulerConfig = config, Index = config.ModifyIndex }
  end,
})

api.method("Operator.SchedulerSetConfiguration", {
  doc = "Replaces the scheduler's settings; with `cas`, only if that is their ModifyIndex.",
  route = "PUT " .. ROUTE,
  request = { { embed = "SchedulerConfiguration" }, { "CheckIndex", "?uint", json = false } },
  query = { cas = "CheckIndex" },
  reply = { { "Updated", "bool" } },
  allow = { operator = "write" },
  write = function(db, request)
    if not ALGORITHMS[request.SchedulerAlgorithm] then
      return nil, "invalid scheduler algorithm: " .. request.SchedulerAlgorithm, 400
    elseif request.CheckIndex and request.CheckIndex ~= state.scheduling.config(db).ModifyIndex then
      return { Updated = false }
    end
    state.scheduling.configure(db, request)
    return { Updated = true }
  end,
})
