local paging = require("cmd.lib.paging")

---@type cmd.Command
return {
  summary = "List the nodes of a node pool",
  usage = "<pool>",
  flags = { "json", "t", "verbose", "filter", "per-page", "page-token" },
  run = function(_, args, cli)
    local request = paging.request(cli, { Name = require("cmd.lib.resolve").node_pool(cli, args[1]).Name })
    local nodes, meta = cli:must("Error querying nodes", cli.client.NodePool.ListNodes(request))
    if cli:formatted("[]NodeListStub", nodes) then
      return
    end
    cli:say(not nodes[1] and "No nodes" or require("cmd.lib.format").table(nodes, {
      cli:id_column("ID", "ID"),
      { "DC", "Datacenter" },
      { "Name", "Name" },
      { "Class", "NodeClass" },
      { "Drain", "Drain" },
      { "Eligibility", "SchedulingEligibility" },
      { "Status", "Status" },
    }))
    paging.hint(cli, meta, args[1])
  end,
}
