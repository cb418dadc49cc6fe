--- The scheduler's settings. The first leader stores those of its own configuration.
local keys = require("server.state.keys")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.namespace")
require("schema.scheduler")

---@class state.scheduling
local scheduling = { KEY = keys.cluster("scheduler") }

local Config = schema.type("SchedulerConfiguration")

local PREEMPTS = {
  system = "SystemSchedulerEnabled",
  sysbatch = "SysBatchSchedulerEnabled",
  batch = "BatchSchedulerEnabled",
  service = "ServiceSchedulerEnabled",
}

local MAX_IGNORED = 'Memory oversubscription is not enabled; Task "%s.%s" memory_max value will be ignored. '
  .. "Update the Scheduler Configuration to allow oversubscription."

---@param db server.Db
---@return table SchedulerConfiguration
function scheduling.config(db)
  return db:get_as(scheduling.KEY, "SchedulerConfiguration") or Config:copy(db.settings.scheduler)
end

---@param db server.Db
---@param fields table of a SchedulerConfiguration
function scheduling.configure(db, fields)
  local old, new = scheduling.config(db), Config:copy(fields)
  new.SchedulerAlgorithm = new.SchedulerAlgorithm ~= "" and new.SchedulerAlgorithm or "binpack"
  new.CreateIndex, new.ModifyIndex = old.CreateIndex > 0 and old.CreateIndex or db.index, db.index
  db:put(scheduling.KEY, Config:pack(new))
  for kind, enabled in pairs(new.PreemptionConfig) do
    if enabled and not old.PreemptionConfig[kind] then
      state.evals.unblock(db)
    end
  end
end

---@param db server.Db
function scheduling.establish(db)
  if not db:get(scheduling.KEY) then
    scheduling.configure(db, scheduling.config(db))
  end
end

---@class state.SchedulingRules
---@field algorithm "binpack"|"spread"
---@field oversubscribes boolean
---@field preempts boolean

--- The settings that hold for a job. Its pool's own come before the region's.
---@param db server.Db
---@param pool string
---@param job_type string
---@return state.SchedulingRules
function scheduling.rules(db, pool, job_type)
  local config = scheduling.config(db)
  local own = (db:get_as(keys.node_pools(pool), "NodePool") or {}).SchedulerConfiguration or {}
  local oversubscribes = own.MemoryOversubscriptionEnabled
  return {
    algorithm = own.SchedulerAlgorithm ~= "" and own.SchedulerAlgorithm or config.SchedulerAlgorithm,
    oversubscribes = oversubscribes or oversubscribes == nil and config.MemoryOversubscriptionEnabled,
    preempts = config.PreemptionConfig[PREEMPTS[job_type]] or false,
  }
end

--- Whether a job may be registered, dispatched or scaled.
---@param db server.Db
---@return true?, string? problem, integer? status
function scheduling.accepts_jobs(db)
  return not scheduling.config(db).RejectJobRegistration or nil,
    "job registration, dispatch, and scale are disabled by the scheduler configuration",
    403
end

--- What a job asks for that the settings leave without effect.
---@param db server.Db
---@param job table
---@return string[]
function scheduling.warnings(db, job)
  local warnings = {}
  for _, group in ipairs(job.TaskGroups or {}) do
    for _, task in ipairs(group.Tasks or {}) do
      local asks = task.Resources and task.Resources.MemoryMaxMB ~= 0
      warnings[#warnings + 1] = asks and MAX_IGNORED:format(group.Name, task.Name) or nil
    end
  end
  warnings = warnings[1] and scheduling.rules(db, job.NodePool, job.Type).oversubscribes and {} or warnings
  return job.Dependencies and tables.extend(warnings, require("server.state.holds").warnings(db, job))
    or warnings
end

return scheduling
