--- Runs a JAR or a class on the machine's JVM, confined as `exec` confines a program.
local confinement = require("drivers.confinement")
local installed = require("drivers.installed")
local program = require("drivers.program")
local schema = require("schema")
local tables = require("util.tables")

schema.record("JavaPlugin", confinement.plugin_fields({}))

schema.record(
  "JavaTask",
  confinement.task_fields({
    { "jar_path", "string", default = "" },
    { "class", "string", default = "", doc = "The class to run." },
    { "class_path", "string", default = "" },
    { "jvm_options", "[]string" },
  })
)

---@class drivers.Java: drivers.Instance
---@field confinement drivers.Confinement
---@field jvm drivers.Installed
local Java = {}
Java.__index = Java

---@return drivers.Status
function Java:fingerprint()
  local obstacle = self.confinement:obstacle()
  local version, runtime, vm = (self.jvm.answer or ""):match('version "([^"]+)"[^\n]*\n([^\n]*)\n([^\n]*)')
  if obstacle or not version then
    return { detected = false, healthy = false, description = obstacle or "" }
  end
  return {
    detected = true,
    healthy = true,
    description = "Healthy",
    attributes = {
      ["driver.java.version"] = version,
      ["driver.java.runtime"] = runtime,
      ["driver.java.vm"] = vm,
    },
  }
end

---@param host drivers.Host
function Java:attend(host)
  if not self.confinement:obstacle() and self.jvm:ask() then
    host.report(self:fingerprint())
  end
end

---@param run drivers.Run
---@return drivers.Handle?, string?, boolean?
function Java:start(run)
  local config = run.config
  if config.jar_path == "" and config.class == "" then
    return nil, "jar_path or class must be specified"
  end
  local args = tables.extend({}, config.jvm_options)
  tables.extend(args, config.class_path ~= "" and { "-cp", config.class_path } or {})
  tables.extend(args, config.jar_path ~= "" and { "-jar", config.jar_path } or {})
  tables.extend(args, config.class ~= "" and { config.class } or {})
  return self.confinement:start(run, assert(self.jvm.path), tables.extend(args, config.args))
end

---@param record string
---@return drivers.Handle?, string?
function Java:recover(record)
  return program.recover(record)
end

---@type drivers.Driver
return {
  name = "java",
  api = 1,
  summary = "Runs a JAR or a class, in a root, namespaces and cgroups of its own.",
  isolates = true,
  rooted = true,
  plugin_config = "JavaPlugin",
  task_config = "JavaTask",
  new = function(options, settings)
    local confined, problem = confinement.new(options, settings)
    local jvm = installed.find(settings, "java", "-version")
    return confined and setmetatable({ confinement = confined, jvm = jvm }, Java), problem
  end,
}
