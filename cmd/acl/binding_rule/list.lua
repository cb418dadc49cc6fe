local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "List the binding rules",
  flags = { "json", "t" },
  run = function(_, _, cli)
    local found = cli:must("Error listing ACL binding rules", cli.client.ACL.ListBindingRules())
    view.list(cli, "ACLBindingRuleStub", found, "No ACL binding rules found", {
      { "ID", "ID" },
      { "Description", "Description" },
      { "Auth Method", "AuthMethod" },
    })
  end,
}
