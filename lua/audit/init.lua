--- Puts the `audit` block into effect. `audit.trail` writes the entries.
local duration = require("util.duration")
local files = require("util.files")
local json = require("json")
local log = require("core.audit")
local schema = require("schema")

local audit = {}

local DEFAULT_MODE, DEFAULT_AGE = "0600", 24 * duration.HOUR

--- What every thread that serves HTTP knows of the block.
---@class audit.Settings
---@field enforced boolean
---@field address string this agent's
---@field filters table[] AuditFilterConfigs

--- Opens the file, and changes nothing until the function that it returns is called.
---@param config table an AgentConfig
---@param block table an AuditConfig
---@return fun()? apply, string? problem
function audit.prepare(config, block)
  if not block.Enabled then
    return log.use
  end
  local sink = (block.Sinks or {})[1] or schema.type("AuditSinkConfig"):copy({})
  local path = sink.Path ~= "" and sink.Path or config.DataDir .. "/audit/audit.log"
  local _, problem = files.make_directories(files.directory_of(path), tonumber("700", 8))
  local file
  if not problem then
    local mode = tonumber(sink.Mode ~= "" and sink.Mode or DEFAULT_MODE, 8)
    local age = sink.RotateDuration > 0 and sink.RotateDuration or DEFAULT_AGE
    file, problem = log.open(path, mode, sink.RotateBytes, age, sink.RotateMaxFiles)
  end
  if not file then
    return nil, "cannot open the audit log: " .. problem
  end
  local settings = json.encode({
    enforced = sink.DeliveryGuarantee ~= "best-effort",
    address = config.AdvertiseAddrs.HTTP,
    filters = json.array(schema.type("[]AuditFilterConfig"):copy(block.Filters or {})),
  })
  return function()
    log.use(file, settings)
  end
end

---@param config table an AgentConfig
---@return string? problem
function audit.start(config)
  local apply, problem = audit.prepare(config, config.Audit)
  if apply then
    apply()
  end
  return problem
end

return audit
