--- Timestamps in RFC 3339, for any year from 0 to 9999.
local day_number = require("util.calendar").day_number

local timestamp = {}

---@class hcl.Timestamp
---@field seconds integer      since the Unix epoch
---@field nanoseconds integer
---@field offset integer       of its zone, in seconds east of UTC

--- The date and time in the timestamp's own zone.
---@param at hcl.Timestamp
---@return osdate
function timestamp.fields(at)
  return os.date("!*t", at.seconds + at.offset) --[[@as osdate]]
end

---@param text string
---@return hcl.Timestamp?, string?
function timestamp.parse(text)
  local problem = ('%s is not a timestamp such as "2025-01-31T23:59:00Z"'):format(
    require("hcl.diagnostic").quote(text)
  )
  local year, month, day, hour, minute, second, rest =
    text:match("^(%d%d%d%d)%-(%d%d)%-(%d%d)T(%d%d):(%d%d):(%d%d)(.*)$")
  local fraction, zone = (rest or ""):match("^%.(%d+)(.*)$")
  zone = zone or rest or ""
  local sign, hours, minutes = (zone == "Z" and "+00:00" or zone):match("^([+-])([0-2]%d):([0-5]%d)$")
  if not sign or tonumber(hours) > 23 then
    return nil, problem
  end
  local offset = (sign == "-" and -60 or 60) * (60 * hours + minutes)
  local at = {
    seconds = 86400 * day_number(year + 0, month + 0, day + 0) + 3600 * hour + 60 * minute + second - offset,
    nanoseconds = tonumber(((fraction or "") .. "000000000"):sub(1, 9)),
    offset = offset,
  }
  -- A field that is out of range has carried into the next.
  if timestamp.format(at):sub(1, 19) ~= text:sub(1, 19) then
    return nil, problem
  end
  return at
end

---@param at hcl.Timestamp
---@param separator string  between hours and minutes
---@return string
function timestamp.zone(at, separator)
  local minutes = math.abs(at.offset) // 60
  return ("%s%02d%s%02d"):format(at.offset < 0 and "-" or "+", minutes // 60, separator, minutes % 60)
end

---@param at hcl.Timestamp
---@return string text  with whole seconds
function timestamp.format(at)
  local rest = os.date("!-%m-%dT%H:%M:%S", at.seconds + at.offset)
  return ("%04d"):format(timestamp.fields(at).year)
    .. rest
    .. (at.offset == 0 and "Z" or timestamp.zone(at, ":"))
end

return timestamp
