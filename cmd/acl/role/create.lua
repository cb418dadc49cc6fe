local editing = require("cmd.acl.editing")
local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "Make a role",
  flags = editing.flags(editing.ROLE, "json", "t"),
  run = function(options, _, cli)
    view.role(cli, (cli:must("Error creating ACL role", cli.client.ACL.UpsertRoles(editing.role(options)))))
  end,
}
