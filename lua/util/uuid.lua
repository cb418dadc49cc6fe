--- The form of an ID; `core.sys` makes them.
local uuid = {}

local PATTERN = "^" .. ("%x"):rep(8) .. ("%-" .. ("%x"):rep(4)):rep(3) .. "%-" .. ("%x"):rep(12) .. "$"

---@param text string
---@return boolean
function uuid.is_valid(text)
  return text:find(PATTERN) ~= nil
end

return uuid
