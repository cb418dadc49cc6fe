local promote = require("cmd.deployment.promote")

return {
  summary = "Promote the canaries of a job's latest deployment",
  usage = "<job>",
  help = promote.help,
  flags = promote.flags,
  ---@param args string[]
  ---@param cli cmd.Session
  ---@return integer
  run = function(_, args, cli)
    local id = require("cmd.lib.resolve").job(cli, args[1]).ID
    local latest = cli:must("Error retrieving deployment", cli.client.Job.LatestDeployment({ JobID = id }))
    if not latest then
      cli:fail('Job "%s" has no deployment to promote', id)
    end
    return promote.send(cli, latest.ID)
  end,
}
