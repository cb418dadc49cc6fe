---@type cmd.Command
return {
  summary = "Remove a binding rule",
  usage = "<id>",
  run = function(_, args, cli)
    cli:must("Error deleting ACL binding rule", cli.client.ACL.DeleteBindingRules({ InPath = args[1] }))
    cli:say("ACL binding rule %s successfully deleted", args[1])
  end,
}
