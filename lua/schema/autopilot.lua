--- Autopilot's settings, as they are stored.
local schema = require("schema")

schema.record("AutopilotConfig", {
  { "CleanupDeadServers", "bool" },
  { "LastContactThreshold", "duration" },
  { "MaxTrailingLogs", "uint" },
  { "MinQuorum", "uint" },
  { "ServerStabilizationTime", "duration" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})
