local editing = require("cmd.acl.editing")
local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "Add a way to log in",
  flags = editing.flags(editing.METHOD, { "name", "string", "Its name.", value = "name" }, "json", "t"),
  run = function(options, _, cli)
    local method = editing.method(cli, options)
    method.Name = options.name or cli:misuse("ACL auth method name must be specified using the -name flag")
    view.method(cli, (cli:must("Error creating ACL auth method", cli.client.ACL.UpsertAuthMethods(method))))
  end,
}
