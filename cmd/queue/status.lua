local format = require("cmd.lib.format")
local paging = require("cmd.lib.paging")

local USUAL_PAGE = 50

---@type cmd.Command
return {
  summary = "Show a batch queue and the position of each job",
  usage = "<name>",
  help = [[
Shows a queue, the jobs that have started, and the others in the order in which they will: the first 50, unless
-per-page says otherwise. With -json or -t it gives the jobs alone.]],
  flags = { "json", "t", "verbose", "filter", "per-page", "page-token" },
  run = function(options, args, cli)
    local request = paging.request(cli)
    request.Name, request.PerPage = args[1], options.per_page or USUAL_PAGE
    local jobs, meta = cli:must("Error querying queue", cli.client.Queue.Jobs(request))
    if cli:formatted("[]JobHold", jobs) then
      return
    end
    local queue = cli:must("Error querying queue", cli.client.Queue.Get({ Name = args[1] }))
    cli:say(format.pairs({
      { "Name", queue.Name },
      { "Namespace", queue.Namespace },
      { "Description", queue.Description },
      { "Paused", queue.Paused },
      { "Running", ("%d of %d"):format(queue.Running, queue.MaxRunning) },
      { "Waiting", queue.Waiting },
    }))
    local columns = {
      {
        "Position",
        function(job)
          return job.State == "queued" and job.Position or "started"
        end,
      },
      { "Job ID", "JobID" },
      { "Priority", "Priority" },
      {
        "Submitted",
        function(job)
          return cli:when(job.CreateTime)
        end,
      },
    }
    cli:section("Jobs", jobs[1] and format.table(jobs, columns) or "No jobs")
    paging.hint(cli, meta)
  end,
}
