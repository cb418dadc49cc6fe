--- Jobs, in tables and as data.
local format = require("cmd.lib.format")
local schema = require("schema")

local view = {}

---@param job table a Job or its stub
---@return string
function view.status(job)
  return job.Status .. (job.Stop and " (stopped)" or "")
end

---@param cli cmd.Session
---@param jobs table[] JobListStub
---@return string
function view.list(cli, jobs)
  -- stylua: ignore
  return format.table(jobs, {
    { "ID", "ID" },
    cli.client.namespace == "*" and { "Namespace", "Namespace" },
    { "Type", function(job)
      return job.Type .. (job.Periodic and "/periodic" or "") .. (job.ParameterizedJob and "/parameterized" or "")
    end },
    { "Priority", "Priority" },
    { "Status", view.status },
    { "Submit Date", function(job) return format.time(job.SubmitTime) end },
  })
end

--- A stored job in the form in which jobs are submitted, which is how the CLI prints them.
---@param job table Job
---@return table JobSpec
function view.as_spec(job)
  require("schema.job.spec")
  return (assert(schema.type("JobSpec"):from_json(schema.type("Job"):to_json(job))))
end

---@param cli cmd.Session
---@param warnings string?
function view.warnings(cli, warnings)
  if (warnings or "") ~= "" then
    cli:say(format.paint("yellow", "Job Warnings:\n" .. warnings) .. "\n")
  end
end

return view
