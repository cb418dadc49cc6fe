--- Logs a warning that a stranger can cause. Past a rate they are only counted, so that nobody can fill the disk.
local limits = require("net.limits")
local sys = require("core.sys")

local period_ends, count = 0, 0

---@param logger Logger
---@param message string
---@param ... any
return function(logger, message, ...)
  local now = sys.steady()
  if now > period_ends then
    if count > limits.complaints then
      logger:warn("more refusals were not logged", "count", count - limits.complaints)
    end
    period_ends, count = now + limits.complaint_period, 0
  end
  count = count + 1
  if count <= limits.complaints then
    logger:warn(message, ...)
  end
end
