---@type cmd.Command
return {
  summary = "Discard recommendations",
  usage = "<recommendation> [<recommendation>...]",
  run = function(_, args, cli)
    local request = { Dismiss = require("cmd.lib.resolve").recommendation_ids(cli, args) }
    cli:must("Error dismissing recommendations", cli.client.Recommendation.ApplyRecommendations(request))
    cli:say("Successfully dismissed recommendation%s", args[2] and "s" or "")
  end,
}
