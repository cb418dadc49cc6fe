local view = require("cmd.lib.views.job")

---@param cli cmd.Session
local function list_jobs(cli)
  local jobs = cli:must("Error querying jobs", cli.client.Job.List({}))
  if cli.options.json or cli.options.t then
    require("cmd.job.report").data(cli, jobs)
  else
    cli:say(jobs[1] and view.list(cli, jobs) or "No running jobs")
  end
end

return {
  summary = "List the jobs, or show one",
  usage = "[<job>]",
  help = [[
Lists the jobs. Given a job's ID, or the start of it, shows that job: its settings, a count of its
allocations by status, what could not be placed, its latest deployment, and its allocations.]],
  -- stylua: ignore
  flags = {
    "json", "t", "ui", "verbose",
    { "short", "bool", "Show only the job's settings." },
    { "evals", "bool", "Also list its evaluations." },
    { "all-allocs", "bool", "Also list the allocations of earlier jobs that had this ID." },
  },
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  run = function(options, args, cli)
    if not args[1] then
      list_jobs(cli)
      return cli:refer("jobs")
    end
    local stub, report = require("cmd.lib.resolve").job(cli, args[1]), require("cmd.job.report")
    if options.json or options.t then
      return report.data(cli, { stub })
    end
    -- The list has said all that the usual report needs.
    local enough = stub.JobSummary
      and not (stub.ParameterizedJob or stub.Periodic)
      and stub.ParentID == ""
      and not options.verbose
    report.text(
      cli,
      enough and stub or cli:must("Error querying job", cli.client.Job.GetJob({ JobID = stub.ID }))
    )
    cli:refer("job", stub.ID, stub.Namespace)
  end,
}
