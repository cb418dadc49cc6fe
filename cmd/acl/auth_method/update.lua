local editing = require("cmd.acl.editing")
local tables = require("util.tables")
local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "Change an auth method",
  usage = "<name>",
  help = "Replaces what the options give, and keeps the rest.",
  flags = editing.flags(editing.METHOD, "json", "t"),
  run = function(options, args, cli)
    local old = cli:must(
      "Error when retrieving ACL auth method",
      cli.client.ACL.GetAuthMethod({ MethodName = args[1] })
    )
    old.Config = nil -- its secrets are redacted; the server keeps what it has
    local method = tables.merge(old, editing.method(cli, options), { InPath = old.Name })
    view.method(cli, (cli:must("Error updating ACL auth method", cli.client.ACL.UpsertAuthMethods(method))))
  end,
}
