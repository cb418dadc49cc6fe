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

---@param pattern string
---@param text string
---@return string[]? groups of the first match, with all of it at 0
function regexp.match(pattern, text)
  local groups, problem = assert(regex.compile(pattern)):match(text)
  return groups or problem and error(problem) or nil
end

return regexp
