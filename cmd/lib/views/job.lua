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

--- A periodic job's launch, in the job's own time zone, and how far off it is.
---@param periodic table
---@param at integer?
---@return string?
function view.launch(periodic, at)
  local now, second = require("core.sys").now(), require("util.duration").SECOND
  at = at or require("jobspec.timetable").next(periodic, now)
  if not at then
    return nil
  end
  local zone = require("util.zone").load(periodic.TimeZone or "")
  local time = { seconds = at // second, nanoseconds = 0, offset = zone and zone:offset(at // second) or 0 }
  local wait = require("util.duration").format(math.max(at // second - now // second, 0) * second)
  return ("%s (%s from now)"):format(require("hcl.timestamp").format(time), wait)
end

---@param cli cmd.Session
---@param warnings string?
function view.warnings(cli, warnings)
  if (warnings or "") ~= "" then
    cli:say(format.paint("yellow", "Job Warnings:\n" .. warnings) .. "\n")
  end
end

return view
