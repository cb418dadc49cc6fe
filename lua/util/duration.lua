--- Durations: integer nanoseconds, written as in Go ("1h30m", "250ms").
local duration = {
  MICROSECOND = 1000,
  MILLISECOND = 1000000,
  SECOND = 1000000000,
  MINUTE = 60000000000,
  HOUR = 3600000000000,
}

local UNITS = {
  ns = 1,
  us = duration.MICROSECOND,
  ["µs"] = duration.MICROSECOND,
  ["μs"] = duration.MICROSECOND,
  ms = duration.MILLISECOND,
  s = duration.SECOND,
  m = duration.MINUTE,
  h = duration.HOUR,
}

---@param text string
---@return integer?, string?
function duration.parse(text)
  local sign, rest = text:match("^([+-]?)(.*)$")
  if rest == "0" then
    return 0
  end
  local total, at = 0, 1
  repeat
    local whole, fraction, name, after = rest:match("^(%d*)%.?(%d*)([^%d.]*)()", at)
    local unit, count = UNITS[name], math.tointeger(tonumber("0" .. whole))
    if whole == "" and fraction == "" then
      return nil, ("invalid duration %q"):format(text)
    elseif not unit then
      local cause = name == "" and "missing unit" or ("unknown unit %q"):format(name)
      return nil, ("%s in duration %q"):format(cause, text)
    end
    local part = math.floor(tonumber("0." .. fraction .. "0") * unit + 0.5)
    if not count or count > (math.maxinteger - total - part) // unit then
      return nil, ("duration %q is too long"):format(text)
    end
    total, at = total + count * unit + part, after
  until at > #rest
  return sign == "-" and -total or total
end

---@param value integer
---@param unit integer
---@return string
local function decimal(value, unit)
  local fraction = tostring(value % unit + unit):sub(2):gsub("0+$", "")
  return value // unit .. (fraction == "" and "" or "." .. fraction)
end

---@param value integer
---@return string
function duration.format(value)
  if value < 0 then
    return "-" .. duration.format(-math.max(value, -math.maxinteger))
  elseif value == 0 then
    return "0s"
  elseif value < duration.MICROSECOND then
    return value .. "ns"
  elseif value < duration.MILLISECOND then
    return decimal(value, duration.MICROSECOND) .. "µs"
  elseif value < duration.SECOND then
    return decimal(value, duration.MILLISECOND) .. "ms"
  end
  local hours = value >= duration.HOUR and value // duration.HOUR .. "h" or ""
  local minutes = value >= duration.MINUTE and value // duration.MINUTE % 60 .. "m" or ""
  return hours .. minutes .. decimal(value % duration.MINUTE, duration.SECOND) .. "s"
end

return duration
