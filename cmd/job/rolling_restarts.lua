local format = require("cmd.lib.format")

---@type cmd.Command
return {
  summary = "Show or resume the restarts that follow a change of a template",
  usage = "<job>",
  help = [[
Lists the copies of groups with a rolling_restart block that have a turn to restart, and those that wait for
one, in order. An unhealthy or lost copy keeps its turn, and so pauses the rest.]],
  flags = { { "resume", "bool", "Pass on the turns of unhealthy and lost copies." }, "json", "t", "verbose" },
  run = function(options, args, cli)
    if options.resume and (options.json or options.t) then
      cli:misuse("-resume can't be combined with -json or -t")
    end
    local request = { JobID = require("cmd.lib.resolve").job(cli, args[1]).ID }
    if options.resume then
      return cli:say(
        "Turns passed on: %d",
        cli:must("Error resuming restarts", cli.client.RestartTurn.Resume(request)).Passed
      )
    end
    local turns = cli:must("Error listing restarts", cli.client.RestartTurn.List(request))
    table.sort(turns, function(a, b)
      return a.CreateIndex < b.CreateIndex
    end)
    if not cli:formatted("[]RestartTurn", turns) then
      cli:say("%s", not turns[1] and "No restarts are under way" or format.table(turns, {
        cli:id_column("Alloc ID", "AllocID"),
        { "Name", "Name" },
        cli:id_column("Node ID", "NodeID"),
        { "Status", "Status" },
        { "Has Turn", "Holding" },
        {
          "Since",
          function(turn)
            return cli:when(turn.ModifyTime)
          end,
        },
        { "Description", "StatusDescription" },
      }))
    end
  end,
}
