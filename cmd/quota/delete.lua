---@type cmd.Command
return {
  summary = "Remove a quota",
  usage = "<quota>",
  help = "Removes a quota that no namespace has.",
  run = function(_, args, cli)
    cli:must("Error deleting quota", cli.client.Quota.DeleteQuotaSpecs({ InPath = args[1] }))
    cli:say('Successfully deleted quota "%s"!', args[1])
  end,
}
