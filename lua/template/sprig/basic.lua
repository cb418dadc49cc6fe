--- The functions of Sprig that the others build on.
local json = require("json")
local printf = require("template.printf")
local strings = require("util.strings")
local tables = require("util.tables")
local unicode = require("core.unicode")
local values = require("template.values")

---@type table<string, fun(...: any): any>
local sprig = { toString = values.show }

local text = values.text

---@param literal string
---@return string pattern
local function exactly(literal)
  return (text(literal):gsub("%W", "%%%0"))
end

function sprig.upper(subject)
  return unicode.upper(text(subject))
end

function sprig.lower(subject)
  return unicode.lower(text(subject))
end

function sprig.trim(subject)
  return strings.trim(text(subject))
end

function sprig.trimPrefix(prefix, subject)
  return (text(subject):gsub("^" .. exactly(prefix), ""))
end

function sprig.trimSuffix(suffix, subject)
  return (text(subject):gsub(exactly(suffix) .. "$", ""))
end

function sprig.hasPrefix(prefix, subject)
  return sprig.trimPrefix(prefix, subject) ~= subject or prefix == ""
end

function sprig.hasSuffix(suffix, subject)
  return sprig.trimSuffix(suffix, subject) ~= subject or suffix == ""
end

function sprig.contains(part, subject)
  return text(subject):find(text(part), 1, true) ~= nil
end

function sprig.replace(old, new, subject)
  return values.replace(text(subject), exactly(old), (text(new):gsub("%%", "%%%%")))
end

function sprig.trunc(length, subject)
  return values.expect("int", length) < 0 and text(subject):sub(length) or text(subject):sub(1, length)
end

function sprig.quote(value)
  return printf("%q", values.show(value))
end

function sprig.splitList(separator, subject)
  local parts = json.array()
  for part in
    (text(subject) .. text(separator)):gmatch(
      separator == "" and utf8.charpattern or "(.-)" .. exactly(separator)
    )
  do
    parts[#parts + 1] = part
  end
  return parts
end

function sprig.join(separator, list)
  local items = values.bounded(values.kind(list) == "list" and list or { list })
  values.check_size((#items - 1) * #text(separator))
  return table.concat(tables.map(items, values.show), separator)
end

function sprig.list(...)
  return json.array({ ... })
end

function sprig.first(list)
  return values.expect("list", list)[1]
end

function sprig.last(list)
  return values.expect("list", list)[#list]
end

function sprig.keys(map)
  return json.array(tables.keys(values.expect("map", map)))
end

function sprig.hasKey(map, key)
  return values.expect("map", map)[key] ~= nil
end

function sprig.empty(value)
  return not values.truth(value)
end

function sprig.default(fallback, value)
  return values.truth(value) and value or fallback
end

function sprig.ternary(yes, no, condition)
  return select(values.expect("bool", condition) and 1 or 2, yes, no)
end

function sprig.toJson(value)
  return json.encode(values.for_json(values.bounded(value)))
end

function sprig.toPrettyJson(value)
  return json.encode(values.for_json(values.bounded(value)), "  ")
end

function sprig.int(value)
  local number = (type(value) == "string" or type(value) == "number") and tonumber(value) or 0
  return math.tointeger((math.modf(number))) or 0
end

---@param combine fun(a: integer, b: integer): integer
---@return fun(...: any): integer
local function folding(combine)
  return function(first, ...)
    local result = sprig.int(first)
    for position = 1, select("#", ...) do
      result = combine(result, sprig.int((select(position, ...))))
    end
    return result
  end
end

---@param a integer
---@param b integer
---@return integer
local function remainder(a, b)
  return b == 0 and error("integer divide by zero", 0) or math.fmod(a, b) --[[@as integer]]
end

-- stylua: ignore start
sprig.add = folding(function(a, b) return a + b end)
sprig.sub = folding(function(a, b) return a - b end)
sprig.mul = folding(function(a, b) return a * b end)
sprig.div = folding(function(a, b) return (a - remainder(a, b)) // b end)
-- stylua: ignore end
sprig.mod, sprig.max, sprig.min = folding(remainder), folding(math.max), folding(math.min)

return sprig
