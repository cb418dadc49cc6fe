local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "Show an auth method",
  usage = "<name>",
  flags = { "json", "t" },
  run = function(_, args, cli)
    view.method(
      cli,
      (cli:must("Error reading ACL auth method", cli.client.ACL.GetAuthMethod({ MethodName = args[1] })))
    )
  end,
}
