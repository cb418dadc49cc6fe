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
  if name == "UTC" or name == "Local" then
    return true
  elseif not name:find("^[%w_+-][%w_+/-]*$") then
    return false
  end
  local file <close> = io.open((os.getenv("TZDIR") or "/usr/share/zoneinfo") .. "/" .. name, "rb")
  return file ~= nil and file:read(4) == "TZif"
end

return time
