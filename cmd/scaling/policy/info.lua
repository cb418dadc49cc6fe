---@type cmd.Command
return {
  summary = "Show a scaling policy",
  usage = "[<policy>]",
  help = "Shows a scaling policy. Without one, lists them all.",
  flags = { "json", "t", "verbose" },
  run = function(options, args, cli)
    if not args[1] then
      return require("cmd.scaling.policy.list").run(options, args, cli)
    end
    local id = require("cmd.lib.resolve").scaling_policy(cli, args[1]).ID
    local policy = cli:must("Error querying scaling policy", cli.client.Scaling.GetPolicy({ ID = id }))
    if cli:formatted("ScalingPolicy", policy) then
      return
    end
    cli:say(require("cmd.lib.format").pairs({
      { "ID", cli:id(policy.ID) },
      { "Enabled", policy.Enabled },
      { "Target", require("cmd.lib.views.scaling").target(policy) },
      { "Min", policy.Min },
      { "Max", policy.Max },
    }))
    cli:say(
      "\nPolicy:\n%s",
      next(policy.Policy or {}) and require("cmd.lib.data").json(policy.Policy) or "<empty>"
    )
  end,
}
