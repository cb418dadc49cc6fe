local duration = require("util.duration")
local format = require("cmd.lib.format")
local tables = require("util.tables")

return {
  summary = "Show the results of an allocation's checks",
  usage = "<allocation>",
  flags = { "json", "t", "verbose" },
  ---@param args string[]
  ---@param cli cmd.Session
  run = function(_, args, cli)
    local alloc = require("cmd.lib.resolve").alloc(cli, args[1])
    local results = cli:must(
      "Error querying allocation checks",
      cli.client.Allocations.Checks({ AllocID = alloc.ID })
    ) or {}
    if cli:formatted("map[CheckResult]", results) then
      return
    end
    cli:say("Status of %d Nomad Service Checks\n", #tables.keys(results))
    for _, result in tables.sorted(results) do
      local rows = {
        { "ID", result.ID },
        { "Name", result.Check },
        { "Group", result.Group },
        { "Task", result.Task ~= "" and result.Task or "(group)" },
        { "Service", result.Service },
        { "Status", result.Status },
      }
      tables.extend(rows, { result.StatusCode > 0 and { "StatusCode", result.StatusCode } or nil })
      tables.extend(rows, {
        { "Mode", result.Mode },
        { "Timestamp", format.time(result.Timestamp * duration.SECOND) },
        { "Output", result.Output },
      })
      for _, row in ipairs(rows) do
        table.insert(row, 2, "=")
      end
      cli:say("%s\n", format.columns(rows))
    end
  end,
}
