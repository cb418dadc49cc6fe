local format = require("cmd.lib.format")
local tables = require("util.tables")

---@type cmd.Command
return {
  summary = "List the scaling events of a job",
  usage = "<job>",
  help = "Lists the latest changes of count in each group of a job, and autoscalers' reports, the newest first.",
  flags = { "verbose" },
  run = function(options, args, cli)
    local id, events = require("cmd.lib.resolve").job(cli, args[1]).ID, {}
    local status = cli:must("Error listing scaling events", cli.client.Job.ScaleStatus({ JobID = id }))
    for name, group in pairs(status.TaskGroups or {}) do
      for _, event in ipairs(group.Events or {}) do
        events[#events + 1] =
          tables.merge({ Group = name, Count = "", EvalID = "", Date = format.time(event.Time) }, event)
      end
    end
    table.sort(events, function(a, b)
      return a.Time > b.Time
    end)
    local verbose = options.verbose == true
    cli:say(not events[1] and "No events found" or format.table(events, {
      { "Task Group", "Group" },
      { "Count", "Count" },
      { "PrevCount", "PreviousCount" },
      verbose and { "Error", "Error" },
      verbose and { "Message", "Message" },
      verbose and { "Eval ID", "EvalID" },
      { "Date", "Date" },
    }))
  end,
}
