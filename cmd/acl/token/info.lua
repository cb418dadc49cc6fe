local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "Show a token",
  usage = "<accessor>",
  flags = { "json", "t" },
  run = function(_, args, cli)
    view.token(cli, (cli:must("Error fetching token", cli.client.ACL.GetToken({ AccessorID = args[1] }))))
  end,
}
