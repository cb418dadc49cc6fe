---@meta core.bigint
local bigint = {}

--- Shifts and bits work on the magnitude, and keep the sign.
---@class core.BigInt
---@operator add(core.BigInt): core.BigInt
---@operator sub(core.BigInt): core.BigInt
---@operator mul(core.BigInt): core.BigInt
---@operator unm: core.BigInt
---@operator shl(integer): core.BigInt
---@operator shr(integer): core.BigInt
local BigInt = {}

---@param value integer|string decimal digits, perhaps after a minus sign
---@return core.BigInt
function bigint.new(value) end

---@param divisor core.BigInt
---@return core.BigInt quotient rounded towards zero
---@return core.BigInt remainder
function BigInt:divide(divisor) end

---@param exponent integer
---@return core.BigInt
function BigInt:power(exponent) end

---@return integer
function BigInt:bits() end

---@param position integer from 0
---@return boolean
function BigInt:bit(position) end

---@return integer
function BigInt:trailing_zeros() end

---@return integer? value if it fits
function BigInt:to_integer() end

---@param base integer? up to 16; base 16 is in capitals, and has whole bytes
---@return string
function BigInt:to_string(base) end

return bigint
