--- The difference between two versions of a job. Every `Type` is "Added", "Deleted", "Edited" or "None".
local schema = require("schema")

schema.record("FieldDiff", {
  { "Type", "string" },
  { "Name", "string" },
  { "Old", "string" },
  { "New", "string" },
  { "Annotations", "[]string" },
})

schema.record("ObjectDiff", {
  { "Type", "string" },
  { "Name", "string" },
  { "Fields", "[]FieldDiff" },
  { "Objects", "[]ObjectDiff" },
})

schema.record("TaskDiff", { { embed = "ObjectDiff" }, { "Annotations", "[]string" } })

schema.record("TaskGroupDiff", {
  { embed = "ObjectDiff" },
  { "Tasks", "[]TaskDiff" },
  { "Updates", "map[uint]", doc = "How many allocations a plan would treat in each way." },
})

schema.record("JobDiff", {
  { "Type", "string" },
  { "ID", "string" },
  { "Fields", "[]FieldDiff" },
  { "Objects", "[]ObjectDiff" },
  { "TaskGroups", "[]TaskGroupDiff" },
})
