local paging = require("cmd.lib.paging")

---@type cmd.Command
return {
  summary = "List the node pools",
  flags = { "json", "t", "filter", "per-page", "page-token" },
  run = function(_, _, cli)
    local pools, meta = cli:must("Error querying node pools", cli.client.NodePool.List(paging.request(cli)))
    if not cli:formatted("[]NodePool", pools) then
      cli:say(pools[1] and require("cmd.lib.views.named").list(pools) or "No node pools found")
      paging.hint(cli, meta)
    end
  end,
}
