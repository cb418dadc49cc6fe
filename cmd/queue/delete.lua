---@type cmd.Command
return {
  summary = "Remove a batch queue that has no jobs",
  usage = "<name>",
  run = function(_, args, cli)
    cli:must("Error deleting queue", cli.client.Queue.Delete({ Name = args[1] }))
    cli:say('Successfully deleted queue "%s"!', args[1])
  end,
}
