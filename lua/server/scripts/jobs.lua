--- Puts a revert or a change of count before the scripts that judge jobs.
local admission = require("jobspec.admission")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")

local jobs = {}

--- The job that each request would make; nil if the write will find fault with it anyway.
---@type table<string, fun(db: server.Db, head: table, request: table): table?>
local OUTCOMES = {
  revert = function(db, head, request)
    local version = tables.find(state.jobs.history(db, head), "Version", request.JobVersion)
    return version and schema.type("Job"):unpack(version.packed)
  end,
  scale = function(db, head, request)
    local job = state.jobs.decode(db, head)
    local group = request.Count and require("server.succession").group_to_scale(db, job, request)
    if group then
      group.Count = request.Count
      return job
    end
  end,
}

--- Validates a change to a stored job. What the scripts warn of goes in the request's `Warnings`.
---@param server server.Access
---@param judges scripting.Judges
---@param operation "revert"|"scale"
---@param request table
---@return string? problem
function jobs.vet(server, judges, operation, request)
  local job = server:look(function(db)
    local head = state.jobs.head(db, request.Namespace, request.JobID)
    return head and OUTCOMES[operation](db, head, request)
  end)
  local ctx = admission.context(server.settings)
  if job then
    judges:validate(job, ctx)
  end
  request.Warnings = admission.warning_text(ctx.warnings)
  return ctx.errors[1] and admission.error_text(ctx.errors)
end

return jobs
