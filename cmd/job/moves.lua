---@type cmd.Command
return {
  summary = "List the moves of a job's copies",
  usage = "<job>",
  help = "Lists the moves of overlapping drains and of rebalances: what each waits for, or how it lately ended.",
  flags = { "json", "t", "verbose" },
  run = function(_, args, cli)
    local id = require("cmd.lib.resolve").job(cli, args[1]).ID
    local list = cli:must("Error listing moves", cli.client.Move.List({ JobID = id }))
    if not cli:formatted("[]Move", list) then
      cli:say("%s", list[1] and require("cmd.lib.views.moves").table(cli, list) or "No moves")
    end
  end,
}
