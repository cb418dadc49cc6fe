---@type cmd.Command
return {
  summary = "List the quotas",
  flags = { "json", "t" },
  run = function(_, _, cli)
    local quotas = cli:must("Error retrieving quotas", cli.client.Quota.ListQuotaSpecs())
    if not cli:formatted("[]QuotaSpec", quotas) then
      cli:say(quotas[1] and require("cmd.lib.views.named").list(quotas) or "No quotas found")
    end
  end,
}
