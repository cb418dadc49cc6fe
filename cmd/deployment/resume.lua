return {
  summary = "Resume a paused deployment",
  usage = "<deployment>",
  flags = { "detach", "verbose" },
  ---@param args string[]
  ---@param cli cmd.Session
  ---@return integer
  run = function(_, args, cli)
    local id = require("cmd.lib.resolve").deployment(cli, args[1]).ID
    local reply =
      cli:must("Error resuming deployment", cli.client.Deployment.Pause({ DeploymentID = id, Pause = false }))
    cli:say('Deployment "%s" resumed', id)
    return require("cmd.lib.monitor").unless_detached(cli, reply.EvalID)
  end,
}
