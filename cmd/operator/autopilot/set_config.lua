local duration = require("util.duration")
local tables = require("util.tables")

local NO_MIGRATION = "autopilot knows no zones, and does not move votes between versions"

---@type cmd.Command
return {
  summary = "Change autopilot's settings",
  help = "Changes the settings that are named, for the whole region, and leaves the others as they are.",
  flags = {
    { "cleanup-dead-servers", "bool", "Take failed servers out of Raft." },
    { "last-contact-threshold", "duration", "The silence after which a server is unhealthy." },
    { "max-trailing-logs", "uint", "The entries by which a healthy server may lag." },
    { "min-quorum", "uint", "The number of voters at which no more failed ones are removed." },
    { "server-stabilization-time", "duration", "How long a new server must be healthy before it votes." },
    { "disable-upgrade-migration", "bool", "Not supported.", refused = NO_MIGRATION },
    { "redundancy-zone-tag", "string", "Not supported.", refused = NO_MIGRATION },
    { "upgrade-version-tag", "string", "Not supported.", refused = NO_MIGRATION },
  },
  run = function(options, _, cli)
    local operator = cli.client.Operator
    local config =
      cli:must("Error querying for Autopilot configuration", operator.AutopilotGetConfiguration())
    local contact, stabilization = options.last_contact_threshold, options.server_stabilization_time
    local updated, problem = operator.AutopilotSetConfiguration(tables.merge(config, {
      CAS = config.ModifyIndex,
      CleanupDeadServers = options.cleanup_dead_servers,
      LastContactThreshold = contact and duration.format(contact),
      MaxTrailingLogs = options.max_trailing_logs,
      MinQuorum = options.min_quorum,
      ServerStabilizationTime = stabilization and duration.format(stabilization),
    }))
    if updated == false then
      cli:fail("The configuration was changed meanwhile; try again")
    end
    cli:must("Error setting Autopilot configuration", updated, problem)
    cli:say("Configuration updated!")
  end,
}
