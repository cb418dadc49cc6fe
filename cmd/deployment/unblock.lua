---@type cmd.Command
return {
  summary = "Unblock a deployment across regions",
  usage = "<deployment>",
  help = "Ends a deployment's wait for other regions. Drover's servers have no such deployments, and refuse.",
  flags = { "detach", "verbose" },
  run = function(_, args, cli)
    local id = require("cmd.lib.resolve").deployment(cli, args[1]).ID
    cli:must("Error unblocking deployment", cli.client.Deployment.Unblock({ DeploymentID = id }))
    cli:say('Deployment "%s" unblocked', id)
  end,
}
