return {
  summary = "Give up on a deployment",
  usage = "<deployment>",
  help = "Marks a deployment as failed. With `auto_revert`, the job goes back to its last stable version.",
  flags = { "detach", "verbose" },
  ---@param args string[]
  ---@param cli cmd.Session
  ---@return integer
  run = function(_, args, cli)
    local id = require("cmd.lib.resolve").deployment(cli, args[1]).ID
    local reply = cli:must("Error failing deployment", cli.client.Deployment.Fail({ DeploymentID = id }))
    local version = reply.RevertedJobVersion
    cli:say(
      'Deployment "%s" failed%s',
      id,
      version and (". Auto-reverted to job version %d."):format(version) or ""
    )
    return require("cmd.lib.monitor").unless_detached(cli, reply.EvalID)
  end,
}
