--- HCL's numbers, which have 512 bits of precision: 0.1 + 0.2 is 0.3, and 100 * 1.15 is 115.
---
--- A whole number that fits is always a Lua integer, and arithmetic on those never leaves this file. A Lua
--- float is an infinity, or the result of a function that works in double precision.
local number = {}

---@alias hcl.Number integer|number|hcl.BigFloat

local math_type = math.type

---@return table bigfloat
local function big()
  return (require("hcl.bigfloat"))
end

---@param a hcl.Number
---@return boolean
local function is_infinite(a)
  return a == math.huge or a == -math.huge
end
number.is_infinite = is_infinite

---@param float number
---@return hcl.Number? number  nil for NaN
function number.from_float(float)
  return float == float and (math.abs(float) <= 2 ^ 53 and math.tointeger(float) or float) or nil
end

---@param text string
---@return hcl.Number? number
---@return string? why
function number.parse(text)
  if #text <= 18 and text:find("^%-?%d+$") then
    return math.tointeger(tonumber(text))
  elseif text:find("^[+-]?[Ii]nf$") then
    return text:find("^%-") and -math.huge or math.huge
  end
  return big().parse(text)
end

---@param a hcl.Number
---@return string text  the shortest decimal that reads back as the same number, with no exponent
function number.format(a)
  if math_type(a) == "integer" then
    return tostring(a)
  elseif is_infinite(a) then
    return a > 0 and "+Inf" or "-Inf"
  end
  return big().format(a)
end

---@param a hcl.Number
---@return number
function number.to_float(a)
  return math_type(a) and a + 0.0 or big().to_float(a)
end

---@param a hcl.Number
---@return integer? integer  nil if it has a fraction or does not fit
function number.to_integer(a)
  return math_type(a) and math.tointeger(a) or nil
end

---@param a hcl.Number
---@param b hcl.Number
---@return integer order  negative, zero or positive
function number.compare(a, b)
  if math_type(a) and math_type(b) then
    return a < b and -1 or a > b and 1 or 0
  elseif is_infinite(a) or is_infinite(b) then
    return number.compare(is_infinite(a) and a or 0, is_infinite(b) and b or 0)
  end
  return big().compare(a, b)
end

--- Numbers of different precision are equal when they are written alike.
---@param a hcl.Number
---@param b hcl.Number
---@return boolean
function number.equal(a, b)
  if (math_type(a) == "float") ~= (math_type(b) == "float") and number.format(a) == number.format(b) then
    return true
  end
  return number.compare(a, b) == 0
end

---@param a hcl.Number
---@return hcl.Number whole  rounded towards zero
function number.truncate(a)
  return (math_type(a) == "integer" or is_infinite(a)) and a or big().truncate(a)
end

---@param operator string
---@param a any  an integer
---@param b any  an integer
---@return integer? result  nil if it is not a whole number that fits
local function integer_result(operator, a, b)
  if operator == "+" then
    local sum = a + b
    return (a ~ sum) & (b ~ sum) >= 0 and sum or nil
  elseif operator == "-" then
    local difference = a - b
    return (a ~ b) & (a ~ difference) >= 0 and difference or nil
  elseif operator == "*" then
    return math.abs((a + 0.0) * b) < 2 ^ 62 and a * b or nil
  elseif operator == "%" then
    return math.fmod(a, b) --[[@as integer]]
  end
  return a % b == 0 and a ~= math.mininteger and a // b or nil
end

---@param operator string
---@param a hcl.Number
---@param b hcl.Number
---@return hcl.Number? result
local function float_result(operator, a, b)
  local x, y = number.to_float(a), number.to_float(b)
  return number.from_float(
    operator == "+" and x + y or operator == "-" and x - y or operator == "*" and x * y or x / y
  )
end

---@param operator string  + - * / or %
---@param a hcl.Number
---@param b hcl.Number
---@return hcl.Number? result
---@return string? why
function number.apply(operator, a, b)
  if b == 0 and operator == "%" then
    return a
  end
  local by_zero = b == 0 and operator == "/"
  local result = not by_zero
    and math_type(a) == "integer"
    and math_type(b) == "integer"
    and integer_result(operator, a, b)
  if result then
    return result
  elseif
    by_zero
    or is_infinite(a)
    or is_infinite(b)
    or (math_type(a) == "float" and math_type(b) == "float")
  then
    if operator ~= "%" then
      return float_result(operator, a, b), "the result is not a number"
    elseif is_infinite(a) or is_infinite(b) then
      return nil, "an infinity has no remainder"
    end
  end
  return big().apply(operator, a, b)
end

---@param a hcl.Number
---@return hcl.Number
function number.negate(a)
  return math_type(a) == "float" and -a or number.apply("-", 0, a) --[[@as hcl.Number]]
end

return number
