local format = require("cmd.lib.format")

---@param names string[]?
---@param otherwise string
---@return string
local function listed(names, otherwise)
  return names and names[1] and table.concat(names, ",") or otherwise
end

---@type cmd.Command
return {
  summary = "Show a namespace",
  usage = "<namespace>",
  flags = { "json", "t" },
  run = function(_, args, cli)
    local namespace = require("cmd.lib.resolve").namespace(cli, args[1])
    if cli:formatted("Namespace", namespace) then
      return
    end
    local rules = namespace.Capabilities or {}
    cli:say(format.pairs({
      { "Name", namespace.Name },
      { "Description", namespace.Description },
      { "Quota", namespace.Quota },
      { "Enabled Drivers", listed(rules.EnabledTaskDrivers, "*") },
      { "Disabled Drivers", listed(rules.DisabledTaskDrivers, "") },
      { "Enabled Network Modes", listed(rules.EnabledNetworkModes, "*") },
      { "Disabled Network Modes", listed(rules.DisabledNetworkModes, "") },
    }))
    if next(namespace.Meta or {}) then
      cli:section("Metadata", format.map(namespace.Meta))
    end
    if namespace.Quota ~= "" then
      local spec =
        cli:must("Error retrieving quota", cli.client.Quota.GetQuotaSpec({ Name = namespace.Quota }))
      return require("cmd.lib.views.quota").limits(cli, spec)
    end
  end,
}
