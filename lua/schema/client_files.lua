--- The files of an allocation, as the API shows them.
local schema = require("schema")

schema.record("AllocFileInfo", {
  { "Name", "string" },
  { "IsDir", "bool" },
  { "Size", "int" },
  { "FileMode", "string", doc = "Such as drwxr-xr-x." },
  { "ModTime", "time" },
  { "ContentType", "string", omitempty = true, doc = "Only when one file is asked about." },
})

schema.record("StreamFrame", {
  doc = "A piece of a file, news of it, or with no fields a heartbeat.",
  omitempty = true,
  { "Data", "bytes" },
  { "File", "string" },
  { "FileEvent", "string", doc = "file truncated or file deleted." },
  { "Offset", "int", doc = "Where in the file the data ends." },
})
