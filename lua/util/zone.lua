--- Time zones, from this machine's database (RFC 8536). Times are seconds since the Unix epoch, and
--- offsets are seconds east of UTC.
local calendar = require("util.calendar")

local zone = {}

local HOUR, DAY, NEVER = 3600, 86400, math.maxinteger
local HEADER = ">c4c1c15I4I4I4I4I4I4"

---@class util.Zone
---@field package changes integer[] when the offset changes
---@field package offsets integer[] from each change on; 0 is before the first
---@field package rule util.ZoneRule? for the time after the last change
local Zone = {}
Zone.__index = Zone

---@class util.ZoneRule
---@field standard integer
---@field summer integer
---@field starts fun(year: integer): integer on the wall clock
---@field ends fun(year: integer): integer

---@param text string such as "-3:30"
---@return integer seconds
local function clock(text)
  local sign, hours, minutes, seconds = text:match("^([+-]?)(%d*):?(%d*):?(%d*)")
  local length = (tonumber(hours) or 0) * HOUR + (tonumber(minutes) or 0) * 60 + (tonumber(seconds) or 0)
  return sign == "-" and -length or length
end

---@param text string such as "M3.5.0/2": on the last Sunday of March, at two
---@return fun(year: integer): integer
local function yearly(text)
  local month, week, weekday = text:match("^M(%d+)%.(%d)%.(%d)")
  local leapless, ordinal = text:match("^(J?)(%d+)")
  local time = clock(text:match("/(.*)") or "2")
  return function(year)
    local first = calendar.day_number(year, tonumber(month or "1") --[[@as integer]], 1)
    if not month then
      local skips = leapless == "J" and not (tonumber(ordinal) >= 60 and calendar.month_length(year, 2) == 29)
      return (first + ordinal - (skips and 1 or 0)) * DAY + time
    end
    local days = (weekday - calendar.weekday(first)) % 7 + (week - 1) * 7
    return (first + days - (days >= calendar.month_length(year, month + 0) and 7 or 0)) * DAY + time
  end
end

---@param footer string a POSIX TZ value, such as "CET-1CEST,M3.5.0,M10.5.0/3"
---@return util.ZoneRule?
local function parse_rule(footer)
  local standard, summer, starts, ends =
    footer:gsub("%b<>", "X"):match("^%a+([%d:+-]+)%a+([%d:+-]*),([^,]+),([^,]+)$")
  return standard
    and {
      standard = -clock(standard),
      summer = summer ~= "" and -clock(summer) or HOUR - clock(standard),
      starts = yearly(starts),
      ends = yearly(ends),
    }
end

--- It raises if the file is cut short.
---@param content string
---@return util.Zone
local function parse(content)
  local at, width = 1, 4
  while true do
    local magic, version, _, utc, standard, leaps, count, kinds, letters, data = HEADER:unpack(content, at)
    assert(magic == "TZif")
    local kinds_at = data + count * (width + 1)
    at = kinds_at + kinds * 6 + letters + leaps * (width + 4) + standard + utc
    if width == 8 or version == "\0" then
      local changes, offsets = {}, { [0] = (">i4"):unpack(content, kinds_at) }
      for position = 1, count do
        changes[position] = (">i" .. width):unpack(content, data + (position - 1) * width)
        offsets[position] = (">i4"):unpack(
          content,
          kinds_at + 6 * content:byte(kinds_at - count + position - 1)
        )
      end
      local rule = parse_rule(content:match("^\n(.-)\n", at) or "")
      return setmetatable({ changes = changes, offsets = offsets, rule = rule }, Zone)
    end
    width = 8
  end
end

local UTC = setmetatable({ changes = {}, offsets = { [0] = 0 } }, Zone)
local MOST_BYTES = 1 << 20

---@param path string
---@return util.Zone?
local function read(path)
  local file <close> = io.open(path, "rb")
  local ok, parsed = pcall(parse, file and file:read(MOST_BYTES) or "")
  return ok and parsed or nil
end

--- Zones are kept only until the next collection, so an update of the database needs no restart.
local loaded = setmetatable({}, { __mode = "v" })

---@param name string such as "Europe/Berlin"; "Local" is this machine's
---@return util.Zone?
function zone.load(name)
  if name == "" or name == "UTC" then
    return UTC
  elseif name == "Local" then
    local chosen = os.getenv("TZ")
    return chosen and chosen ~= name and zone.load(chosen) or read("/etc/localtime") or UTC
  elseif not name:find("^[%w_+-][%w_+/-]*$") then
    return nil
  end
  local found = loaded[name] or read((os.getenv("TZDIR") or "/usr/share/zoneinfo") .. "/" .. name)
  loaded[name] = found
  return found
end

---@param rule util.ZoneRule
---@param time integer
---@return integer offset, integer change
local function by_rule(rule, time)
  local year, change, offset = os.date("!*t", time).year, NEVER, rule.standard
  for each = year - 1, year + 1 do
    local starts, ends = rule.starts(each) - rule.standard, rule.ends(each) - rule.summer
    if ends > time and ends <= change then
      change, offset = ends, rule.summer
    end
    if starts > time and starts < change then
      change, offset = starts, rule.standard
    end
  end
  return offset, change
end

---@param time integer
---@return integer offset at that time
---@return integer change the next time at which it may differ
function Zone:offset(time)
  local passed = #self.changes
  while passed > 0 and self.changes[passed] > time do
    passed = passed - 1
  end
  if passed == #self.changes and self.rule then
    return by_rule(self.rule, time)
  end
  return self.offsets[passed], self.changes[passed + 1] or NEVER
end

return zone
