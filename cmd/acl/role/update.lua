local editing = require("cmd.acl.editing")
local tables = require("util.tables")
local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "Change a role",
  usage = "<id>",
  help = "Changes what the options give. Policies are added to those that the role has.",
  flags = editing.flags(editing.ROLE, { "no-merge", "bool", "Keep nothing but the role's ID." }, "json", "t"),
  run = function(options, args, cli)
    local old = cli:must("Error when retrieving ACL role", cli.client.ACL.GetRoleByID({ RoleID = args[1] }))
    local role = editing.role(options)
    if not options.no_merge then
      role = tables.merge(old, role, { Policies = tables.extend(old.Policies or {}, role.Policies) })
    end
    role.ID, role.InPath = old.ID, old.ID
    view.role(cli, (cli:must("Error updating ACL role", cli.client.ACL.UpsertRoles(role))))
  end,
}
