--- Lets one task at a time work on each of many things.
local async = require("async")

---@class async.Turns
---@field package held table<any, async.Signal>
local Turns = {}
Turns.__index = Turns

--- Waits for the turn, which lasts as long as the `<close>` variable that is given the result.
---@param subject any
---@return table
function Turns:take(subject)
  while self.held[subject] do
    self.held[subject]:wait()
  end
  local over = async.signal()
  self.held[subject] = over
  return async.defer(function()
    self.held[subject] = nil
    over:notify()
  end)
end

---@return async.Turns
return function()
  return setmetatable({ held = {} }, Turns)
end
