local SHOWN = [[CleanupDeadServers LastContactThreshold MaxTrailingLogs MinQuorum ServerStabilizationTime
  EnableRedundancyZones DisableUpgradeMigration EnableCustomUpgrades]]

---@type cmd.Command
return {
  summary = "Show autopilot's settings",
  help = "Shows the settings by which the leader gives servers a vote, and removes dead ones.",
  run = function(_, _, cli)
    local config =
      cli:must("Error querying Autopilot configuration", cli.client.Operator.AutopilotGetConfiguration())
    for name in SHOWN:gmatch("%S+") do
      cli:say("%s = %s", name, config[name])
    end
  end,
}
