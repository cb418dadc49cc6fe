--- Functions on numbers.
local number = require("hcl.number")

---@type table<string, hcl.Function>
local numeric = {}

numeric.abs = {
  "number",
  run = function(a)
    return number.compare(a, 0) < 0 and number.negate(a) or a
  end,
}

---@param direction integer  1 for up, -1 for down
---@return hcl.Function
local function rounding(direction)
  return {
    "number",
    run = function(a)
      local whole = number.truncate(a)
      return number.compare(a, whole) == direction and number.apply("+", whole, direction) or whole
    end,
  }
end
numeric.ceil, numeric.floor = rounding(1), rounding(-1)

---@param direction integer  1 for the greatest, -1 for the least
---@return hcl.Function
local function extreme(direction)
  return {
    "number",
    rest = "number",
    run = function(...)
      local best = ...
      for _, candidate in ipairs({ ... }) do
        best = number.compare(candidate, best) == direction and candidate or best
      end
      return best
    end,
  }
end
numeric.max, numeric.min = extreme(1), extreme(-1)

numeric.log = {
  "number",
  "number",
  run = function(a, base)
    local result = math.log(number.to_float(a)) / math.log(number.to_float(base))
    return number.from_float(result), "the result is not a number"
  end,
}

--- By repeated squaring, which rounds the last digit as Go does.
---@param base number
---@param exponent number
---@return number
local function power_of(base, exponent)
  local count, result, square = math.tointeger(math.abs(exponent)), 1.0, base
  while (count or 0) > 0 do
    result, square, count = count & 1 == 1 and result * square or result, square * square, count >> 1
  end
  return not count and base ^ exponent or exponent < 0 and 1 / result or result
end

numeric.pow = {
  "number",
  "number",
  run = function(a, power)
    return number.from_float(power_of(number.to_float(a), number.to_float(power))),
      "the result is not a number"
  end,
}

numeric.signum = {
  "integer",
  run = function(a)
    return number.compare(a, 0)
  end,
}

local DIGITS, MOST_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", 512

numeric.parseint = {
  "any",
  "integer",
  cost = 100,
  run = function(text, base)
    if type(text) ~= "string" then
      return nil, "the first argument must be a string"
    elseif base < 2 or base > #DIGITS then
      return nil, "the base must be from 2 to 62"
    end
    local sign, digits = (base <= 36 and text:lower() or text):match("^([+-]?)(%w+)$")
    if not digits or #digits > MOST_DIGITS or digits:find("[^" .. DIGITS:sub(1, base) .. "]") then
      return nil, ("%s is not a whole number in base %d"):format(require("hcl.diagnostic").quote(text), base)
    end
    local new = require("core.bigint").new
    local total = new(0) ---@type core.BigInt
    for digit in digits:gmatch(".") do
      total = total * new(base) + new(DIGITS:find(digit, 1, true) - 1)
    end
    return require("hcl.bigfloat").from_bigint(total * new(sign == "-" and -1 or 1))
  end,
}

return numeric
