--- Functions on timestamps.
local diagnostic = require("hcl.diagnostic")
local duration = require("util.duration")
local timestamp = require("hcl.timestamp")

---@type table<string, hcl.Function>
local time = {}

---@param at hcl.Timestamp
---@return table<string, string>  what each of formatdate's sequences stands for
local function sequences(at)
  local date, moment = timestamp.fields(at), at.seconds + at.offset
  local found = {
    YYYY = ("%04d"):format(date.year),
    YY = ("%02d"):format(date.year % 100),
    MMMM = os.date("!%B", moment),
    MMM = os.date("!%b", moment),
    EEEE = os.date("!%A", moment),
    EEE = os.date("!%a", moment),
    AA = date.hour < 12 and "AM" or "PM",
    aa = date.hour < 12 and "am" or "pm",
    ZZZZZ = timestamp.zone(at, ":"),
    ZZZZ = timestamp.zone(at, ""),
    ZZZ = at.offset == 0 and "UTC" or timestamp.zone(at, ""),
    Z = at.offset == 0 and "Z" or timestamp.zone(at, ":"),
  }
  local counts =
    { M = date.month, D = date.day, h = date.hour, H = (date.hour + 11) % 12 + 1, m = date.min, s = date.sec }
  for letter, count in pairs(counts) do
    found[letter], found[letter:rep(2)] = tostring(count), ("%02d"):format(count)
  end
  return found
end

---@param spec string
---@param start integer  of a quote
---@return string? text, integer after
local function read_literal(spec, start)
  if spec:sub(start + 1, start + 1) == "'" then
    return "'", start + 2
  end
  local at = start
  repeat
    at = (spec:find("'", at + 1, true) or #spec + 1) + 1
  until spec:sub(at, at) ~= "'"
  return at <= #spec + 1 and spec:sub(start + 1, at - 2):gsub("''", "'") or nil, at
end

time.formatdate = {
  "string",
  "string",
  cost = 20,
  run = function(spec, text)
    local moment, why = timestamp.parse(text)
    if not moment then
      return nil, why
    end
    local meanings, parts, at = sequences(moment), {}, 1
    while at <= #spec do
      local char = spec:sub(at, at)
      local part, after = spec:match(char:find("%a") and "^(" .. char .. "+)()" or "^([^%a']*)()", at)
      if char == "'" then
        part, after = read_literal(spec, at)
      elseif char:find("%a") and not meanings[part] then
        return nil, ("%s has no meaning; put letters in single quotes"):format(diagnostic.quote(part))
      end
      if not part then
        return nil, "a closing single quote is missing"
      end
      parts[#parts + 1], at = char:find("%a") and meanings[part] or part, after
    end
    return table.concat(parts)
  end,
}

time.timeadd = {
  "string",
  "string",
  cost = 20,
  run = function(text, length)
    local at, why = timestamp.parse(text)
    local added, problem = duration.parse(length:sub(1, 200))
    if not at or not added then
      return nil, why or problem
    end
    local carried = (at.nanoseconds + added % duration.SECOND) // duration.SECOND
    at.seconds = at.seconds + added // duration.SECOND + carried
    return timestamp.format(at)
  end,
}

return time
