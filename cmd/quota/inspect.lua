local schema = require("schema")

schema.record("QuotaInspection", {
  { "Spec", "QuotaSpec" },
  { "UsageLookupErrors", "map[string]" },
  { "Usages", "map[QuotaUsage]" },
})

---@type cmd.Command
return {
  summary = "Print a quota and its use as JSON",
  usage = "<quota>",
  help = "Prints a quota, and what each region uses of it. With -json or -t, prints the quota alone.",
  flags = { "json", "t" },
  run = function(options, args, cli)
    local spec = require("cmd.lib.resolve").quota(cli, args[1])
    if not cli:formatted("QuotaSpec", spec) then
      local usages, failures = require("cmd.lib.views.quota").usages(cli, spec)
      options.json = true
      cli:formatted("QuotaInspection", { Spec = spec, Usages = usages, UsageLookupErrors = failures })
    end
  end,
}
