--- Runs a program in a root, namespaces and cgroups of its own.
local confinement = require("drivers.confinement")
local program = require("drivers.program")
local schema = require("schema")

schema.record(
  "ExecPlugin",
  confinement.plugin_fields({
    { "no_pivot_root", "bool", doc = "Use chroot, for a host whose root is a ramdisk." },
    { "denied_host_uids", "string", default = "", doc = "User IDs and ranges that no task may run as." },
    { "denied_host_gids", "string", default = "", doc = "Groups that no task's user may be in." },
  })
)

schema.record(
  "ExecTask",
  confinement.task_fields({
    {
      "command",
      "string",
      required = true,
      doc = "Looked for in /local, /, /usr/local/bin, /usr/bin, /bin.",
    },
  })
)

---@class drivers.Exec: drivers.Instance
---@field confinement drivers.Confinement
local Exec = {}
Exec.__index = Exec

---@return drivers.Status
function Exec:fingerprint()
  local obstacle = self.confinement:obstacle()
  return { detected = not obstacle, healthy = not obstacle, description = obstacle or "Healthy" }
end

---@param run drivers.Run
---@return drivers.Handle?, string?, boolean?
function Exec:start(run)
  return self.confinement:start(run, run.config.command, run.config.args or {})
end

---@param record string
---@return drivers.Handle?, string?
function Exec:recover(record)
  return program.recover(record)
end

---@type drivers.Driver
return {
  name = "exec",
  api = 1,
  summary = "Runs a program in a root, namespaces and cgroups of its own.",
  isolates = true,
  rooted = true,
  plugin_config = "ExecPlugin",
  task_config = "ExecTask",
  new = function(options, settings)
    local confined, problem = confinement.new(options, settings)
    return confined and setmetatable({ confinement = confined }, Exec), problem
  end,
}
