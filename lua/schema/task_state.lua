--- What a client reports about one task.
local schema = require("schema")

schema.record("TaskEvent", {
  doc = "One step in a task's life. Details repeats the typed fields that apply, as text.",
  { "Type", "string" },
  { "Time", "int", doc = "Nanoseconds since the epoch." },
  { "Message", "string" },
  { "DisplayMessage", "string" },
  { "Details", "map[string]" },
  { "FailsTask", "bool" },
  { "RestartReason", "string" },
  { "SetupError", "string" },
  { "DriverError", "string" },
  { "ExitCode", "int" },
  { "Signal", "int" },
  { "KillTimeout", "duration" },
  { "KillError", "string" },
  { "KillReason", "string" },
  { "StartDelay", "duration" },
  { "DownloadError", "string" },
  { "ValidationError", "string" },
  { "DiskLimit", "int" },
  { "FailedSibling", "string" },
  { "VaultError", "string" },
  { "TaskSignalReason", "string" },
  { "TaskSignal", "string" },
  { "DriverMessage", "string" },
  { "GenericSource", "string" },
})

schema.record("TaskState", {
  { "State", "string", doc = "pending, running or dead." },
  { "Failed", "bool" },
  { "Restarts", "uint" },
  { "LastRestart", "time" },
  { "StartedAt", "time" },
  { "FinishedAt", "time" },
  { "Events", "[]TaskEvent", doc = "The latest ten, oldest first." },
  { "Paused", "string" },
})
