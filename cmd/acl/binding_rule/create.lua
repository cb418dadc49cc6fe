local editing = require("cmd.acl.editing")
local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "Grant a role or a policy to some logins",
  flags = editing.flags(editing.RULE, "json", "t"),
  run = function(options, _, cli)
    view.rule(
      cli,
      (cli:must("Error creating ACL binding rule", cli.client.ACL.UpsertBindingRules(editing.rule(options))))
    )
  end,
}
