local tables = require("util.tables")
local view = require("cmd.lib.views.job")

--- Stopping a job turns its scaling policies off. This sets them as they were before.
---@param spec table
---@param versions table[] the newest first
local function restore_scaling(spec, versions)
  local running = tables.find(versions, "Stop", false)
  for _, group in ipairs(spec.TaskGroups or {}) do
    local before = running and tables.find(running.TaskGroups, "Name", group.Name)
    if group.Scaling and before and before.Scaling then
      group.Scaling.Enabled = before.Scaling.Enabled
    end
  end
end

return {
  summary = "Start a stopped job",
  usage = "<job>",
  help = "Runs a stopped job again, as a new version, and follows its evaluation and its deployment.",
  flags = { "detach", "verbose" },
  ---@param args string[]
  ---@param cli cmd.Session
  ---@return integer
  run = function(_, args, cli)
    local id, jobs = require("cmd.lib.resolve").job(cli, args[1]).ID, cli.client.Job
    local versions = cli:must("Error querying job", jobs.GetJobVersions({ JobID = id })).Versions
    local job = versions[1]
    if not job.Stop then
      cli:fail('Job "%s" has not been stopped', id)
    end
    local spec = view.as_spec(job)
    spec.Stop = false
    restore_scaling(spec, versions)
    local source = tables.find(versions, "Stop", false) or job
    local submission = jobs.GetJobSubmission({ JobID = id, Version = source.Version })
    local reply =
      cli:must("Error submitting job", jobs.Register({ Job = spec, Submission = submission or nil }))
    view.warnings(cli, reply.Warnings)
    return require("cmd.lib.monitor").unless_detached(cli, reply.EvalID, "Job start successful")
  end,
}
