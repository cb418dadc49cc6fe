--- Named loggers: `log.named("client"):info("node registered", "node_id", id)`.
local write = require("core.log").write

local log = {}

--- After the message come names and values, in turn.
---@class Logger
---@field name string
---@field trace fun(self: Logger, message: string, ...: any)
---@field debug fun(self: Logger, message: string, ...: any)
---@field info fun(self: Logger, message: string, ...: any)
---@field warn fun(self: Logger, message: string, ...: any)
---@field error fun(self: Logger, message: string, ...: any)
local Logger = {}
Logger.__index = Logger

for _, level in ipairs({ "trace", "debug", "info", "warn", "error" }) do
  Logger[level] = function(self, message, ...)
    write(level, self.name, message, ...)
  end
end

---@param name string
---@return Logger
function log.named(name)
  return setmetatable({ name = name }, Logger)
end

return log
