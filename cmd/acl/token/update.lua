local editing = require("cmd.acl.editing")
local tables = require("util.tables")
local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "Change a token",
  usage = "<accessor>",
  help = "Replaces what the options give, and keeps the rest.",
  flags = editing.TOKEN,
  run = function(options, args, cli)
    local old = cli:must("Error fetching token", cli.client.ACL.GetToken({ AccessorID = args[1] }))
    if options.type == "management" then
      old.Policies, old.Roles = nil, nil
    end
    local token = tables.merge(old, editing.token(options), { InPath = old.AccessorID })
    view.token(cli, (cli:must("Error updating token", cli.client.ACL.UpsertTokens(token))))
  end,
}
