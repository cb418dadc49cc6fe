local view = require("cmd.lib.views.deployment")

return {
  summary = "List a job's deployments",
  usage = "<job>",
  -- stylua: ignore
  flags = {
    "json", "t", "verbose",
    { "latest", "bool", "Show only the latest, in detail." },
    { "all", "bool", "Also list those of earlier jobs that had this ID." },
  },
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  run = function(options, args, cli)
    local id, jobs = require("cmd.lib.resolve").job(cli, args[1]).ID, cli.client.Job
    if options.latest then
      local latest = cli:must("Error retrieving deployments", jobs.LatestDeployment({ JobID = id }))
      if not cli:formatted("?Deployment", latest) then
        cli:say(latest and view.details(cli, latest) or "No deployment found")
      end
      return
    end
    local deployments =
      cli:must("Error retrieving deployments", jobs.Deployments({ JobID = id, All = options.all }))
    if not cli:formatted("[]Deployment", require("cmd.lib.views.alloc").newest_first(deployments)) then
      cli:say(view.list(cli, deployments))
    end
  end,
}
