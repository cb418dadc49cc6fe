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

---@param first integer
---@param last integer
---@param step integer
---@return integer[]
local function range(first, last, step)
  local numbers = json.array()
  -- Near the ends of the integers a sum would wrap, and a float is too coarse, so the list itself is measured.
  for number = first, last, step do
    numbers[#numbers + 1] = number
    values.check_size(16 * #numbers)
  end
  return numbers
end

function sprig.untilStep(first, limit, step)
  local any = int(step) > 0 and int(first) < int(limit) or step < 0 and int(first) > int(limit)
  return any and range(first, limit - (step > 0 and 1 or -1), step) or json.array()
end

sprig["until"] = function(limit)
  return sprig.untilStep(0, limit, int(limit) < 0 and -1 or 1)
end

--- As the shell's: LAST, FIRST LAST, or FIRST STEP LAST.
function sprig.seq(...)
  local given = { ... }
  local first, last = given[2] and int(given[1]) or 1, int(given[#given])
  local step = given[3] and int(given[2]) or last < first and -1 or 1
  return step ~= 0 and table.concat(range(first, last, step), " ") or ""
end

return sprig
