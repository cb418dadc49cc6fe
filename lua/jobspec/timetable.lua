--- When a periodic job launches. A time of day that the clocks skip does not happen, and one that they
--- repeat happens twice.
local calendar = require("util.calendar")
local cron = require("drover.cron")
local zones = require("util.zone")

local timetable = {}

local SECOND = require("util.duration").SECOND
local DAY, LAST_YEAR = 86400, 2099
local SUNDAY, SATURDAY = 0, 6

---@param item drover.CronItem
---@param value integer
---@return boolean
local function covers(item, value)
  return item.to ~= nil and value >= item.from and value <= item.to and (value - item.from) % item.step == 0
end

---@param items drover.CronItem[]
---@param value integer
---@return boolean
local function has(items, value)
  for _, item in ipairs(items) do
    if covers(item, value) then
      return true
    end
  end
  return false
end

--- The day from Monday to Friday that is nearest, within the month.
---@param day integer
---@param first integer the day number of the month's first
---@param length integer
---@return integer
local function nearest_workday(day, first, length)
  local weekday = calendar.weekday(first + day - 1)
  if weekday == SATURDAY then
    return day == 1 and 3 or day - 1
  elseif weekday == SUNDAY then
    return day == length and day - 2 or day + 1
  end
  return day
end

--- If both the day and the weekday are restricted, either will do.
---@param fields table<string, drover.CronItem[]>
---@param day integer
---@param first integer
---@param length integer
---@return boolean
local function is_launch_day(fields, day, first, length)
  local by_day, by_weekday, weekday = false, false, calendar.weekday(first + day - 1)
  for _, item in ipairs(fields.day) do
    local named = item.last and length or item.workday and item.from
    if named and named <= length then
      by_day = by_day or day == (item.workday and nearest_workday(named, first, length) or named)
    end
    by_day = by_day or covers(item, day)
  end
  for _, item in ipairs(fields.weekday) do
    local in_week = item.last and day + 7 > length or item.nth == (day + 6) // 7
    by_weekday = by_weekday
      or in_week and item.from % 7 == weekday
      or covers(item, weekday)
      or weekday == SUNDAY and covers(item, 7)
  end
  if fields.day[1].any or fields.weekday[1].any then
    return by_day and by_weekday
  end
  return by_day or by_weekday
end

---@param fields table<string, drover.CronItem[]>
---@param time integer seconds since midnight
---@return integer? first that matches, from then on
local function time_of_day(fields, time)
  while time < DAY do
    local unit = not has(fields.hour, time // 3600) and 3600
      or not has(fields.minute, time // 60 % 60) and 60
      or not has(fields.second, time % 60) and 1
    if not unit then
      return time
    end
    time = time - time % unit + unit
  end
end

---@param fields table<string, drover.CronItem[]>
---@param from integer a reading of the wall clock, in seconds
---@return integer? first reading that matches, from then on
local function on_wall(fields, from)
  local earliest = time_of_day(fields, 0)
  for year = os.date("!*t", from).year, earliest and LAST_YEAR or 0 do
    for month = 1, has(fields.year, year) and 12 or 0 do
      local first, length = calendar.day_number(year, month, 1), calendar.month_length(year, month)
      for day = math.max(1, from // DAY - first + 1), has(fields.month, month) and length or 0 do
        local midnight = (first + day - 1) * DAY
        local time = is_launch_day(fields, day, first, length)
          and (midnight >= from and earliest or time_of_day(fields, from - midnight))
        if time then
          return midnight + time
        end
      end
    end
  end
end

---@param fields table<string, drover.CronItem[]>
---@param zone util.Zone
---@param from integer seconds
---@return integer?
local function in_zone(fields, zone, from)
  while true do
    local offset, change = zone:offset(from)
    local reading = on_wall(fields, from + offset)
    if reading and reading - offset < change then
      return reading - offset
    elseif change - from <= DAY then
      from = change -- the clocks may go back, to a reading that has passed
    elseif reading then
      from = math.max(change, reading - DAY)
    else
      return nil
    end
  end
end

--- The first launch after a moment.
---@param periodic table a job's PeriodicConfig, stored or as submitted
---@param after integer nanoseconds
---@return integer? at nil if there is none
---@return string? problem this machine lacks the time zone
function timetable.next(periodic, after)
  local zone, soonest = zones.load(periodic.TimeZone or ""), nil
  if not zone then
    return nil, ("unknown time zone %q"):format(periodic.TimeZone)
  end
  for _, expression in ipairs((periodic.Spec or "") ~= "" and { periodic.Spec } or periodic.Specs or {}) do
    local fields = periodic.Enabled ~= false and cron.parse(expression)
    local at = fields and in_zone(fields, zone, after // SECOND + 1)
    soonest = at and math.min(at, soonest or at) or soonest
  end
  return soonest and soonest * SECOND
end

return timetable
