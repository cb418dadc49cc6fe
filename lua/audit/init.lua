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

---@param config table an AgentConfig
---@param block table an AuditConfig
---@return table AuditSinkConfig with what it leaves out filled in
local function sink_of(config, block)
  local sink = schema.type("AuditSinkConfig"):copy((block.Sinks or {})[1] or {})
  sink.Path = sink.Path ~= "" and sink.Path or config.DataDir .. "/audit/audit.log"
  sink.DeliveryGuarantee = sink.DeliveryGuarantee ~= "" and sink.DeliveryGuarantee or "enforced"
  sink.Mode = sink.Mode ~= "" and sink.Mode or DEFAULT_MODE
  sink.RotateDuration = sink.RotateDuration > 0 and sink.RotateDuration or DEFAULT_AGE
  return sink
end

---@param config table an AgentConfig
---@return table<string, string>
function audit.stats(config)
  local sink = sink_of(config, config.Audit)
  return { path = sink.Path, delivery_guarantee = sink.DeliveryGuarantee }
end

--- Opens the file, and changes nothing until the function that it returns is called.
---@param config table an AgentConfig
---@param block table an AuditConfig
---@return fun()? apply, string? problem
function audit.prepare(config, block)
  if not block.Enabled then
    return log.use
  end
  local sink, file = sink_of(config, block), nil
  local _, problem = files.make_directories(files.directory_of(sink.Path), tonumber("700", 8))
  if not problem then
    file, problem =
      log.open(sink.Path, tonumber(sink.Mode, 8), sink.RotateBytes, sink.RotateDuration, sink.RotateMaxFiles)
  end
  if not file then
    return nil, "cannot open the audit log: " .. problem
  end
  local settings = json.encode({
    enforced = sink.DeliveryGuarantee == "enforced",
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
