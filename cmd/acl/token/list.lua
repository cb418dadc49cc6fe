local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "List the tokens",
  flags = { "json", "t" },
  run = function(_, _, cli)
    local found = cli:must("Error listing ACL tokens", cli.client.ACL.ListTokens())
    view.list(cli, "ACLTokenStub", found, "No tokens found", {
      { "Name", "Name" },
      { "Type", "Type" },
      { "Global", "Global" },
      { "Accessor ID", "AccessorID" },
      {
        "Expired",
        function(token)
          return token.ExpirationTime ~= 0 and token.ExpirationTime < require("core.sys").now()
        end,
      },
    })
  end,
}
