--- Reads job files. What follows is in `jobspec.canonical`, `jobspec.admission` and `jobspec.diff`.
local hcl = require("hcl")
local shorthand = require("jobspec.shorthand")
require("schema.job.spec")

local jobspec = {}

---@class jobspec.Options: hcl.Inputs
---@field filename string? for errors
---@field allow_files boolean? whether `file` and its kin may be called; as in Nomad, paths start in the current directory

--- Reads a job in HCL's native or JSON syntax.
---@param source string
---@param options jobspec.Options?
---@return table? spec a sparse JobSpec
---@return string? errors
function jobspec.parse(source, options)
  options = options or {}
  local file, errors = hcl.load(source, "JobFile", {
    filename = options.filename,
    directory = options.allow_files and "." or nil,
    vars = options.vars,
    var_files = options.var_files,
    env = options.env,
    strict = options.strict,
    finish = shorthand,
  })
  return file and file.Job, errors
end

return jobspec
