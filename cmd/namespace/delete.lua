---@type cmd.Command
return {
  summary = "Remove a namespace",
  usage = "<namespace>",
  help = "Removes a namespace. Its jobs must all be dead, and their allocations ended.",
  run = function(_, args, cli)
    cli:must("Error deleting namespace", cli.client.Namespace.DeleteNamespaces({ Name = args[1] }))
    cli:say('Successfully deleted namespace "%s"!', args[1])
  end,
}
