--- Snapshots that the leader takes on a schedule.
local schema = require("schema")

schema.record("SnapshotSchedule", {
  doc = "The schedule that the leader has, and how it has gone.",
  { "Enabled", "bool" },
  { "Interval", "duration" },
  { "Retain", "int" },
  { "Server", "string", doc = "The name of the leader whose schedule this is." },
  { "Path", "string", doc = "The directory, on that server." },
  { "LastAttempt", "time" },
  { "NextAttempt", "time" },
  { "Failures", "int", doc = "Since the last success." },
  { "LastError", "string", doc = "Empty after a success." },
  { "Snapshots", "[]SavedSnapshot", doc = "The latest, newest first." },
  { "ModifyIndex", "uint" },
})

schema.record("SavedSnapshot", {
  { "Time", "time" },
  { "Server", "string", doc = "The name of the server that has the file." },
  { "Path", "string" },
  { "Index", "uint" },
  { "Size", "int", doc = "Of the file, in bytes." },
  { "Digest", "string", doc = "Its SHA-256, in base64." },
})
