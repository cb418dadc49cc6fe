local paging = require("cmd.lib.paging")
local view = require("cmd.lib.views.sink")

---@type cmd.Command
return {
  summary = "List the sinks, and how far behind each is",
  flags = { "json", "t", "per-page", "page-token" },
  run = function(_, _, cli)
    local sinks, meta = cli:must("Error querying sinks", cli.client.Sink.List(paging.request(cli)))
    if cli:formatted("[]SinkListItem", sinks) then
      return
    end
    cli:say(not sinks[1] and "No sinks found" or require("cmd.lib.format").table(sinks, {
      { "Name", "Name" },
      { "Type", "Type" },
      { "Topics", view.topics },
      { "Namespace", "Namespace" },
      {
        "Status",
        function(sink)
          return sink.Progress.Status
        end,
      },
      { "Lag", view.lag },
    }))
    paging.hint(cli, meta)
  end,
}
