---@type cmd.Command
return {
  summary = "Create or change a node pool",
  usage = "<path>",
  help = 'Stores the node pool that a file describes, or standard input if the path is "-".',
  flags = { { "json", "bool", "The file is JSON, and not HCL." } },
  run = function(_, args, cli)
    local record = assert(require("api").find("NodePool.UpsertNodePools")).body_record
    local pool = require("cmd.lib.input").specification(cli, "node_pool", record, args[1])
    cli:must("Error applying node pool", cli.client.NodePool.UpsertNodePools(pool))
    cli:say('Successfully applied node pool "%s"!', pool.Name)
  end,
}
