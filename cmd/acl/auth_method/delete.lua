---@type cmd.Command
return {
  summary = "Remove an auth method",
  usage = "<name>",
  run = function(_, args, cli)
    cli:must("Error deleting ACL auth method", cli.client.ACL.DeleteAuthMethods({ InPath = args[1] }))
    cli:say("ACL auth method %s successfully deleted", args[1])
  end,
}
