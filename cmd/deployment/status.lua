local format = require("cmd.lib.format")

return {
  summary = "Show a deployment",
  usage = "[<deployment>]",
  help = "Shows how far a deployment has come in each group. Without one, lists them all.",
  -- stylua: ignore
  flags = {
    "json", "t", "ui", "verbose",
    { "monitor", "bool", "Show each change until it ends. The exit status is then 1 unless it succeeded." },
    { "wait", "duration", "With -monitor, ask again after this long even if nothing has changed.", value = "duration" },
  },
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  ---@return integer?
  run = function(options, args, cli)
    if options.monitor and (options.json or options.t) then
      cli:misuse("-monitor cannot be used with -json or -t")
    elseif not args[1] then
      return require("cmd.deployment.list").run(options, args, cli)
    end
    local deployment = require("cmd.lib.resolve").deployment(cli, args[1])
    if options.monitor then
      cli:refer("deployments", deployment.JobID, deployment.Namespace)
      cli:say('%s: Monitoring deployment "%s"', format.time(require("core.sys").now()), cli:id(deployment.ID))
      return require("cmd.lib.monitor").deployment(cli, deployment.ID, "", options.wait)
    elseif not cli:formatted("Deployment", deployment) then
      cli:say(require("cmd.lib.views.deployment").details(cli, deployment))
    end
    cli:refer("deployments", deployment.JobID, deployment.Namespace)
  end,
}
