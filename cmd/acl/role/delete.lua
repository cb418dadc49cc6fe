---@type cmd.Command
return {
  summary = "Remove a role",
  usage = "<id>",
  run = function(_, args, cli)
    cli:must("Error deleting ACL role", cli.client.ACL.DeleteRolesByID({ InPath = args[1] }))
    cli:say("ACL role %s successfully deleted", args[1])
  end,
}
