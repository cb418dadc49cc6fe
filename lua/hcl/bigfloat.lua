--- Binary floating point with 512 bits of precision, rounded to nearest even. hcl.number is its front.
local bigint = require("core.bigint")
local limits = require("hcl.limits")

local bigfloat = {}

--- mantissa * 2^exponent, with an odd mantissa.
---@class hcl.BigFloat
---@field kind "number"
---@field mantissa core.BigInt
---@field exponent integer

local PRECISION = 512
local SAFE_DIGITS = 153 -- any decimal this short survives a round trip
local MAX_DIGITS = 2000
local OUT_OF_RANGE = "the number is too large or too small"
local ZERO, ONE = bigint.new(0), bigint.new(1)

---@param mantissa core.BigInt
---@param exponent integer
---@return hcl.Number? rounded
---@return string? why
local function round(mantissa, exponent)
  if mantissa == ZERO then
    return 0
  end
  local negative = mantissa < ZERO
  local magnitude = negative and -mantissa or mantissa
  local excess = magnitude:bits() - PRECISION
  if excess > 0 then
    local kept = magnitude >> excess
    local past_half = magnitude:trailing_zeros() < excess - 1
    if magnitude:bit(excess - 1) and (past_half or kept:bit(0)) then
      kept = kept + ONE
    end
    magnitude, exponent = kept, exponent + excess
  end
  local zeros = magnitude:trailing_zeros()
  magnitude, exponent = magnitude >> zeros, exponent + zeros
  local size = magnitude:bits() + exponent
  if math.abs(size) > limits.binary_exponent then
    return nil, OUT_OF_RANGE
  end
  mantissa = negative and -magnitude or magnitude
  return exponent >= 0 and size <= 64 and (mantissa << exponent):to_integer()
    or { kind = "number", mantissa = mantissa, exponent = exponent }
end

---@param a hcl.Number  finite
---@return core.BigInt mantissa
---@return integer exponent
local function split(a)
  if type(a) == "table" then
    return a.mantissa, a.exponent
  end
  ---@cast a number
  if math.type(a) == "integer" then
    return bigint.new(a --[[@as integer]]), 0
  end
  local bits = string.unpack("<i8", string.pack("<d", a))
  local exponent, fraction = (bits >> 52) & 0x7FF, bits & ((1 << 52) - 1)
  local mantissa = exponent == 0 and fraction or fraction | (1 << 52)
  return bigint.new(bits < 0 and -mantissa or mantissa), math.max(exponent, 1) - 1075
end

---@param a hcl.Number
---@param b hcl.Number
---@return core.BigInt a
---@return core.BigInt b
---@return integer exponent  of both
local function align(a, b)
  local x, x_exponent = split(a)
  local y, y_exponent = split(b)
  local exponent = math.min(x_exponent, y_exponent)
  return x << (x_exponent - exponent), y << (y_exponent - exponent), exponent
end

---@param dividend core.BigInt
---@param divisor core.BigInt
---@param exponent integer
---@return hcl.Number? quotient  times 2^exponent
---@return string? why
local function divide(dividend, divisor, exponent)
  local shift = math.max(PRECISION + 2 + divisor:bits() - dividend:bits(), 0)
  local quotient, remainder = (dividend << shift):divide(divisor)
  quotient = quotient << 1
  if remainder ~= ZERO then
    -- One more bit, so that what was cut off still counts in the rounding.
    quotient = quotient < ZERO and quotient - ONE or quotient + ONE
  end
  return round(quotient, exponent - shift - 1)
end

---@param a hcl.Number
---@param b hcl.Number
---@return integer order
function bigfloat.compare(a, b)
  local x, y = align(a, b)
  return x < y and -1 or x == y and 0 or 1
end

---@param a hcl.Number
---@return core.BigInt whole  rounded towards zero
function bigfloat.to_bigint(a)
  local mantissa, exponent = split(a)
  return exponent >= 0 and mantissa << exponent or mantissa >> -exponent
end

---@param a hcl.BigFloat
---@return number nearest
function bigfloat.to_float(a)
  local dropped = math.max(a.mantissa:bits() - 62, 0)
  -- The mantissa is odd, so what is dropped is never zero, and the last bit stands for it in the rounding.
  local top = math.abs(assert((a.mantissa >> dropped):to_integer())) | 1
  return tonumber(("%s0x%xp%d"):format(a.mantissa < ZERO and "-" or "", top, a.exponent + dropped)) --[[@as number]]
end

---@param whole core.BigInt
---@return hcl.Number? number
---@return string? why
function bigfloat.from_bigint(whole)
  return round(whole, 0)
end

---@param a hcl.Number
---@return hcl.Number
function bigfloat.truncate(a)
  return round(bigfloat.to_bigint(a), 0) --[[@as hcl.Number]]
end

