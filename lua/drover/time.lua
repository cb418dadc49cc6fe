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

---@param moment integer
---@param zone_name string? UTC by default
---@return { year: integer, month: integer, day: integer, hour: integer, minute: integer, second: integer, weekday: integer }
function time.date(moment, zone_name)
  local zone = require("util.zone").load(zone_name or "UTC")
    or error(("%q is not a time zone"):format(zone_name))
  local seconds = moment // duration.SECOND
  local date = os.date("!*t", seconds + zone:offset(seconds)) --[[@as osdate]]
  return {
    year = date.year --[[@as integer]],
    month = date.month --[[@as integer]],
    day = date.day --[[@as integer]],
    hour = date.hour --[[@as integer]],
    minute = date.min --[[@as integer]],
    second = date.sec --[[@as integer]],
    weekday = date.wday - 1 --[[@as integer]],
  }
end

return time
