--- Sprig's functions of time. Layouts are Go's, written as the moment "Mon Jan 2 15:04:05 MST 2006".
local duration = require("util.duration")
local sys = require("core.sys")
local values = require("template.values")

---@type table<string, fun(...: any): any>
local sprig = {}

local Time = { __name = "time.Time" }

---@param value any a time, or seconds since the epoch
---@return integer nanoseconds
local function moment(value)
  return getmetatable(value) == Time and value.UnixNano
    or math.type(value) == "integer" and value * duration.SECOND
    or sys.now()
end

---@param nanoseconds integer
---@return table
local function time(nanoseconds)
  return setmetatable({ UnixNano = nanoseconds, Unix = nanoseconds // duration.SECOND }, Time)
end

--- Longer ones first. Each is a pattern, and what strftime calls it; a leading "-" drops the padding.
local PARTS = {}
for token, code in
  ([[January %B Jan %b Monday %A Mon %a 2006 %Y 002 %j 01 %m 02 %d _2 %e 03 %I 04 %M 05 %S 06 %y 15 %H PM %p
  1 -%m 2 -%d 3 -%I 4 -%M 5 -%S]]):gmatch("(%S+)%s+(%S+)")
do
  PARTS[#PARTS + 1] = { "^" .. token, code }
end

---@param layout string
---@param at integer
---@param nanoseconds integer
---@param offset integer seconds east of UTC
---@return string text, integer used
local function next_part(layout, at, nanoseconds, offset)
  local zone = layout:match("^[Z-]07:?00", at) or layout:match("^[Z-]07", at) or layout:match("^MST", at)
  local fraction = layout:match("^[.,]0+%f[%D]", at) or layout:match("^[.,]9+%f[%D]", at)
  if zone then
    local shape = (zone:find(":") and "%s%02d:%02d" or zone:find("07$") and "%s%02d" or "%s%02d%02d")
    local shown =
      shape:format(offset < 0 and "-" or "+", math.abs(offset) // 3600, math.abs(offset) // 60 % 60)
    return offset == 0 and (zone == "MST" and "UTC" or zone:match("^Z")) or shown, #zone
  elseif fraction then
    local digits = fraction:sub(1, 1) .. ("%09d"):format(nanoseconds % duration.SECOND):sub(1, #fraction - 1)
    return fraction:find("9") and digits:gsub("[.,]?0*$", "", 1) or digits, #fraction
  end
  for _, part in ipairs(PARTS) do
    if layout:find(part[1], at) then
      local shown = tostring(os.date("!" .. part[2]:sub(-2), nanoseconds // duration.SECOND + offset))
      return part[2]:sub(1, 1) == "-" and shown:gsub("^0", "") or shown, #part[1] - 1
    end
  end
  return layout:sub(at, at), 1
end

function sprig.dateInZone(layout, value, name)
  local nanoseconds, zone = moment(value), values.text(name) ~= "UTC" and require("util.zone").load(name)
  local offset, parts, at = zone and zone:offset(nanoseconds // duration.SECOND) or 0, {}, 1
  while at <= #values.text(layout) do
    local shown, used = next_part(layout, at, nanoseconds, offset)
    parts[#parts + 1], at = shown, at + used
  end
  return table.concat(parts)
end

function sprig.date(layout, value)
  return sprig.dateInZone(layout, value, "Local")
end

function sprig.htmlDate(value)
  return sprig.date("2006-01-02", value)
end

function sprig.now()
  return time(sys.now())
end

function sprig.unixEpoch(value)
  return tostring(moment(value) // duration.SECOND)
end

function sprig.dateModify(change, value)
  return time(moment(value) + values.must(duration.parse(values.text(change))))
end

function sprig.duration(seconds)
  return duration.format(require("template.sprig.basic").int(seconds) * duration.SECOND)
end

return sprig
