--- Cron expressions, in the dialect of periodic jobs: `[second] minute hour day month weekday [year]`.
local cron = {}

local ALIASES = {
  ["@yearly"] = "0 0 1 1 *",
  ["@annually"] = "0 0 1 1 *",
  ["@monthly"] = "0 0 1 * *",
  ["@weekly"] = "0 0 * * 0",
  ["@daily"] = "0 0 * * *",
  ["@hourly"] = "0 * * * *",
}

---@param words string
---@param first integer
---@return table<string, integer> numbers by full name and by its first three letters
local function names(words, first)
  local numbers = {}
  for word in words:gmatch("%a+") do
    numbers[word], numbers[word:sub(1, 3)] = first, first
    first = first + 1
  end
  return numbers
end

local MONTHS = "january february march april may june july august september october november december"
local FIELDS = {
  { name = "second", low = 0, high = 59 },
  { name = "minute", low = 0, high = 59 },
  { name = "hour", low = 0, high = 23 },
  { name = "day", low = 1, high = 31 },
  { name = "month", low = 1, high = 12, names = names(MONTHS, 1) },
  {
    name = "weekday",
    low = 0,
    high = 7,
    top = 6, -- 7 is Sunday again, which an open range does not reach
    names = names("sunday monday tuesday wednesday thursday friday saturday", 0),
  },
  { name = "year", low = 1970, high = 2099 },
}

---@param field table
---@param word string?
---@return integer?
local function number(field, word)
  local value = word and (word:find("^%d%d?%d?%d?$") and tonumber(word) or field.names and field.names[word])
  return value and value >= field.low and value <= field.high and value or nil
end

--- One item of a field's list.
---@class drover.CronItem
---@field from integer?
---@field to integer?
---@field step integer?
---@field any boolean? it is `*` or `?`
---@field last boolean? the month's last day, or its last such weekday
---@field workday boolean? the nearest day from Monday to Friday
---@field nth integer? which such weekday of the month

--- The items that only days and weekdays have: `L`, `LW`, `15W`; `5L`, `mon#2`.
---@param field table
---@param text string
---@return drover.CronItem?
local function calendar_item(field, text)
  if field.name == "day" then
    local day = number(field, text:match("^(%d+)w$"))
    if text == "l" or text == "lw" then
      return { last = true, workday = text == "lw" }
    end
    return day and { from = day, workday = true }
  elseif field.name == "weekday" then
    local word, nth = text:match("^(%w+)#([1-5])$")
    local day = number(field, word or text:match("^(%w+)l$"))
    return day and { from = day, nth = tonumber(nth or ""), last = not nth }
  end
end

---@param field table
---@param text string
---@return drover.CronItem?
local function item(field, text)
  local range, step = text:match("^([^/]+)/(%d%d?%d?%d?)$")
  range, step = range or text, tonumber(step or "")
  local first, last = range:match("^(%w+)%-(%w+)$")
  local from, to = number(field, first or range), number(field, last or range)
  if range == "*" or text == "?" then
    from, to = field.low, field.top or field.high
  elseif step and not last then
    to = field.top or field.high
  end
  if from and to and (not step or step >= 1 and step <= field.high) then
    return { from = from, to = to, step = step or 1, any = text == "*" or text == "?" }
  end
  return calendar_item(field, text)
end

---@param expression string
---@return table<string, drover.CronItem[]>? items by field name
---@return string? problem
function cron.parse(expression)
  local words = {}
  for word in (ALIASES[expression:match("%S+")] or expression):lower():gmatch("%S+") do
    words[#words + 1] = word
  end
  if #words < 5 then
    return nil, "it needs at least five fields: minute, hour, day, month and weekday"
  elseif #words < 7 then
    table.insert(words, 1, "0")
  end
  local parsed = {}
  for position, field in ipairs(FIELDS) do
    local items = {}
    for text in ((words[position] or "*") .. ","):gmatch("([^,]*),") do
      local one = item(field, text)
      if not one then
        return nil,
          ("the %s field must be made of values from %d to %d"):format(field.name, field.low, field.high)
      end
      items[#items + 1] = one
    end
    parsed[field.name] = items
  end
  return parsed
end

return cron
