local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "Show a binding rule",
  usage = "<id>",
  flags = { "json", "t" },
  run = function(_, args, cli)
    view.rule(
      cli,
      (
        cli:must(
          "Error reading ACL binding rule",
          cli.client.ACL.GetBindingRule({ ACLBindingRuleID = args[1] })
        )
      )
    )
  end,
}
