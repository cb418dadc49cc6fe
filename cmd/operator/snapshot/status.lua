local duration = require("util.duration")
local format = require("cmd.lib.format")

local FAILING = 2

---@param moment integer
---@return string
local function time_or_none(moment)
  return moment > 0 and format.time(moment) or ""
end

---@type cmd.Command
return {
  summary = "Show how scheduled snapshots are going",
  help = [[
Shows the schedule that the leader has from `snapshots` in its server block, and the latest snapshots with the
servers that have them. The exit status is 2 if the last attempt failed.]],
  flags = { "json", "t" },
  run = function(_, _, cli)
    local status = cli:must("Error reading the schedule", cli.client.Operator.SnapshotSchedule({}))
    local exit_status = status.Enabled and status.Failures > 0 and FAILING or 0
    if cli:formatted("SnapshotSchedule", status) then
      return exit_status
    elseif status.Enabled then
      cli:say(format.pairs({
        { "Interval", duration.format(status.Interval) },
        { "Retain", status.Retain > 0 and tostring(status.Retain) or "all" },
        { "Server", status.Server },
        { "Path", status.Path },
        { "Last Attempt", time_or_none(status.LastAttempt) },
        { "Next Attempt", time_or_none(status.NextAttempt) },
        { "Failures", tostring(status.Failures) },
        { "Last Error", status.LastError },
      }))
    else
      cli:say("The leader takes no scheduled snapshots")
    end
    local rows = { { "Time", "Server", "Index", "Size", "Path" } }
    for position, saved in ipairs(status.Snapshots or {}) do
      rows[position + 1] =
        { format.time(saved.Time), saved.Server, saved.Index, format.bytes(saved.Size), saved.Path }
    end
    if rows[2] then
      cli:section("Snapshots", format.columns(rows))
    end
    return exit_status
  end,
}
