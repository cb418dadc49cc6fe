return {
  summary = "Pause a deployment",
  usage = "<deployment>",
  help = "Stops a deployment from placing more allocations, until `deployment resume`.",
  flags = { "verbose" },
  ---@param args string[]
  ---@param cli cmd.Session
  run = function(_, args, cli)
    local id = require("cmd.lib.resolve").deployment(cli, args[1]).ID
    cli:must("Error pausing deployment", cli.client.Deployment.Pause({ DeploymentID = id, Pause = true }))
    cli:say('Deployment "%s" paused', id)
  end,
}
