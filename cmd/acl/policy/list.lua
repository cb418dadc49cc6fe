local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "List the policies",
  flags = { "json", "t" },
  run = function(_, _, cli)
    local found = cli:must("Error listing ACL policies", cli.client.ACL.ListPolicies())
    view.list(cli, "ACLPolicyStub", found, "No policies found", {
      { "Name", "Name" },
      { "Description", "Description" },
    })
  end,
}
