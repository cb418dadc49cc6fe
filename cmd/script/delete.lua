---@type cmd.Command
return {
  summary = "Remove a script",
  usage = "<name>",
  help = "Removes a script, with its history and its log. What it has done to jobs stays.",
  run = function(_, args, cli)
    cli:must("Error deleting the script", cli.client.Script.Delete({ Name = args[1] }))
    cli:say('Successfully deleted script "%s"!', args[1])
  end,
}
