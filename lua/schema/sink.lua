--- Sinks: places to which the leader delivers events.
local duration = require("util.duration")
local schema = require("schema")

schema.record("SinkStub", {
  { "Name", "string" },
  { "Type", "string", doc = "webhook, file or script." },
  { "Topics", "[]string", doc = "Each is TOPIC or TOPIC:KEY. None stands for all." },
  { "Namespace", "string", doc = "Whose events it gets; * by default." },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})

--- A field with `of` belongs to that type of sink, and `usual` stands for its zero.
-- stylua: ignore
schema.record("Sink", {
  { embed = "SinkStub" },
  { "URL", "string", of = "webhook", omitempty = true },
  { "Secret", "string", of = "webhook", omitempty = true, secret = true, doc = "The key of the signatures." },
  { "Headers", "map[string]", of = "webhook", omitempty = true, secret = true },
  { "CACert", "string", of = "webhook", omitempty = true, doc = "The authorities to trust, in PEM." },
  { "Timeout", "duration", of = "webhook", omitempty = true, usual = 10 * duration.SECOND },
  { "File", "string", of = "file", omitempty = true, doc = "A name in the servers' sink_dir." },
  { "MaxFileBytes", "uint", of = "file", omitempty = true, usual = 128 * 1024 * 1024 },
  { "MaxFiles", "uint", of = "file", omitempty = true, usual = 4 },
  { "Script", "string", of = "script", omitempty = true },
})

schema.record("EventGap", {
  doc = "A range of indexes whose events are lost.",
  { "From", "uint" },
  { "To", "uint" },
})

schema.record("SinkRecord", {
  doc = "How a sink's deliveries have gone.",
  { "Delivered", "uint", doc = "Events." },
  { "Failures", "uint", doc = "Tries in a row that have failed." },
  { "LastError", "string" },
  { "LastErrorTime", "time" },
  { "Gaps", "uint" },
  { "LastGap", "?EventGap" },
})

schema.record("SinkState", {
  { embed = "SinkRecord" },
  { "PlacedAt", "uint", doc = "The write in which an operator last said where it starts." },
})

schema.record("SinkStatus", {
  { "Status", "string", doc = "ok or failing." },
  { "Index", "uint", doc = "It has every event up to this one." },
  { "LagEvents", "uint", doc = "Later events that are kept, of any topic." },
  { "LagTime", "duration", doc = "The age of the oldest of those." },
  { embed = "SinkRecord" },
})

schema.record("SinkListItem", { { embed = "SinkStub" }, { "Progress", "SinkStatus" } })
schema.record("SinkInfo", { { embed = "Sink" }, { "HeaderNames", "[]string" }, { "Progress", "SinkStatus" } })
