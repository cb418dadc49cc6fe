---@type cmd.Command
return {
  summary = "Create or change a quota",
  usage = "<path>",
  help = [[
Stores the quota that a file describes, or standard input if the path is "-". It limits the namespaces that are
given it with `namespace apply -quota`.]],
  flags = { { "json", "bool", "The file is JSON, and not HCL." } },
  run = function(_, args, cli)
    require("schema.quota")
    local spec = require("cmd.lib.input").specification(cli, "quota", "QuotaSpec", args[1])
    cli:must("Error applying quota specification", cli.client.Quota.UpsertQuotaSpecs(spec))
    cli:say('Successfully applied quota specification "%s"!', spec.Name)
  end,
}
