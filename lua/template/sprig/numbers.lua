--- Sprig's conversions, floating-point arithmetic and sequences.
local basic = require("template.sprig.basic")
local json = require("json")
local values = require("template.values")

---@type table<string, fun(...: any): any>
local sprig = { int64 = basic.int, biggest = basic.max }

local int = values.int

function sprig.float64(value)
  return ((type(value) == "string" or type(value) == "number") and tonumber(value) or 0) + 0.0
end

function sprig.atoi(subject)
  return math.tointeger(tonumber(values.text(subject):match("^[+-]?%d+$") or "")) or 0
end

function sprig.toDecimal(value)
  return tonumber(values.show(value), 8) or 0
end

function sprig.add1(value)
  return basic.int(value) + 1
end

function sprig.randInt(least, limit)
  return math.random(int(least), int(limit) - 1)
end

--- Sprig works these out in decimal, so 0.1 + 0.2 is 0.3.
---@param combine fun(a: number, b: number): number
---@return fun(...: any): number
local function folding(combine)
  return function(first, ...)
    local result = sprig.float64(first)
    for position = 1, select("#", ...) do
      result = combine(result, sprig.float64((select(position, ...))))
    end
    return (tonumber(("%.15e"):format(result)) or result) + 0.0
  end
end

-- stylua: ignore start
sprig.addf = folding(function(a, b) return a + b end)
sprig.subf = folding(function(a, b) return a - b end)
sprig.mulf = folding(function(a, b) return a * b end)
sprig.divf = folding(function(a, b) return a / b end)
-- stylua: ignore end
sprig.maxf, sprig.minf = folding(math.max), folding(math.min)

function sprig.add1f(value)
  return sprig.addf(value, 1)
end

function sprig.floor(value)
  return sprig.float64(value) // 1
end

function sprig.ceil(value)
  return 0 - (-sprig.float64(value) // 1)
end

function sprig.round(value, digits)
  local scale = 10.0 ^ int(digits)
  return (sprig.float64(value) * scale + 0.5) // 1 / scale
end

function sprig.untilStep(first, limit, step)
  local numbers = json.array()
  if int(step) ~= 0 then
    values.check_size((int(limit) + 0.0 - int(first)) / step * 16)
    for number = first, limit - (step > 0 and 1 or -1), step do
      numbers[#numbers + 1] = number
    end
  end
  return numbers
end

sprig["until"] = function(limit)
  return sprig.untilStep(0, limit, int(limit) < 0 and -1 or 1)
end

--- As the shell's: LAST, FIRST LAST, or FIRST STEP LAST.
function sprig.seq(...)
  local given = { ... }
  local first, last = given[2] and int(given[1]) or 1, int(given[#given])
  local toward = last < first and -1 or 1
  return table.concat(sprig.untilStep(first, last + toward, given[3] and given[2] or toward), " ")
end

return sprig
