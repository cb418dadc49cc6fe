local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "List the roles",
  flags = { "json", "t" },
  run = function(_, _, cli)
    local found = cli:must("Error listing ACL roles", cli.client.ACL.ListRoles())
    view.list(cli, "ACLRole", found, "No ACL roles found", {
      { "ID", "ID" },
      { "Name", "Name" },
      { "Description", "Description" },
      { "Policies", view.policies_of },
    })
  end,
}
