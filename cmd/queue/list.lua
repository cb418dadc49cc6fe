local paging = require("cmd.lib.paging")

---@type cmd.Command
return {
  summary = "List the batch queues",
  flags = { "json", "t", "filter", "per-page", "page-token" },
  run = function(_, _, cli)
    local queues, meta = cli:must("Error querying queues", cli.client.Queue.List(paging.request(cli)))
    if cli:formatted("[]Queue", queues) then
      return
    end
    cli:say(not queues[1] and "No queues found" or require("cmd.lib.format").table(queues, {
      { "Name", "Name" },
      { "Namespace", "Namespace" },
      { "Running", "Running" },
      { "Max Running", "MaxRunning" },
      { "Waiting", "Waiting" },
      { "Paused", "Paused" },
      { "Description", "Description" },
    }))
    paging.hint(cli, meta)
  end,
}
