--- Durations, which are integer nanoseconds, and time zones.
local duration = require("util.duration")

local time = { SECOND = duration.SECOND, MINUTE = duration.MINUTE, HOUR = duration.HOUR }

--- Writes a duration as a job file does: "1m30s".
time.format_duration = duration.format

--- Reads one; a failure is `nil, message`.
time.parse_duration = duration.parse

--- Whether this machine's time zone database has the zone.
---@param name string such as "Europe/Berlin"
---@return boolean
function time.has_zone(name)
  return require("util.zone").load(name) ~= nil
end

return time
