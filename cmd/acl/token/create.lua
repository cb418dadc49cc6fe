local editing = require("cmd.acl.editing")
local tables = require("util.tables")
local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "Make a token",
  flags = editing.flags(
    editing.TOKEN,
    { "global", "bool", "Have every region accept it." },
    { "ttl", "duration", "How long it lasts; for ever if this is not given." },
    "json",
    "t"
  ),
  run = function(options, _, cli)
    local token = tables.merge(
      { Type = "client", Global = options.global, ExpirationTTL = options.ttl },
      editing.token(options)
    )
    view.token(cli, (cli:must("Error creating token", cli.client.ACL.UpsertTokens(token))))
  end,
}
