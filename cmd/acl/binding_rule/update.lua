local editing = require("cmd.acl.editing")
local tables = require("util.tables")
local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "Change a binding rule",
  usage = "<id>",
  help = "Replaces what the options give, and keeps the rest.",
  flags = editing.flags(editing.RULE, "json", "t"),
  run = function(options, args, cli)
    local old = cli:must(
      "Error when retrieving ACL binding rule",
      cli.client.ACL.GetBindingRule({ ACLBindingRuleID = args[1] })
    )
    old.BindName = options.bind_type ~= "management" and old.BindName or nil
    local rule = tables.merge(old, editing.rule(options), { InPath = old.ID })
    view.rule(cli, (cli:must("Error updating ACL binding rule", cli.client.ACL.UpsertBindingRules(rule))))
  end,
}
