--- Pauses between tries: short at first, since a server that is just starting is the usual cause.
local duration = require("util.duration")

local FIRST, LONGEST = 2 * duration.MILLISECOND, 3 * duration.SECOND

--- Jittered, so that a fleet does not come back to a server all at once.
---@param failures integer how many in a row, from 1
---@return integer nanoseconds
return function(failures)
  local pause = math.min(FIRST << math.min(failures - 1, 20), LONGEST)
  return pause // 2 + math.random(pause // 2)
end
