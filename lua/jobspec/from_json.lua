--- Reads a job in the JSON of the HTTP API, bare or inside `{"Job": ...}`.
local files = require("util.files")
local schema = require("schema")
require("schema.job.spec")

schema.record("JobDocument", { { "Job", "?JobSpec" }, { embed = "JobSpec" } })

---@param source string
---@return table? spec a sparse JobSpec
---@return string? problem
return function(source)
  if source:find("^\xff\xfe") or source:find("^\xfe\xff") then
    return nil, "the file is UTF-16; save it as UTF-8"
  end
  local document, problem = schema.type("JobDocument"):from_json(files.without_mark(source), "sparse")
  if type(document) ~= "table" then
    return nil, problem or "expected a JSON object"
  end
  return document.Job or document
end
