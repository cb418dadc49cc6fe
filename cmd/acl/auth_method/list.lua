local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "List the auth methods",
  flags = { "json", "t" },
  run = function(_, _, cli)
    local found = cli:must("Error listing ACL auth methods", cli.client.ACL.ListAuthMethods())
    view.list(cli, "ACLAuthMethodStub", found, "No ACL auth methods found", {
      { "Name", "Name" },
      { "Type", "Type" },
      { "Default", "Default" },
    })
  end,
}
