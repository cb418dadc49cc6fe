--- Sprig's functions of time. Layouts are Go's, written as the moment "Mon Jan 2 15:04:05 MST 2006".
local calendar = require("util.calendar")
local duration = require("util.duration")
local sys = require("core.sys")
local values = require("template.values")
local zones = require("util.zone")

---@type table<string, fun(...: any): any>
local sprig = {}

local SECOND, DAY = duration.SECOND, 86400
local FURTHEST = 1000000000 * 365 * DAY -- the C library counts years in 32 bits
local Time = { __name = "time.Time" }

---@param seconds integer since the epoch
---@param nanoseconds integer
---@param offset integer? seconds east of UTC; by default this machine's
---@return table
local function time(seconds, nanoseconds, offset)
  seconds = seconds + nanoseconds // SECOND
  if seconds > FURTHEST or seconds < -FURTHEST then
    error("the time is over a billion years away", 0)
  end
  offset = offset or assert(zones.load("Local")):offset(seconds)
  return setmetatable({ Unix = seconds, Nanosecond = nanoseconds % SECOND, offset = offset }, Time)
end

---@param value any a time, or seconds since the epoch; anything else is now
---@return table
local function moment(value)
  return getmetatable(value) == Time and value
    or math.type(value) == "integer" and time(value, 0)
    or time(0, sys.now())
end

--- Longer ones first. Each is a pattern, and what strftime calls it; a leading "-" drops the padding.
local PARTS = {}
for token, code in
  ([[January %B Jan %b Monday %A Mon %a 2006 %Y 002 %j 01 %m 02 %d _2 %e 03 %I 04 %M 05 %S 06 %y 15 %H PM %p
  1 -%m 2 -%d 3 -%I 4 -%M 5 -%S]]):gmatch("(%S+)%s+(%S+)")
