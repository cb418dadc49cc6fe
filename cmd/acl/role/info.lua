local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "Show a role",
  usage = "<id|name>",
  flags = { { "by-name", "bool", "The argument is the role's name." }, "json", "t" },
  run = function(options, args, cli)
    local read = options.by_name and cli.client.ACL.GetRoleByName or cli.client.ACL.GetRoleByID
    view.role(cli, (cli:must("Error reading ACL role", read({ RoleID = args[1], RoleName = args[1] }))))
  end,
}
