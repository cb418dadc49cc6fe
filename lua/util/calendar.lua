--- The Gregorian calendar, in days since the Unix epoch.
local calendar = {}

---@param year integer
---@param month integer
---@param day integer
---@return integer days
function calendar.day_number(year, month, day)
  -- Counted from March, a year has its leap day last.
  local years, months = year - (month <= 2 and 1 or 0), (month + 9) % 12
  return years * 365 + years // 4 - years // 100 + years // 400 + (153 * months + 2) // 5 + day - 719469
end

---@param year integer
---@param month integer
---@return integer days
function calendar.month_length(year, month)
  return calendar.day_number(year + month // 12, month % 12 + 1, 1) - calendar.day_number(year, month, 1)
end

---@param days integer
---@return integer weekday 0 is Sunday
function calendar.weekday(days)
  return (days + 4) % 7
end

return calendar
