--- Regular expressions, in Go's syntax.
local regex = require("core.regex")

local regexp = {}

---@param pattern string
---@return boolean valid
---@return string? problem
function regexp.check(pattern)
  local compiled, problem = regex.compile(pattern)
  return compiled ~= nil, problem
end

return regexp
