return {
  summary = "List deployments",
  flags = { "filter", "json", "t", "verbose" },
  ---@param options table
  ---@param cli cmd.Session
  run = function(options, _, cli)
    local deployments =
      cli:must("Error retrieving deployments", cli.client.Deployment.List({ Filter = options.filter }))
    if not cli:formatted("[]Deployment", require("cmd.lib.views.alloc").newest_first(deployments)) then
      cli:say(require("cmd.lib.views.deployment").list(cli, deployments))
    end
  end,
}