do
  PARTS[#PARTS + 1] = { "^" .. token, code }
end

--- What a layout has at a place: a zone, a fraction of a second, a field, or a character that stands for itself.
---@param layout string
---@param at integer
---@return string token
---@return string? kind "zone", "fraction", or the field's code
local function token_at(layout, at)
  local zone = layout:match("^[Z-]07:?00", at) or layout:match("^[Z-]07", at) or layout:match("^MST", at)
  local fraction = layout:match("^[.,]0+%f[%D]", at) or layout:match("^[.,]9+%f[%D]", at)
  if zone or fraction then
    return zone or fraction, zone and "zone" or "fraction"
  end
  for _, part in ipairs(PARTS) do
    if layout:find(part[1], at) then
      return part[1]:sub(2), part[2]
    end
  end
  return layout:sub(at, at)
end

---@param layout string
---@param when table
---@return string
local function format(layout, when)
  local parts, at, offset = {}, 1, when.offset
  while at <= #values.text(layout) do
    local token, kind = token_at(layout, at)
    local shown = token
    if kind == "zone" then
      local shape = token:find(":") and "%s%02d:%02d" or token:find("07$") and "%s%02d" or "%s%02d%02d"
      shown = offset == 0 and (token == "MST" and "UTC" or token:match("^Z"))
        or shape:format(offset < 0 and "-" or "+", math.abs(offset) // 3600, math.abs(offset) // 60 % 60)
    elseif kind == "fraction" then
      shown = token:sub(1, 1) .. ("%09d"):format(when.Nanosecond):sub(1, #token - 1)
      shown = token:find("9") and shown:gsub("[.,]?0*$", "", 1) or shown
    elseif kind then
      shown = tostring(os.date("!" .. kind:sub(-2), when.Unix + offset))
      shown = kind:sub(1, 1) == "-" and shown:gsub("^0", "") or shown
    end
    parts[#parts + 1], at = shown, at + #token
  end
  return table.concat(parts)
end

local MONTHS = "janfebmaraprmayjunjulaugsepoctnovdec"
local SHAPES = {
  Y = "%d%d%d%d",
  j = "%d%d%d",
  e = " ?%d%d?",
  b = "%a%a%a",
  a = "%a%a%a",
  B = "%a+",
  A = "%a+",
  p = "[AP]M",
}

--- Takes a text apart by a layout.
---@param layout string
---@param text string
---@return table<string, string>? fields by their letter, or as "zone" or "fraction"
local function fields_of(layout, text)
  local fields, at, from = {}, 1, 1
  while at <= #layout do
    local token, kind = token_at(layout, at)
    local found
    if kind == "zone" then
      found = text:match("^[+-]%d%d:?%d?%d?", from) or text:match("^%u+", from)
    elseif kind == "fraction" then
      found = text:match("^[.,]%d+", from) or token:find("9") and ""
    elseif kind then
      kind = kind:sub(-1)
      found = text:match("^" .. (SHAPES[kind] or "%d%d?"), from)
    else
      found = text:sub(from, from) == token and token
    end
    if not found then
      return nil
    end
    fields[kind or ""], at, from = found, at + #token, from + #found
    -- Seconds may have a fraction that the layout lacks.
    if kind == "S" and select(2, token_at(layout, at)) ~= "fraction" then
      fields.fraction = text:match("^[.,]%d+", from) or ""
      from = from + #fields.fraction
    end
  end
  return from > #text and fields or nil
end

---@param layout string
---@param text string
---@return table?
local function parse(layout, text)
  local fields = fields_of(values.text(layout), values.text(text))
  if not fields then
    return nil
  end
  local function number(letter)
    return math.tointeger(tonumber(fields[letter] or ""))
  end
  local named, short = fields.b or fields.B, number("y")
  local month = named and math.tointeger(((MONTHS:find(named:sub(1, 3):lower()) or 0) + 2) / 3) or number("m")
  local year, day =
    number("Y") or short and short + (short < 69 and 2000 or 1900) or 0, number("d") or number("e") or 1
  local hour = number("H") or (number("I") or 0) % 12 + (fields.p == "PM" and 12 or 0)
  local minute, second = number("M") or 0, number("S") or 0
  month = month or named and 0 or 1
  if
    month < 1
    or month > 12
    or day < 1
    or day > calendar.month_length(year, month)
    or hour > 23
    or math.max(minute, second) > 59
  then
    return nil
  end
  local wall = (calendar.day_number(year, month, day) + (number("j") or 1) - 1) * DAY
    + hour * 3600
    + minute * 60
    + second
  local sign, hours, minutes = (fields.zone or ""):match("^([+-])(%d%d):?(%d*)")
  local offset = sign and (sign .. "1") * (hours * 3600 + (tonumber(minutes) or 0) * 60)
    or fields.zone and 0
    or time(wall - time(wall, 0).offset, 0).offset
  return time(wall - offset, ((fields.fraction or ""):sub(2) .. "000000000"):sub(1, 9) + 0, offset)
end

function Time:__tostring()
  return format("2006-01-02 15:04:05.999999999 -0700 MST", self)
end

local CALENDAR =
  { Year = "year", Day = "day", Hour = "hour", Minute = "min", Second = "sec", YearDay = "yday" }
local NAMES = { Month = "January", Weekday = "Monday" }

function Time:__index(name)
  if name == "Format" then
    return function(layout)
      return format(layout, self)
    end
  elseif name == "UTC" or name == "Local" then
    return time(self.Unix, self.Nanosecond, name == "UTC" and 0 or nil)
  end
  return name == "UnixNano" and self.Unix * SECOND + self.Nanosecond
    or CALENDAR[name] and os.date("!*t", self.Unix + self.offset)[CALENDAR[name]]
    or NAMES[name] and format(NAMES[name], self)
    or nil
end

function sprig.dateInZone(layout, value, name)
  local when, zone = moment(value), zones.load(values.text(name))
  return format(layout, time(when.Unix, when.Nanosecond, zone and zone:offset(when.Unix) or 0))
end

function sprig.date(layout, value)
  return sprig.dateInZone(layout, value, "Local")
end

function sprig.htmlDate(value)
  return sprig.date("2006-01-02", value)
end

function sprig.now()
  return moment(nil)
end

function sprig.mustToDate(layout, text)
  return values.must(parse(layout, text), ("%q is not a time like %q"):format(text, layout))
end

function sprig.toDate(layout, text)
  return parse(layout, text) or time(calendar.day_number(1, 1, 1) * DAY, 0, 0)
end

function sprig.unixEpoch(value)
  return tostring(moment(value).Unix)
end

function sprig.dateModify(change, value)
  local when = moment(value)
  return time(when.Unix, when.Nanosecond + values.must(duration.parse(values.text(change))), when.offset)
end

function sprig.duration(seconds)
  return duration.format(require("template.sprig.basic").int(seconds) * SECOND)
end

function sprig.ago(value)
  return sprig.duration(sprig.now().Unix - moment(value).Unix)
end

local UNITS = { { "y", 365 * DAY }, { "mo", 30 * DAY }, { "d", DAY }, { "h", 3600 }, { "m", 60 }, { "s", 1 } }

--- In the largest unit that it is more than one of.
function sprig.durationRound(value)
  local length = getmetatable(value) == Time and sys.now() - value.UnixNano
    or type(value) == "string" and duration.parse(value)
    or math.type(value) == "integer" and value
    or 0
  for _, unit in ipairs(UNITS) do
    if math.abs(length) > unit[2] * SECOND then
      return math.abs(length) // (unit[2] * SECOND) .. unit[1]
    end
  end
  return "0s"
end

return sprig
