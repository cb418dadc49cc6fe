---@type cmd.Command
return {
  summary = "Remove a policy",
  usage = "<name>",
  run = function(_, args, cli)
    cli:must("Error deleting ACL policy", cli.client.ACL.DeletePolicies({ InPath = args[1] }))
    cli:say("Successfully deleted %s policy!", args[1])
  end,
}
