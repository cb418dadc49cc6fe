---@type cmd.Command
return {
  summary = "Revoke a token",
  usage = "<accessor>",
  run = function(_, args, cli)
    cli:must("Error deleting token", cli.client.ACL.DeleteTokens({ InPath = args[1] }))
    cli:say("Token %s successfully deleted", args[1])
  end,
}