---@param operator string
---@param a hcl.Number  finite
---@param b hcl.Number  finite, and not zero if it divides
---@return hcl.Number? result
---@return string? why
function bigfloat.apply(operator, a, b)
  if operator == "+" or operator == "-" then
    local x, y, exponent = align(a, b)
    return round(operator == "+" and x + y or x - y, exponent)
  elseif operator == "%" then
    local quotient = bigfloat.apply("/", a, b)
    local multiple = quotient and bigfloat.apply("*", bigfloat.truncate(quotient), b)
    if not multiple then
      return nil, OUT_OF_RANGE
    end
    return bigfloat.apply("-", a, multiple)
  end
  local x, x_exponent = split(a)
  local y, y_exponent = split(b)
  if operator == "*" then
    return round(x * y, x_exponent + y_exponent)
  end
  return divide(x, y, x_exponent - y_exponent)
end

---@param digits string
---@param power_of_ten integer
---@param power_of_two integer
---@return hcl.Number? number
---@return string? why
local function from_decimal(digits, power_of_ten, power_of_two)
  local mantissa, scale = bigint.new(digits), bigint.new(5):power(math.abs(power_of_ten))
  if power_of_ten >= 0 then
    return round(mantissa * scale, power_of_ten + power_of_two)
  end
  return divide(mantissa, scale, power_of_ten + power_of_two)
end

---@param text string
---@return hcl.Number? number
---@return string? why
function bigfloat.parse(text)
  if #text > MAX_DIGITS then
    return nil, ("a number has at most %d digits"):format(MAX_DIGITS)
  end
  local sign, whole, fraction, rest = text:match("^([+-]?)(%d*)%.?(%d*)(.*)$")
  local base, power = rest:match("^([eEpP])([+-]?%d+)$")
  if whole .. fraction == "" or (rest ~= "" and not base) then
    return nil, "this is not a decimal number"
  end
  local exponent = power and math.tointeger(tonumber(power)) or power and math.maxinteger or 0
  if exponent > limits.binary_exponent or exponent < -limits.binary_exponent then
    return nil, OUT_OF_RANGE
  end
  local binary = base == "p" or base == "P"
  local digits = (sign == "-" and "-" or "") .. whole .. fraction
  return from_decimal(digits, (binary and 0 or exponent) - #fraction, binary and exponent or 0)
end

--- The magnitude is 0.DIGITS times ten to the power of `point`.
---@param a hcl.Number  finite
---@return string digits  all of them; none for zero
---@return integer point
function bigfloat.exact_digits(a)
  local mantissa, exponent = split(a)
  local scaled = exponent >= 0 and mantissa << exponent or mantissa * bigint.new(5):power(-exponent)
  local digits = scaled:to_string():match("%d+")
  return digits:match("^.*[1-9]") or "", #digits + math.min(exponent, 0)
end

--- Rounds what `exact_digits` gave, half to even.
---@param digits string
---@param point integer
---@param count integer  digits to keep
---@return string digits
---@return integer point
function bigfloat.round_digits(digits, point, count)
  if count >= #digits then
    return digits, point
  elseif count < 0 then
    return "", point
  end
  local kept, rest = digits:sub(1, count), digits:sub(count + 1)
  if rest < "5" or (rest == "5" and not kept:find("[13579]$")) then
    return kept:match("^.*[1-9]") or "", point
  end
  local head, last = kept:match("^(.*)([0-8])")
  if not head then
    return "1", point + 1
  end
  return head .. string.char(last:byte() + 1), point
end

--- Like `exact_digits`, but the fewest that still read back as the same number.
---@param a hcl.Number  finite
---@return string digits
---@return integer point
function bigfloat.shortest_digits(a)
  local exact, exact_point = bigfloat.exact_digits(a)
  local is_float = math.type(a) == "float"
  local sign = bigfloat.compare(a, 0) < 0 and "-" or ""
  for count = is_float and 1 or SAFE_DIGITS, #exact - 1 do
    local digits, point = bigfloat.round_digits(exact, exact_point, count)
    local again = is_float and tonumber(("%s0.%se%d"):format(sign, digits, point))
      or from_decimal(sign .. digits, point - #digits, 0)
    if again == a or not is_float and again and bigfloat.compare(again, a) == 0 then
      return digits, point
    end
  end
  return exact, exact_point
end

---@param a hcl.Number  finite
---@return string
function bigfloat.format(a)
  local digits, point = bigfloat.shortest_digits(a)
  local sign = bigfloat.compare(a, 0) < 0 and "-" or ""
  if point <= 0 then
    return sign .. "0." .. ("0"):rep(-point) .. digits
  elseif point >= #digits then
    return sign .. digits .. ("0"):rep(point - #digits)
  end
  return sign .. digits:sub(1, point) .. "." .. digits:sub(point + 1)
end

return bigfloat
