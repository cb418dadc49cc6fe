local paging = require("cmd.lib.paging")

---@type cmd.Command
return {
  summary = "List the jobs of a node pool",
  usage = "<pool>",
  flags = { "json", "t", "filter", "per-page", "page-token" },
  run = function(_, args, cli)
    local request = paging.request(cli, { Name = require("cmd.lib.resolve").node_pool(cli, args[1]).Name })
    local jobs, meta = cli:must("Error querying jobs", cli.client.NodePool.ListJobs(request))
    if not cli:formatted("[]JobListStub", jobs) then
      cli:say(jobs[1] and require("cmd.lib.views.job").list(cli, jobs) or "No jobs")
      paging.hint(cli, meta, args[1])
    end
  end,
}
